"""The model card that goes with an export."""

from styledial.models.settings import MAX_STEPS_BEYOND
from styledial.pipeline.core.markdown import escape_markdown
from styledial.pipeline.inference.model import Model

NO_SCORES = "None came with the model. Export it from `runs/<experiment>/model` to include them."
LIMITS = (
    "The graphs neither find a face nor blend it back: frame a photo as the training pictures "
    "were framed.",
    "What lies past the first or last domain was never trained.",
    "A result is an invented picture. It does not predict or prove how anyone looks.",
    "The model carries its data's biases and terms of use. It was not scored on other data, nor "
    "separately for groups of people.",
)
PAPERS = (
    "Huang et al. (2021). *LSC-GAN: Latent Style Code Modeling for Continuous Image-to-image "
    "Translation.* arXiv:2110.05052.",
    "Lin, Chen, Xia, Liu, Qin and Luo (2019). *Exploring Explicit Domain Supervision for Latent "
    "Space Disentanglement in Unpaired Image-to-Image Translation* (DosGAN). IEEE TPAMI. "
    "arXiv:1902.03782.",
)


def _data(model: Model) -> str:
    if not (splits := model.origin.get("splits")):
        return "The model does not record its data's splits."
    counts = ", ".join(f"{count:,} in `{split}`" for split, count in splits.items())
    text = f"Its pictures were split by {model.origin['split_by']}: {counts}."
    if model.origin["split_by"] != "subject":
        text += " So one subject may be in several splits."
    return f"{text} The model learnt from `train` only."


def model_card(model: Model, digests: dict[str, str], scores: str) -> str:
    """`digests` are those of the exported files, and `scores` is Markdown."""
    dial, task, noise = model.dial, model.task, model.translator.noise_dim
    picture = f"[batch, 3, {task.height}, {task.width}], RGB from -1 to 1"
    picture += "; it is made grey, as the result is" * task.grey
    if model.bits:
        picture += f"; a 16-bit file's {2**model.bits - 1} is 1"
    target = "a domain's number from the table below"
    if dial.ordered:
        unit = escape_markdown(dial.unit) or "the unit of the table below"
        target = f"a number in {unit}, between the domains or up to {MAX_STEPS_BEYOND} steps "
        target += "past an end" + ", calibrated to each photo" * bool(model.calibration)
    inputs = [f"| `photo` | both | {picture} |", f"| `target` | both | [batch]: {target} |"]
    inputs += [f"| `noise` | `by_label` | [batch, {noise}], standard normal |"] * bool(noise)
    inputs += ["| `reference` | `by_reference` | as `photo` |"]
    domains = [
        f"| {escape_markdown(n)} | {m:g} |" for n, m in zip(dial.names, dial.marks, strict=True)
    ]
    steps, dataset = model.origin.get("step"), escape_markdown(model.origin.get("dataset", ""))
    example = f', "noise": np.random.randn(1, {noise}).astype("float32")' * bool(noise)
    return "\n".join(
        [
            f"# {model.method} on {dataset}",
            "",
            f"An image-to-image model, trained by styledial for {steps} steps. Each graph comes as "
            "ONNX and for `torch.export.load`, and gives `result`, shaped as `photo`.",
            "",
            "| Input, in float32 | Graph | Holds |\n|---|---|---|",
            *inputs,
            "",
            f"The order is `by_label(photo, target{', noise' * bool(noise)})` and "
            "`by_reference(photo, reference, target)`. There, a target of NaN keeps the "
            "reference's own domain.",
            "",
            "| Domain | Target |\n|---|---|",
            *domains,
            "",
            "```python",
            "import numpy as np, onnxruntime",
            "from PIL import Image, ImageOps",
            "",
            'upright = ImageOps.exif_transpose(Image.open("photo.jpg")).convert("RGB")',
            f"small = ImageOps.fit(upright, ({task.width}, {task.height}), Image.LANCZOS)",
            'photo = np.asarray(small, "float32").transpose(2, 0, 1)[None] / 127.5 - 1',
            f'inputs = {{"photo": photo, "target": np.float32([{dial.marks[-1]:g}]){example}}}',
            '(result,) = onnxruntime.InferenceSession("by_label.onnx").run(None, inputs)',
            'pixels = ((result[0].transpose(1, 2, 0) + 1) * 127.5).round().astype("uint8")',
            'Image.fromarray(pixels).save("result.png")',
            "```",
            "",
            *("## Data", "", _data(model), ""),
            *("## Scores", "", scores or NO_SCORES, ""),
            *("## Limits", "", *(f"- {line}" for line in LIMITS), ""),
            *("## Papers", "", *(f"- {line}" for line in PAPERS), ""),
            *("## Files", ""),
            "| File | SHA-256 |\n|---|---|",
            *(f"| `{name}` | {digest} |" for name, digest in digests.items()),
            "",
        ]
    )
