import shlex
import subprocess
import sys

import pytest

from models.catalog import METHODS
from pipeline import config
from pipeline.training.settings import TrainSettings
from stages.presets import PRESETS
from tests import sandbox
from tests.stages.projects import CHECKOUT, init_arguments
from tests.tiny import write_folders, write_photo


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_suits_every_method(preset, styledial, tmp_path):
    styledial("init", tmp_path / "p", "--preset", preset, *(f"--method={m}" for m in METHODS))
    experiments = config.load(tmp_path / "p/params.yaml").experiments
    assert [experiment.method for experiment in experiments.values()] == list(METHODS)


def test_the_paper_preset_is_the_papers(styledial, tmp_path):
    styledial("init", tmp_path / "p", "--preset=paper")
    settings = config.load(tmp_path / "p/params.yaml")
    model, train = settings.experiments["lscgan"].model, settings.experiments["lscgan"].train
    assert (model.lambda_cdc, model.lambda_tam, model.lambda_ccc, model.margin) == (1, 1, 1, 1)
    assert (model.beta1, model.beta2, model.r1_every) == (0.5, 0.999, 1)
    assert train == TrainSettings(steps=70_000, batch_size=8)
    s = settings.experiments["lscgan"].evaluate
    assert (s.fid, s.lpips, s.styles, s.photos, s.pictures) == ("inception", "alex", 10, None, None)
    assert (settings.datasets["heads"].size, settings.datasets["heads"].judge) == (256, 0)


def test_the_paper_preset_is_dosgans_paper_too(styledial, tmp_path):
    styledial("init", tmp_path / "p", "--preset=paper", "--method=dosgan")
    settings = config.load(tmp_path / "p/params.yaml")
    dosgan, alpha = settings.experiments["dosgan"], settings.alphas["alpha"]
    assert (dosgan.model.lambda_f, dosgan.model.lambda_im, alpha.model.features) == (5, 10, 1024)
    assert (dosgan.train.steps, dosgan.train.batch_size, alpha.train.steps) == (200_000, 6, 160_000)
    assert settings.datasets["heads"].size == 128


def test_set_reaches_the_experiments_that_have_the_setting(styledial, tmp_path):
    changes = [
        "model.lambda_cdc=2",
        "model.rate=3e-4",
        "experiments.stargan2.train.seed=5",
        "dataset.size=[48, 32]",
    ]
    options = ["--method=lscgan", "--method=stargan2", "--preset=cpu", "--steps=7"]
    styledial("init", tmp_path / "p", *options, *(f"--set={change}" for change in changes))
    settings = config.load(tmp_path / "p/params.yaml")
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
    settings = config.load(tmp_path / "p/params.yaml")
    assert (settings.plan.pretrain, settings.experiments["dosgan"].model.alpha.features) == ({}, 9)


def test_dvc_sees_a_new_photo_in_a_linked_folder(styledial, tmp_path):
    linked = write_folders(tmp_path / "photos", ["1", "2"]) / "2"
    linked.symlink_to(linked.rename(tmp_path / "elsewhere"))
    styledial("init", tmp_path / "p", "--preset=cpu", "--data", tmp_path / "photos")
    sandbox.run("dvc repro shard && dvc status --quiet shard", tmp_path / "p")
    write_photo(tmp_path / "elsewhere/new.png", 99)
    assert "modified" in sandbox.run("dvc status shard", tmp_path / "p").output


@pytest.mark.parametrize(
    ("names", "options", "ours"),
    [
        (["10", "40"], [], True),
        (["-3", "3"], [], True),
        (["0°C", "20°C"], ["--set=dataset.domains=[0°C, 20°C]"], True),
        (["upright", "frightened"], ["--set=dataset.domains=[upright, frightened]"], True),
        (["left", "right"], ["--set=dataset.domains=[left, right]"], False),
        (["10", "40"], ["--recipe=papers"], False),
        (["-30", "30"], [], False),
        (["0°", "45°"], ["--preset=gpu"], False),
        (["0°", "45°"], ["--recipe=ours"], True),
    ],
)
def test_the_recipe_is_ours_but_for_views(names, options, ours, styledial, tmp_path):
    data = write_folders(tmp_path / "photos", names)
    options = ["--preset=cpu", *options, "--set=model.lambda_cyc=7"]
    styledial("init", tmp_path / "p", "--data", data, *options)
    settings = config.load(tmp_path / "p/params.yaml")
    baseline = settings.sweeps["lscgan-ablations"].variants["StarGAN v2"]["model"]
    assert baseline.keys() <= {"mapping_rate", "beta1", "beta2"}
    model = settings.experiments["lscgan"].model
    assert (model.edits, model.muon_rate > 0, model.lambda_cyc) == (ours, ours, 7)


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
        write_photo(tmp_path / f"photos/{number % 2}/{number}.png", number, (side + 50, side))
    said = styledial("init", tmp_path / "p", "--data", tmp_path / "photos", *options)
    dataset = config.load(tmp_path / "p/params.yaml").datasets["photos"]
    assert dataset.size == size
    assert f"{size}×{size}" in said
    assert sum(dataset.held_out.values()) < 0.2


def test_a_folder_in_use_is_left_alone(styledial, tmp_path):
    (tmp_path / "params.yaml").write_text("mine")
    assert "not an empty folder" in styledial("init", tmp_path, status=1)
    assert (tmp_path / "params.yaml").read_text() == "mine"


def test_a_wrong_setting_is_refused_before_torch_is_even_imported(styledial, tmp_path):
    styledial("init", tmp_path / "p", "--preset=cpu")
    params = tmp_path / "p/params.yaml"
    params.write_text(params.read_text().replace("lambda_tam", "lambda_tan"))
    program = "import sys; sys.modules['torch'] = None; from stages.cli import main; exit(main())"
    for stage in ("shard", "pretrain", "train", "evaluate", "sweep", "report"):
        command = [sys.executable, "-c", program, stage]
        done = subprocess.run(command, cwd=params.parent, capture_output=True, text=True)
        assert done.returncode == 1
        assert done.stderr == (
            "styledial: params.yaml: experiments.lscgan.model.lambda_tan is not a setting. "
            "Did you mean lambda_tam?\n"
        )


@pytest.mark.full
def test_the_wheel_trains_on_the_users_own_folders(tmp_path):
    site = tmp_path / "site"
    subprocess.run([sys.executable, "-m", "build", "--wheel", "-o", tmp_path, CHECKOUT], check=True)
    install = ["pip", "install", "--no-deps", "--target", site, *tmp_path.glob("*.whl")]
    subprocess.run([sys.executable, "-m", *install], check=True)
    photos = write_folders(tmp_path / "our péts; $(x)", ["=cat(1)", "dog, big", "[fox]"], 30)
    arguments = shlex.join(init_arguments("p", "--data", photos, "--method=stargan2"))
    outcome = sandbox.run(
        f"""python -c 'import stages; print(stages.__file__)' &&
        styledial {arguments} && cd p && dvc repro &&
        styledial translate runs/stargan2/model ../our*/dog* --to '[fox]' --out ../foxes""",
        tmp_path,
        PYTHONPATH=str(site),
    )
    outcome.assert_quiet()
    assert str(site) in outcome.output
    assert len(list((tmp_path / "foxes").iterdir())) == 30
    assert "'=cat(1)" in (tmp_path / "p/runs/stargan2/domains.csv").read_text()
