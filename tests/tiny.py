"""The smallest networks and data that still take every path."""

from dataclasses import replace

import numpy as np
import torch
from PIL import Image

from styledial.models.catalog import METHODS
from styledial.models.dosgan.settings import AlphaSettings
from styledial.models.method import Batch
from styledial.models.settings import Task
from styledial.pipeline.data.readers.drawing import draw
from styledial.pipeline.data.readers.heads import Head

TASK = Task(16, 16, 4)
NETWORKS = {
    "width": 4,
    "max_width": 8,
    "critic_max_width": 8,
    "bottleneck": 4,
    "middle_blocks": 1,
    "mlp_width": 16,
    "style_dim": 8,
    "noise_dim": 4,
}
LSCGAN, STARGAN2 = METHODS["lscgan"](**NETWORKS), METHODS["stargan2"](**NETWORKS)
ALPHA = {"features": 6, "width": 4, "max_width": 8}
WASSERSTEIN = {"width": 3, "blocks": 1, "critic_width": 4, "critic_max_width": 8}
# A schedule short enough that a run of ten steps shows it.
WASSERSTEIN |= {"generator_every": 2, "hold_steps": 2, "decay_every": 2}
DOSGAN, DOSGAN_C = (
    METHODS[name](**WASSERSTEIN, alpha=AlphaSettings(**ALPHA)) for name in ("dosgan", "dosgan-c")
)
QUICK = {
    "updates": 2,
    "output_norm": False,
    "lambda_sty": 0.0,
    "lambda_cyc": 0.0,
    "muon_rate": 0.003,
}
QUICK |= {"lambda_domain": 0.3, "lambda_keep": 1.5, "lambda_own": 8.0}
LSCGAN_VARIANTS = {
    "lscgan": LSCGAN,
    "stargan2": STARGAN2,
    "without-fm": replace(LSCGAN, centres=False),
    "without-continuous-loss": replace(LSCGAN, lambda_cdc=0.0, lambda_ccc=0.0),
    "without-triplet": replace(LSCGAN, lambda_tam=0.0),
    "quick": replace(LSCGAN, **QUICK),
}
EDITING = QUICK | {"generator": "editing", "muon_momentum": 0.7, "lambda_source": 0.5}
EDITING_VARIANTS = {
    "editing": replace(LSCGAN, **EDITING),
    "editing-stargan2": replace(STARGAN2, **EDITING | {"lambda_sty": 1.0, "lambda_cyc": 1.0}),
    "editing-without-fm": replace(LSCGAN, **EDITING, centres=False),
}
DOSGAN_VARIANTS = {
    "dosgan": DOSGAN,
    "dosgan-c": DOSGAN_C,
    "stargan": METHODS["stargan"](**WASSERSTEIN),
    "without-im": replace(DOSGAN, lambda_im=0.0),
    "without-feature": replace(DOSGAN, feature_term="none"),
    "dosgan-f": replace(DOSGAN, feature_term="alpha"),
    "dosgan-p": replace(DOSGAN, pretrained=False),
    "dosgan-muon": replace(DOSGAN, muon_rate=0.003),
    "dosgan-c-p": replace(DOSGAN_C, pretrained=False),
}
MANY_DOMAINS_EDITING = {"generator": "editing", "muon_rate": 0.003, "lambda_domain": 0.3}
MANY_DOMAINS_EDITING |= {"lambda_keep": 1.5, "lambda_own": 4.0}
EDITING_VARIANTS["editing-dosgan-c-p"] = replace(DOSGAN_C, **MANY_DOMAINS_EDITING, pretrained=False)
PAIRED = {"generator": "paired", "muon_rate": 0.003, "muon_momentum": 0.7, "lambda_domain": 0.3}
PAIRED |= {"reuses": "mirror"}
PAIRED_VARIANTS = {
    "paired": replace(LSCGAN, **PAIRED),
    "paired-dosgan-p": replace(
        DOSGAN,
        **PAIRED | {"reuses": "summary"},
        pretrained=False,
        alpha=AlphaSettings(**ALPHA, backbone=True),
    ),
}
VARIANTS = LSCGAN_VARIANTS | EDITING_VARIANTS | PAIRED_VARIANTS | DOSGAN_VARIANTS
VARIANTS |= {"alpha": AlphaSettings(**ALPHA)}
# Every method, with work that is due on every other step and values that change on each.
SCHEDULED = {name: VARIANTS[name] for name in METHODS}
SCHEDULED |= {n: replace(VARIANTS[n], r1_every=2, ds_steps=20) for n in ("lscgan", "stargan2")}
SCHEDULED |= {
    name: replace(VARIANTS[name], r1_every=2, ds_steps=20, decay_share=0.5)
    for name in ("quick", "editing", "paired")
}


def random_batch(needs, task=TASK, size=5, seed=0, dtype=torch.float64, device="cpu"):
    generator = torch.Generator().manual_seed(seed)

    def pictures():
        pixels = torch.rand(size, task.height, task.width, 3, generator=generator, dtype=dtype)
        return (pixels * 2 - 1).permute(0, 3, 1, 2).to(device)

    source, target = torch.randint(task.domains, (2, size), generator=generator).to(device)
    noises = torch.randn(needs.noises, size, needs.noise_dim, generator=generator, dtype=dtype)
    references = tuple(pictures() for _ in range(needs.references))
    first = pictures()
    uniforms = torch.rand(
        int(needs.uniforms > 0), size, needs.uniforms, generator=generator, dtype=dtype
    )
    offsets = torch.rand(2, size, generator=generator, dtype=dtype).to(device) - 0.5
    positions = (source + offsets[0], target + offsets[1]) if needs.positions else ()
    drawn = noises.to(device).unbind(), uniforms.to(device).unbind(), positions
    return Batch(first, source, target, references, *drawn)


def write_photo(path, seed, size=(20, 20)):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(seed).integers(256, size=(size[1], size[0], 3), dtype=np.uint8)
    Image.fromarray(pixels).save(path)
    return path


def write_folders(root, names, each=20):
    for number, name in enumerate(names):
        for index in range(each):
            write_photo(root / name / f"{index}.png", [number, index])
    return root


def write_heads(root, each=30, age=(5, 80), angle=None):
    """Two folders of drawn heads, named a and b: by angle if that is given, or else by age."""
    rng, files = np.random.default_rng(0), []
    for number in range(2 * each):
        side = number % 2
        light, turn, years = rng.uniform([-1, -30, 0], [1, 30, 90])
        head = (
            Head(number, years, angle[side], light)
            if angle
            else Head(number, age[side], turn, light)
        )
        files.append(root / "ab"[side] / f"{number}.png")
        files[-1].parent.mkdir(parents=True, exist_ok=True)
        draw(head, (32, 32)).save(files[-1])
    return files


def write_lights(root, name="{light}/{scene}.png", *, shuffled=False):
    """20 random scenes, each lit from the left and from the right. Shuffled, names mislead."""
    for scene in range(20):
        for light in (-45, 45):
            rng = np.random.default_rng([scene, shuffled and light > 0])
            small = Image.fromarray(rng.integers(60, 200, (8, 8), np.uint8))
            lit = np.asarray(small.resize((32, 32))) * np.linspace(0.3, 1.2, 32)[:: np.sign(light)]
            path = root / name.format(light=light, scene=scene)
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(lit.clip(0, 255).astype(np.uint8)).save(path)
    return root


def write_pairs(root):
    for number in range(30):
        write_photo(root / f"train/{number}_AB.png", [0, number], (32, 16))
    for number in range(6):
        write_photo(root / f"val/{number}_AB.png", [1, number], (32, 16))
    return root
