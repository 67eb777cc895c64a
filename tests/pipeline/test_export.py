"""Exports load without this project, and give what it gives."""

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from styledial.models.catalog import METHODS
from styledial.models.classifier import Classifier, Regressor
from styledial.models.layers import for_inference
from styledial.models.method import Pretrained
from styledial.models.settings import Task
from styledial.pipeline.core.provenance import CARD, is_ours, require_replaceable
from styledial.pipeline.core.weights import fetch
from styledial.pipeline.data.domains import Dial
from styledial.pipeline.inference.calibration import Calibration
from styledial.pipeline.inference.export import FILES
from styledial.pipeline.inference.model import Model
from styledial.stages.cli.main import main
from tests import sandbox, tiny

CPU, TASK = torch.device("cpu"), Task(16, 24, 4)
DIAL = Dial(("0-6", "a|b", "20-39", "40+"), True, (3, 10, 30, 60), "years")
TARGETS = [-20, 3, 17.5, 60, 135]
ELSEWHERE = """
import sys
sys.modules.update(dict.fromkeys(["styledial", "models", "pipeline", "stages"]))
import numpy as np, onnxruntime, torch
for name in ("by_label", "by_reference"):
    inputs = dict(np.load(f"{name}.npz"))
    expected = inputs.pop("expected")
    session = onnxruntime.InferenceSession(f"{name}.onnx")
    module = torch.export.load(f"{name}.pt2").module()
    for rows in (slice(None), slice(1)):
        given = {key: values[rows] for key, values in inputs.items()}
        (by_onnx,) = session.run(["result"], given)
        for found in (by_onnx, module(*map(torch.tensor, given.values()))):
            np.testing.assert_allclose(found, expected[rows], rtol=0, atol=1e-4)
exec(open("MODEL_CARD.md").read().split("```")[1].removeprefix("python"))
"""


def saved(name, folder):
    torch.manual_seed(0)
    settings = tiny.VARIANTS[name]
    translator = for_inference(settings.build(TASK).translator, CPU)
    for backbone in (m for m in translator.modules() if isinstance(m, Pretrained)):
        backbone.load(load_file(fetch(backbone.name)))
    for key, weight in translator.state_dict().items():  # away from editors that do nothing
        spread = 1 if key == "centroids" else 0.2 if "outputs.paint" in key else 0.02
        weight += spread * torch.randn_like(weight)
    domain_classifier = (
        for_inference(Classifier(TASK.domains), CPU) if translator.needs_domain else None
    )
    method = next(known for known, kind in METHODS.items() if type(settings) is kind)
    calibration = None
    if name == "quick":
        calibration = Calibration(
            for_inference(Regressor(torch.tensor([0.0, 60])), CPU), DIAL.marks
        )
    Model(method, settings, TASK, DIAL, {}, translator, domain_classifier, None, calibration).save(
        folder
    )
    return Model.load(folder, CPU)


SLOW = ("lscgan", "stargan2", "without-fm", "dosgan", "stargan", *tiny.PAIRED_VARIANTS)
SLOW += ("editing-dosgan-c-p",)


@pytest.mark.parametrize(
    "name",
    ["editing", "quick", "dosgan-c", *(pytest.param(n, marks=pytest.mark.full) for n in SLOW)],
)
def test_both_formats_match_the_model_at_any_batch_size(name, tmp_path):
    model, out = saved(name, tmp_path / "model"), tmp_path / "out"
    sandbox.run("styledial export model --out out", tmp_path).assert_quiet()
    t, positions = model.translator, [DIAL.position(str(target)) for target in TARGETS]
    photo, reference = torch.rand(2, len(TARGETS), 3, 24, 16) * 2 - 1
    noise = torch.randn(len(TARGETS), t.noise_dim)

    def store(file, styles, **inputs):
        aims = torch.where(torch.tensor(inputs["target"]).isnan(), np.nan, torch.tensor(positions))
        expected = model.generate(t.encode(photo), torch.cat(styles), aims).clamp(-1, 1)
        assert expected.std() > 0.05
        plain = t.decode(t.encode(photo), torch.cat(styles)).clamp(-1, 1)
        assert ((expected - plain).abs().max() > 0.01) == (name == "quick")
        np.savez(out / file, photo=photo, **inputs, expected=expected)

    styles = [t.style_from_noise(p, z[None]) for p, z in zip(positions, noise, strict=True)]
    store(
        "by_label", styles, target=np.float32(TARGETS), **({"noise": noise} if t.noise_dim else {})
    )
    asked = zip([None, *positions[1:]], reference, strict=True)
    styles = [model.style_like([picture[None]], position) for position, picture in asked]
    store("by_reference", styles, reference=reference, target=np.float32([np.nan, *TARGETS[1:]]))
    tiny.write_photo(out / "photo.jpg", 0)
    (out / "check.py").write_text(ELSEWHERE)
    sandbox.run("python -I check.py", out, ORT_DISABLE_TELEMETRY="1").assert_quiet()
    assert (out / "result.png").is_file()
    assert "| a\\|b | 10 |" in (out / CARD).read_text()
    for file in out.glob("by_*.[op]*"):
        assert b"inference/export.py" not in file.read_bytes()
    require_replaceable([out / file for file in FILES], force=False)
    for file in ("by_label.onnx", CARD):
        with (out / file).open("ab") as changed:
            changed.write(b"mine\n")
        assert main(["export", str(tmp_path / "model"), f"--out={out}"]) == 1
        assert not is_ours(out / file)
