"""What `styledial init --preset` changes from the defaults, which are the papers' settings."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

from styledial.models.catalog import METHODS
from styledial.pipeline.data.layouts import LAYOUTS, PAIRED, UNLABELLED


@dataclass(frozen=True)
class Preset:
    dataset: dict[str, Any]
    model: dict[str, dict[str, Any]] = field(default_factory=dict)  # by method, or for `alpha`
    train: dict[str, dict[str, Any]] = field(default_factory=dict)  # likewise
    validate: dict[str, Any] = field(default_factory=dict)
    evaluate: dict[str, Any] = field(default_factory=dict)
    papers: dict[str, Any] = field(default_factory=dict)  # by method: back to its paper's recipe
    race: dict[str, int] = field(default_factory=dict)  # our steps in the sweep against that recipe
    painted_size: int | None = None  # where a generator that paints its results anew uses the data
    enlarges: bool = False  # whether pictures smaller than the size are brought up to it


STARGAN2S = ("lscgan", "stargan2")
# docs/methods.md gives the reasons for our recipe.
_EDITING = {
    "generator": "editing",
    "bottleneck": 4,
    "mlp_width": 128,
    "r1_every": 8,
    "lambda_r1": 0.03,
    "lambda_sty": 0.0,
    "lambda_cyc": 0.0,
    "lambda_ds": 4.0,
    "lambda_domain": 1.6,
    "lambda_keep": 1.5,
    "lambda_own": 4.0,
    "rate": 8e-4,
    "mapping_rate": 2e-4,
    "beta1": 0.0,
    "beta2": 0.99,
    "weight_decay": 0.0,
    "muon_rate": 0.015,
    "muon_momentum": 0.7,
    "decay_share": 0.7,
}
_NARROW = _EDITING | {"width": 40, "max_width": 128, "critic_max_width": 128}
_WIDE = _EDITING | {"width": 96, "max_width": 256, "critic_max_width": 256, "muon_rate": 0.01}
_WIDE |= {"ds_steps": 1_000_000}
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

_DOSGANS = ("dosgan", "dosgan-c")
_WASSERSTEIN = (*_DOSGANS, "stargan")
_WASSERSTEIN_SIZES = {"cpu": 32, "gpu": 128, "paper": 128}  # where no other method shares the data
_HALF_HELD = {"hold_steps": None, "decay_every": 1}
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
    "muon_rate": 0.03,
    "beta1": 0.0,
    "beta2": 0.99,
}
_SMALL_ALPHA = {"features": 64, "width": 16, "max_width": 128, "rate": 1e-3, "label_smoothing": 0.3}
_FROM_THE_HUB: dict[str, Any] = {"fid": "inception-tv", "lpips": "vgg"}


def _papers(method: str, model: dict[str, Any], **train: Any) -> dict[str, Any]:
    """The changes that undo our recipe, and then give these settings."""
    defaults = {name: getattr(METHODS[method], name) for name in _WIDE}
    return {"model": defaults | model, "train": train}


PRESETS = {
    "cpu": Preset(
        dataset={"size": 128},
        painted_size=48,
        model={
            "lscgan": _NARROW,
            "stargan2": _NARROW | {"mapping_rate": 8e-6},  # its paper's ratio of the rates
            "alpha": _SMALL_ALPHA,
            **dict.fromkeys(_DOSGANS, _SMALL_WASSERSTEIN | {"style_layer": "channels"}),
            "stargan": _SMALL_WASSERSTEIN,
        },
        train={
            **dict.fromkeys(STARGAN2S, _SHORT | {"steps": 6000, "batch_size": 4, "ema": 0.998}),
            "alpha": {
                "steps": 4000,
                "batch_size": 32,
                "crop": 0.8,
                "ema": 0.99,
                "ema_warmup": True,
            },
            **dict.fromkeys(_WASSERSTEIN, _SHORT | {"steps": 3000, "batch_size": 8, "ema": 0.99}),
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
            **{m: {"model": {"muon_rate": 0.0}, "train": {"steps": 6000}} for m in _WASSERSTEIN},
        },
        race={"lscgan": 3000, **dict.fromkeys(_DOSGANS, 2400)},
    ),
    "gpu": Preset(
        dataset={"size": 256},
        painted_size=128,
        model={
            "lscgan": _WIDE,
            "stargan2": _WIDE | {"mapping_rate": 8e-6},
            **dict.fromkeys(_WASSERSTEIN, _HALF_HELD),
        },
        train={
            **{m: {"steps": 50_000, "crop": 0.0, "ema_warmup": True} for m in STARGAN2S},
            "alpha": {"steps": 20_000, "batch_size": 48},
            **{m: {"steps": 100_000, "batch_size": 8, "ema": 0.99} for m in _WASSERSTEIN},
        },
        validate={"fid": "inception-tv"},
        evaluate=_FROM_THE_HUB,
        papers={
            method: _papers(method, {"r1_every": 4, "ds_steps": 43_000}, steps=30_000, crop=0.5)
            for method in STARGAN2S
        },
    ),
    # FFHQ-Aging's 63,000, 500 and 6,500 pictures as shares, with none set aside for the judge.
    "paper": Preset(
        dataset={"size": 256, "test": 0.0929, "val": 0.0071, "judge": 0.0}, enlarges=True
    ),
}


def _with_papers_recipe(name: str, methods: Collection[str]) -> Preset:
    preset = PRESETS[name]
    model, train = dict(preset.model), dict(preset.train)
    for method in set(methods) & preset.papers.keys():
        model[method] = model[method] | preset.papers[method]["model"]
        train[method] = train[method] | preset.papers[method]["train"]
    race = {method: steps for method, steps in preset.race.items() if method not in methods}
    return replace(preset, model=model, train=train, race=race)


def preset_for(name: str, methods: list[str], layout: str, papers: Collection[str] = ()) -> Preset:
    """The preset for these methods and this kind of data. `papers` keep their papers' recipe."""
    # On pairs, Muon lost the source's layout.
    preset = _with_papers_recipe(name, [*papers, *_WASSERSTEIN] if layout == PAIRED else papers)
    dataset, model, train = dict(preset.dataset), dict(preset.model), dict(preset.train)
    if set(methods) <= set(_WASSERSTEIN):
        dataset["size"] = _WASSERSTEIN_SIZES[name]
    elif preset.painted_size and not all(model[m].get("generator") == "editing" for m in methods):
        dataset["size"] = preset.painted_size
    if name == "paper":
        dataset |= LAYOUTS[layout].paper
    if layout == UNLABELLED:
        dataset["judge"] = 0.0
    if layout == PAIRED:
        dataset["judge"] = min(dataset.get("judge", 1), 0.05)  # the halves are easy to tell apart
        if name == "cpu":
            model["alpha"] = model["alpha"] | {"lambda_thumbnail": 10.0}
            train["alpha"] = train["alpha"] | {"steps": 1500}
            # The halves look so unlike that reconstruction would keep g from changing them.
            bolder = {"style_layer": "map", "lambda_f": 20.0, "lambda_im": 5.0}
            model |= {method: model[method] | bolder for method in _DOSGANS}
        else:  # the paper's settings for edges
            model["alpha"] = {"features": 16}
            model |= {method: model.get(method, {}) | {"lambda_f": 0.5} for method in _DOSGANS}
    return replace(preset, dataset=dataset, model=model, train=train)
