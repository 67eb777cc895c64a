"""What `styledial init --preset` changes from the defaults, which are the papers' settings."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from styledial.models.catalog import METHODS
from styledial.models.dosgan.settings import AlphaSettings
from styledial.pipeline.data.layouts import LAYOUTS, PAIRED, UNLABELLED


@dataclass(frozen=True)
class Preset:
    dataset: dict[str, Any]
    model: dict[str, dict[str, Any]] = field(default_factory=dict)  # by method, or for `alpha`
    train: dict[str, dict[str, Any]] = field(default_factory=dict)  # likewise
    validate: dict[str, Any] = field(default_factory=dict)
    evaluate: dict[str, Any] = field(default_factory=dict)
    papers: dict[str, Any] = field(default_factory=dict)  # by method: back to its paper's recipe
    paired: dict[str, Any] = field(default_factory=dict)  # likewise: to the paired recipe
    race: dict[str, int] = field(default_factory=dict)  # our steps in the sweep against that recipe
    painted_size: int = 256  # where a generator that paints its results anew uses the data
    enlarges: bool = False  # whether pictures smaller than the size are brought up to it


STARGAN2S = ("lscgan", "stargan2")
# docs/methods.md gives the reasons for our recipe.
_EDITING = {
    "generator": "editing",
    "r1_every": 8,
    "lambda_r1": 0.03,
    "lambda_domain": 1.6,
    "lambda_keep": 1.5,
    "lambda_own": 4.0,
    "rate": 8e-4,
    "beta1": 0.0,
    "beta2": 0.99,
    "muon_momentum": 0.7,
}
_NARROW = _EDITING | {"width": 40, "critic_max_width": 128, "muon_rate": 0.015}
_WIDE = _EDITING | {"width": 96, "critic_max_width": 256, "muon_rate": 0.01}
_DIAL = {
    "bottleneck": 4,
    "mlp_width": 128,
    "lambda_sty": 0.0,
    "lambda_cyc": 0.0,
    "lambda_ds": 4.0,
    "mapping_rate": 2e-4,
    "weight_decay": 0.0,
    "decay_share": 0.7,
}
_NARROW_DIAL = _NARROW | _DIAL | {"max_width": 128}
_WIDE_DIAL = _WIDE | _DIAL | {"max_width": 256, "ds_steps": 1_000_000}
_SMALL_PAPERS = {  # with StarGAN v2's Adam, and weights that suit a short run
    "width": 16,
    "max_width": 64,
    "critic_max_width": 64,
    "bottleneck": 8,
    "middle_blocks": 1,
    "mlp_width": 128,
    "r1_every": 4,
    "lambda_r1": 0.2,
    "lambda_cyc": 3.0,
    "lambda_ds": 0.3,
    "ds_steps": 4300,
    "rate": 8e-4,
    "beta1": 0.0,
    "beta2": 0.99,
}
_SHORT = {"crop": 0.0, "ema": 0.995, "ema_warmup": True, "picker_steps": 500}
_LONG = {"steps": 50_000, "batch_size": 8, "crop": 0.0, "ema": 0.999, "ema_warmup": True}

_DOSGANS = ("dosgan", "dosgan-c")
_WASSERSTEIN = (*_DOSGANS, "stargan")
_WASSERSTEIN_SIZES = {"cpu": 32, "gpu": 128, "paper": 128}  # where no other method shares the data
_HALF_HELD = {"hold_steps": None, "decay_every": 1}
_MANY_DOMAINS = _HALF_HELD | {"blocks": 2}
_FEATURE_TERMS = {"lambda_f": 1.0, "lambda_im": 1.0}
_SMALL_WASSERSTEIN = _HALF_HELD | {
    "width": 16,
    "blocks": 1,
    "decoder_norm": "layer",
    "critic_width": 24,
    "critic_max_width": 128,
    # The penalty bounds a norm over all pixels, so on small pictures the paper's weight leaves
    # the critic too weak beside the L1 terms, which are means.
    "lambda_gp": 0.07,
    "generator_every": 1,
    "rate": 8e-4,
    "beta1": 0.0,
    "beta2": 0.99,
}
_SMALL_ALPHA = {"features": 64, "width": 16, "max_width": 128, "rate": 1e-3, "label_smoothing": 0.3}
_BACKBONE_ALPHA = _SMALL_ALPHA | {"backbone": True, "max_width": 256, "rate": 3e-3}
_ALPHA_TRAINING = {"crop": 0.8, "ema": 0.99, "ema_warmup": True}
_PAIRED = {
    "generator": "paired",
    "r1_every": 8,
    "lambda_r1": 0.3,
    "lambda_domain": 0.5,
    "lambda_pixels": 0.5,
    "rate": 8e-4,
    "beta1": 0.0,
    "beta2": 0.99,
    "muon_momentum": 0.7,
}
# Painting needs faster output layers, and painting from a summary learns its subjects by heart.
_BY_REUSE: dict[str, dict[str, Any]] = {
    "mirror": {"lambda_truth": 100.0, "lambda_perceptual": 30.0},
    "pixels": {"lambda_truth": 100.0, "lambda_perceptual": 30.0},
    "features": {"lambda_truth": 20.0, "lambda_perceptual": 15.0, "rate": 2e-3},
    "summary": {
        "lambda_truth": 150.0,
        "lambda_perceptual": 40.0,
        "lambda_domain": 1.5,
        "rate": 2e-3,
        "jitter": 0.0,
        "own_share": 0.5,
    },
}
_FROM_THE_HUB: dict[str, Any] = {"fid": "inception-tv", "lpips": "vgg"}


def _papers(method: str, model: dict[str, Any], **train: Any) -> dict[str, Any]:
    """The changes that undo our recipe, and then give these settings."""
    ours = _WIDE_DIAL | _MANY_DOMAINS | _FEATURE_TERMS
    defaults = {name: value for name, value in asdict(METHODS[method]()).items() if name in ours}
    return {"model": defaults | model, "train": train}


def _paired(sizes: dict[str, Any], **train: Any) -> dict[str, Any]:
    """Each method's changes for the paired recipe."""
    model = _PAIRED | sizes
    models = dict.fromkeys(METHODS, model) | dict.fromkeys(STARGAN2S, model | {"lambda_sty": 1.0})
    return {name: {"model": each, "train": train} for name, each in models.items()}


PRESETS = {
    "cpu": Preset(
        dataset={"size": 128},
        painted_size=48,
        model={
            "lscgan": _NARROW_DIAL,
            "stargan2": _NARROW_DIAL | {"mapping_rate": 8e-6},  # its paper's ratio of the rates
            "alpha": _BACKBONE_ALPHA,
            **dict.fromkeys(_DOSGANS, _NARROW | _MANY_DOMAINS | _FEATURE_TERMS),
            "stargan": _NARROW | _MANY_DOMAINS,
        },
        train={
            **dict.fromkeys(STARGAN2S, _SHORT | {"steps": 6000, "batch_size": 4, "ema": 0.998}),
            "alpha": _ALPHA_TRAINING | {"steps": 300, "batch_size": 16},
            **dict.fromkeys(_WASSERSTEIN, _SHORT | {"steps": 3000, "batch_size": 4}),
        },
        validate={"fid": "none", "times": 3, "photos": 64, "dial_photos": 8},
        evaluate=_FROM_THE_HUB | {"photos": 300, "styles": 2, "pictures": 240, "dial_photos": 16},
        papers={
            **{
                method: _papers(
                    method,
                    _SMALL_PAPERS | {"mapping_rate": rate},
                    steps=3000,
                    batch_size=8,
                    ema=0.995,
                )
                for method, rate in (("lscgan", 2e-4), ("stargan2", 8e-6))
            },
            **{
                method: _papers(
                    method,
                    _SMALL_WASSERSTEIN
                    | ({"style_layer": "channels"} if method in _DOSGANS else {}),
                    steps=6000,
                    batch_size=8,
                    ema=0.99,
                )
                for method in _WASSERSTEIN
            },
            "alpha": {
                "model": _SMALL_ALPHA | {"backbone": False},
                "train": {"steps": 4000, "batch_size": 32},
            },
        },
        paired=_paired(
            {"width": 40, "critic_max_width": 96, "muon_rate": 0.015},
            steps=2000,
            batch_size=8,
            ema=0.99,
            picker_steps=150,  # domains that come in pairs are easy to tell apart
        ),
        race={"lscgan": 3000, **dict.fromkeys(_DOSGANS, 2400)},
    ),
    "gpu": Preset(
        dataset={"size": 256},
        painted_size=128,
        model={
            "lscgan": _WIDE_DIAL,
            "stargan2": _WIDE_DIAL | {"mapping_rate": 8e-6},
            "alpha": _BACKBONE_ALPHA,
            **dict.fromkeys(_DOSGANS, _WIDE | _MANY_DOMAINS | _FEATURE_TERMS),
            "stargan": _WIDE | _MANY_DOMAINS,
        },
        train={
            **dict.fromkeys(METHODS, _LONG),
            "alpha": _ALPHA_TRAINING | {"steps": 10_000, "batch_size": 16},
        },
        validate={"fid": "inception-tv"},
        evaluate=_FROM_THE_HUB,
        papers={
            **{
                m: _papers(m, {"r1_every": 4, "ds_steps": 43_000}, steps=30_000, crop=0.5)
                for m in STARGAN2S
            },
            **{m: _papers(m, _HALF_HELD, steps=100_000, ema=0.99) for m in _WASSERSTEIN},
            "alpha": {
                "model": asdict(AlphaSettings()),
                "train": AlphaSettings.paper_training | {"steps": 20_000, "batch_size": 48},
            },
        },
        paired=_paired(
            {"width": 96, "critic_max_width": 256, "muon_rate": 0.01},
            steps=30_000,
            batch_size=16,
            ema=0.999,
        ),
    ),
    # FFHQ-Aging's 63,000, 500 and 6,500 pictures as shares, with none set aside for the judge.
    "paper": Preset(
        dataset={"size": 256, "test": 0.0929, "val": 0.0071, "judge": 0.0}, enlarges=True
    ),
}


def _changed(preset: Preset, changes: dict[str, Any]) -> Preset:
    """`changes` are by method, each with a `model` and a `train`."""
    model, train = dict(preset.model), dict(preset.train)
    for method, change in changes.items():
        model[method] = model.get(method, {}) | change["model"]
        train[method] = train.get(method, {}) | change["train"]
    return replace(preset, model=model, train=train)


def _with_papers_recipe(preset: Preset, methods: Collection[str]) -> Preset:
    race = {method: steps for method, steps in preset.race.items() if method not in methods}
    parts = {*methods, "alpha"} if set(methods) & set(_DOSGANS) else methods
    changes = {part: change for part, change in preset.papers.items() if part in parts}
    return replace(_changed(preset, changes), race=race)


def _with_paired_recipe(preset: Preset, reuses: str) -> Preset:
    """In a race, the papers' recipe must then undo this one's settings too."""
    paired, extra = dict(preset.paired), {"reuses": reuses, **_BY_REUSE[reuses]}
    before, papers = _changed(preset, preset.papers), {}
    for method in METHODS:
        paired[method] = paired[method] | {"model": paired[method]["model"] | extra}
        change = preset.papers[method]
        model = asdict(METHODS[method]()) | before.model[method]
        undone = {name: model[name] for name in paired[method]["model"]}
        papers[method] = {"model": undone | change["model"], "train": before.train[method]}
    race = {method: paired[method]["train"]["steps"] for method in preset.race}
    return replace(_changed(preset, paired), papers=papers, race=race)


def preset_for(
    name: str,
    methods: list[str],
    layout: str,
    papers: Collection[str] = (),
    reuses: str | None = None,
) -> Preset:
    """The preset for these methods and this kind of data.

    `papers` keep their papers' recipe. With `reuses`, all get that paired generator instead.
    """
    # The editing recipe needs labels, and cannot turn one half of a pair into the other.
    papers = [*papers, *_WASSERSTEIN] if layout in (PAIRED, UNLABELLED) else papers
    preset = PRESETS[name] if reuses else _with_papers_recipe(PRESETS[name], papers)
    dataset, model, train = dict(preset.dataset), dict(preset.model), dict(preset.train)
    edits = all(model.get(method, {}).get("generator") == "editing" for method in methods)
    if not (reuses or edits):
        alone = set(methods) <= set(_WASSERSTEIN)
        dataset["size"] = _WASSERSTEIN_SIZES[name] if alone else preset.painted_size
    if name == "paper":
        dataset |= LAYOUTS[layout].paper
    if layout == UNLABELLED:
        dataset["judge"] = 0.0
    if layout == PAIRED:
        dataset["judge"] = min(dataset.get("judge", 1), 0.05)  # the halves are easy to tell apart
        if reuses or name == "cpu":
            model["alpha"] = model["alpha"] | {"lambda_thumbnail": 10.0}
    if layout == PAIRED and not reuses:
        if name == "cpu":
            train["alpha"] = train["alpha"] | {"steps": 1500}
            # The halves look so unlike that reconstruction would keep g from changing them.
            bolder = {"style_layer": "map", "lambda_f": 20.0, "lambda_im": 5.0}
            model |= {method: model[method] | bolder for method in _DOSGANS}
        else:  # the paper's settings for edges
            model["alpha"] = {"features": 16}
            model |= {method: model.get(method, {}) | {"lambda_f": 0.5} for method in _DOSGANS}
    preset = replace(preset, dataset=dataset, model=model, train=train)
    return _with_paired_recipe(preset, reuses) if reuses else preset
