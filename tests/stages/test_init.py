import shlex
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from styledial.models.catalog import METHODS
from styledial.pipeline.config.params import load_config
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.data.shards.manifest import Manifest
from styledial.pipeline.training.settings import TrainSettings
from styledial.stages.cli.scaffold.presets import PRESETS
from styledial.stages.cli.scaffold.sizes import size_for
from tests import sandbox
from tests.stages.projects import CHECKOUT, init, init_arguments, query, run_of
from tests.stages.test_python import with_own_loss
from tests.tiny import write_folders, write_lights, write_photo


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_suits_every_method(preset, styledial, tmp_path):
    styledial("init", tmp_path / "p", "--preset", preset, *(f"--method={m}" for m in METHODS))
    experiments = load_config(tmp_path / "p/params.yaml").experiments
    assert [experiment.method for experiment in experiments.values()] == list(METHODS)


def test_the_paper_preset_is_the_papers(styledial, tmp_path):
    styledial("init", tmp_path / "p", "--preset=paper")
    settings = load_config(tmp_path / "p/params.yaml")
    model, train = settings.experiments["lscgan"].model, settings.experiments["lscgan"].train
    assert (model.lambda_cdc, model.lambda_tam, model.lambda_ccc, model.margin) == (1, 1, 1, 1)
    assert (model.beta1, model.beta2, model.r1_every) == (0.5, 0.999, 1)
    assert train == TrainSettings(steps=70_000, batch_size=8)
    s = settings.experiments["lscgan"].evaluate
    assert (s.fid, s.lpips, s.styles, s.photos, s.pictures) == ("inception", "alex", 10, None, None)
    assert (settings.datasets["heads"].size, settings.datasets["heads"].judge) == (256, 0)


def test_the_paper_preset_is_dosgans_paper_too(styledial, tmp_path):
    styledial("init", tmp_path / "p", "--preset=paper", "--method=dosgan")
    settings = load_config(tmp_path / "p/params.yaml")
    dosgan, alpha = settings.experiments["dosgan"], settings.alphas["alpha"]
    assert (dosgan.model.lambda_f, dosgan.model.lambda_im, alpha.model.features) == (5, 10, 1024)
    assert (dosgan.train.steps, dosgan.train.batch_size, alpha.train.steps) == (200_000, 6, 160_000)
    assert settings.datasets["heads"].size == 128


@pytest.mark.parametrize("gpus", [3, 8])
@pytest.mark.parametrize("recipe", ["ours", "papers"])
def test_a_project_for_several_gpus_keeps_them_all_busy(gpus, recipe, styledial, tmp_path):
    options = "--method=lscgan", "--method=dosgan", f"--recipe={recipe}"
    styledial("init", tmp_path / "one", "--preset=gpu", *options)
    styledial("init", tmp_path / "many", f"--gpus={gpus}", *options)
    one, many = (load_config(tmp_path / name / "params.yaml") for name in ("one", "many"))
    assert many.resources.workers == gpus
    assert many.alphas["alpha"].train.batch_size % gpus == 0
    for name, experiment in many.experiments.items():
        before, after = one.experiments[name].train, experiment.train
        busy = experiment.model.min_pictures_per_gpu
        assert one.resources.for_training([(64, gpus)], after.batch_size, busy).count == gpus
        gain = (after.batch_size / before.batch_size) ** 0.5
        assert after.steps == pytest.approx(before.steps / gain, abs=1)
        assert experiment.model.rate == one.experiments[name].model.rate


def test_gpus_change_neither_given_steps_nor_a_papers_batch(styledial, tmp_path):
    styledial("init", tmp_path / "given", "--gpus=4", "--steps=77")
    assert load_config(tmp_path / "given/params.yaml").experiments["lscgan"].train.steps == 77
    styledial("init", tmp_path / "paper", "--gpus=4", "--preset=paper")
    train = load_config(tmp_path / "paper/params.yaml").experiments["lscgan"].train
    assert train == TrainSettings(steps=70_000, batch_size=8)
    refusal = styledial("init", tmp_path / "odd", "--gpus=3", "--preset=paper", status=1)
    assert "does not divide among 3 GPUs" in refusal


def test_set_reaches_the_experiments_that_have_the_setting(styledial, tmp_path):
    changes = [
        "model.lambda_cdc=2",
        "model.rate=3e-4",
        "experiments.stargan2.train.seed=5",
        "dataset.size=[48, 32]",
    ]
    options = ["--method=lscgan", "--method=stargan2", "--preset=cpu", "--steps=7"]
    styledial("init", tmp_path / "p", *options, *(f"--set={change}" for change in changes))
    settings = load_config(tmp_path / "p/params.yaml")
    a, b = settings.experiments.values()
    assert (a.model.lambda_cdc, a.model.rate, b.model.rate) == (2, 3e-4, 3e-4)
    assert (a.train.seed, b.train.seed, b.train.steps) == (0, 5, 7)
    assert settings.datasets["heads"].shape == (48, 32)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set=model.lamda_cdc=2"], "Did you mean lambda_cdc"),
        (["--set=train.steps"], "section.setting=value"),
        (["--sweep=dosgan-ablations"], "none of these methods' sweeps"),
        (["--steps=0"], "train.steps is 0"),
        (["--layout=utkface"], "needs --data"),
        (["--data=absent"], "absent is not a folder"),
        (["--data=pets"], "dataset.domains=["),
        (["--data=pets", "--layout=flat", "--method=dosgan-c"], "--alpha-data"),
        (["--alpha-data=pets"], "Only dosgan and dosgan-c"),
        (["--alpha-data=absent", "--method=dosgan-c"], "absent is not a folder"),
        (["--data=pets", "--method=dosgan", "--set=dataset.unseen=[cot]"], "Did you mean cat"),
        (["--data=pets", "--method=dosgan", "--set=dataset.unseen=[cat]"], "fewer than two"),
        (["--data=."], "among the pictures"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_made(options, message, styledial, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_folders(tmp_path / "pets", ["cat", "dog"], 1)
    assert message in styledial("init", "p", "--preset=cpu", *options, status=1)
    assert not (tmp_path / "p").exists()


def test_dosgan_p_pretrains_nothing(styledial, tmp_path):
    changes = ["--set=model.pretrained=false", "--set=alpha.model.features=9"]
    styledial("init", tmp_path / "p", "--preset=cpu", "--method=dosgan", *changes)
    settings = load_config(tmp_path / "p/params.yaml")
    assert (settings.plan.pretrain, settings.experiments["dosgan"].model.alpha.features) == ({}, 9)


def test_dvc_sees_a_later_link_and_a_table_that_lies_elsewhere(styledial, tmp_path):
    root, table = write_folders(tmp_path / "photos", ["1", "2"]), tmp_path / "notes/labels.csv"
    rows = [f"{root}/{d}/{n}.png,{d}" for n in range(20) for d in "12"]
    table.parent.mkdir()
    table.write_text("\n".join(["file,label", *rows, f"{root}/1/more/0.png,1"]))
    styledial("init", tmp_path / "p", "--preset=cpu", "--data", table, "--set=dataset.subject=none")

    def sharded():
        sandbox.run("dvc repro shard", tmp_path / "p")
        return len(Manifest.load(tmp_path / "p/prepared/photos").samples)

    assert sharded() == 40
    (root / "1/more").symlink_to(write_photo(tmp_path / "elsewhere/0.png", 99).parent)
    assert sharded() == 41
    table.write_text("\n".join(["file,label", *rows[:30]]))
    assert sharded() == 30


def test_watch_notes_the_model_to_start_from_and_no_code(styledial, tmp_path, monkeypatch):
    styledial("init", tmp_path, "--preset=cpu", "--set=train.start_from=starts/a")
    monkeypatch.chdir(tmp_path)
    (weights := tmp_path / "starts/a/translator.safetensors").parent.mkdir(parents=True)
    noted = []
    for contents in ("first", "first", "second"):
        weights.write_text(contents)
        styledial("watch")
        noted.append({p.name: p.read_text() for p in tmp_path.glob(".styledial/watched/*")})
    assert noted[0] == noted[1]
    assert [name for name in noted[1] if noted[1][name] != noted[2][name]] == ["train-lscgan.json"]
    assert "code" not in "".join(noted[0].values())


@pytest.mark.parametrize(
    ("options", "generator"),
    [
        (["--data=lights"], "editing"),
        (["--data=lights", "--recipe=papers"], "paper"),
        (["--data=views"], "paper"),
        (["--data=views", "--recipe=ours"], "editing"),
        (["--set=dataset.label=angle"], "paired"),
        (["--set=dataset.label=angle", "--set=dataset.scenes=false"], "paper"),
        (["--data=scenes"], "paired"),
        (["--data=scenes", "--recipe=papers"], "paper"),
        (["--data=scenes", "--set=dataset.scenes=false"], "editing"),
    ],
)
def test_the_recipe_suits_the_data(options, generator, styledial, tmp_path, monkeypatch):
    """The names would say the opposite."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    scene = np.asarray(Image.fromarray(rng.integers(60, 200, (8, 8), np.uint8)).resize((32, 32)))
    for number in range(60):
        side, noise = number % 2 * 2 - 1, rng.normal(0, 8, scene.shape)
        lit = scene * np.linspace(0.3, 1.2, 32)[::side]
        for folder, pixels in (
            (f"lights/{45 * side}°", lit),
            (f"views/{2 + side}", np.roll(scene, 2 * side, 1)),
        ):
            Path(folder).mkdir(parents=True, exist_ok=True)
            Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8)).save(
                f"{folder}/{number}.png"
            )
    write_lights(Path("scenes"))
    styledial("init", "p", "--preset=cpu", *options, "--set=model.lambda_cyc=7")
    settings = load_config(tmp_path / "p/params.yaml")
    baseline = settings.sweeps["lscgan-ablations"].variants["StarGAN v2"]["model"]
    assert baseline.keys() <= {"mapping_rate", "beta1", "beta2"}
    model = settings.experiments["lscgan"].model
    assert (model.generator, model.lambda_cyc) == (generator, 7)
    assert (model.muon_rate > 0) == (generator != "paper")


@pytest.mark.parametrize("name", ["{light}/{scene}.png", "day{light}x/{scene}.png"])
def test_only_a_subject_that_stays_is_warped(name, styledial, tmp_path):
    data = write_lights(tmp_path / "in", name)
    styledial("init", tmp_path / "p", "--preset=cpu", "--data", data, "--method=stargan2")
    model = load_config(tmp_path / "p/params.yaml").experiments["stargan2"].model
    assert (model.generator, model.reuses) == ("paired", "features" if "day" in name else "mirror")


def test_a_race_on_pairs_is_against_the_papers_unpaired_recipe(styledial, tmp_path):
    data = "--data", write_lights(tmp_path / "in"), "--method=lscgan", "--method=dosgan"
    sweeps = "--sweep=lscgan-recipes", "--sweep=dosgan-recipes"
    styledial("init", tmp_path / "ours", "--preset=cpu", *data, *sweeps)
    styledial("init", tmp_path / "papers", "--preset=cpu", *data, "--recipe=papers")
    ours, papers = (load_config(tmp_path / name / "params.yaml") for name in ("ours", "papers"))
    assert papers.datasets["in"].scenes  # so that it is scored against the truth too
    for method in ("lscgan", "dosgan"):
        paired, plain = ours.experiments[method].model, papers.experiments[method].model
        undone = ours.sweeps[f"{method}-recipes"].variants["the paper's"]["model"]
        assert paired.learns_from_pairs
        assert asdict(paired) | undone | {"alpha": None} == asdict(plain) | {"alpha": None}


def test_pairs_that_are_not_there_are_refused_before_training(styledial, tmp_path, monkeypatch):
    assert "has too few" in styledial(
        "init", tmp_path / "no", "--set=dataset.scenes=true", status=1
    )
    monkeypatch.chdir(init(tmp_path / "p", **{"model.generator": "paired"}))
    styledial("shard")
    with pytest.raises(UserError, match=r"no training picture of 0-6.*heads\.scenes to true"):
        _ = run_of(tmp_path / "p", "lscgan").job


@pytest.mark.parametrize(
    ("side", "options", "size"),
    [
        (200, ["--preset=cpu"], 128),
        (200, ["--preset=gpu"], 192),
        (300, ["--preset=gpu"], 256),
        (70, ["--preset=cpu"], 64),
        (70, ["--preset=cpu", "--set=dataset.size=96"], 96),
        (70, ["--preset=paper"], 256),
        (200, ["--preset=cpu", "--recipe=papers"], 48),
    ],
)
def test_only_the_paper_preset_enlarges_pictures(side, options, size, styledial, tmp_path):
    for number in range(4):
        write_photo(tmp_path / f"photos/{number % 2}/{number}.png", number, (side + 2, side))
    said = styledial("init", tmp_path / "p", "--data", tmp_path / "photos", *options)
    dataset = load_config(tmp_path / "p/params.yaml").datasets["photos"]
    assert dataset.size == size
    assert f"{size}×{size}" in said
    assert sum(dataset.held_out.values()) < 0.2


@given(st.sampled_from([32, 48, 128, 256]), st.integers(32, 3000), st.floats(1, 8), st.booleans())
def test_any_proportions_get_a_size_that_all_networks_take(side, short, aspect, tall):
    usual = (round(short * aspect), short)[:: -1 if tall else 1]
    size = size_for(side, usual, enlarges=False)
    width, height = (size, size) if isinstance(size, int) else size
    for method in METHODS.values():
        method().check_size(width, height)
    assert min(width, height) <= short
    assert 0.79 < width / height / (usual[0] / usual[1]) < 1.34


def test_a_folder_in_use_is_left_alone(styledial, tmp_path):
    (tmp_path / "params.yaml").write_text("mine")
    assert "not an empty folder" in styledial("init", tmp_path, status=1)
    assert (tmp_path / "params.yaml").read_text() == "mine"


def test_a_wrong_setting_is_refused_before_torch_is_even_imported(styledial, tmp_path):
    styledial("init", tmp_path / "p", "--preset=cpu")
    params = tmp_path / "p/params.yaml"
    params.write_text(params.read_text().replace("lambda_tam", "lambda_tan"))
    program = "import sys; sys.modules['torch'] = None; "
    program += "from styledial.stages.cli.main import main; exit(main())"
    for stage in ("shard", "pretrain", "train", "evaluate", "sweep", "report"):
        command = [sys.executable, "-c", program, stage]
        done = subprocess.run(command, cwd=params.parent, capture_output=True, text=True)
        assert done.returncode == 1
        assert done.stderr == (
            "styledial: params.yaml: experiments.lscgan.model.lambda_tan is not a setting. "
            "Did you mean lambda_tam?\n"
        )


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder with the wheel installed, which is built by way of the source distribution."""
    folder = tmp_path_factory.mktemp("wheel")
    build = ["build", "--no-isolation", "--outdir", folder, CHECKOUT]
    subprocess.run([sys.executable, "-m", *build], check=True)
    install = ["pip", "install", "--no-deps", "--target", folder / "site", *folder.glob("*.whl")]
    subprocess.run([sys.executable, "-m", *install], check=True)
    return folder / "site"


@pytest.mark.full
def test_the_wheel_serves_python_mlflow_and_an_own_loss_beside_a_models_py(site, tmp_path):
    assert {path.name.split("-")[0] for path in site.iterdir()} == {"bin", "styledial"}
    project = with_own_loss(init(tmp_path / "p", **{"validate.times": 0}))
    write_photo(project / "photo.png", 0)
    (project / "models.py").write_text("MINE = True")
    (project / "use.py").write_text(
        f"""import io, pathlib, mlflow, models, pandas, PIL.Image, styledial
assert styledial.__file__.startswith({str(site)!r}) and models.MINE
(run,) = mlflow.search_runs(experiment_names=["heads"])["run_id"]
aged = styledial.load("runs/lscgan/model").translate("photo.png", to=70)
table = pandas.DataFrame({{"photo": [pathlib.Path("photo.png").read_bytes()], "to": ["70"]}})
(served,) = mlflow.pyfunc.load_model(f"runs:/{{run}}/model").predict(table)["result"]
assert PIL.Image.open(io.BytesIO(served)).tobytes() == aged.tobytes()
assert styledial.load(f"runs:/{{run}}/model").translate("photo.png", to=70) == aged
"""
    )
    quiet = "MLFLOW_DISABLE_TELEMETRY=true MLFLOW_TRACKING_URI=sqlite:///mlflow.db"
    sandbox.run(f"dvc repro train && {quiet} python use.py", project, PYTHONPATH=str(site))
    assert query(project, "select step from metrics where key = 'g/edges'")


@pytest.mark.full
def test_the_wheel_trains_on_the_users_own_folders(site, tmp_path):
    photos = write_folders(tmp_path / "our péts; $(x)", ["=cat(1)", "dog, big", "[fox]"], 30)
    arguments = shlex.join(init_arguments("p", "--data", photos, "--method=stargan2"))
    outcome = sandbox.run(
        f"""python -c 'import styledial.stages as s; print(s.__file__)' &&
        styledial {arguments} && cd p && dvc repro &&
        styledial translate runs/stargan2/model ../our*/dog* --to '[fox]' --out ../foxes""",
        tmp_path,
        PYTHONPATH=str(site),
    )
    outcome.assert_quiet()
    assert str(site) in outcome.output
    assert len(list((tmp_path / "foxes").iterdir())) == 30
    assert "'=cat(1)" in (tmp_path / "p/runs/stargan2/domains.csv").read_text()
