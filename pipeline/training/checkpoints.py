"""A trainer's whole state as safetensors and JSON. Loading one runs no code from it."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from styledial.pipeline.core.errors import NewerFormatError, UserError
from styledial.pipeline.core.files import file_digest, read_versioned, write_json
from styledial.pipeline.core.tensors import cpu_copy, load_tensors, load_weights, save_tensors
from styledial.pipeline.training.loop import Trainer

FORMAT = 1
ABOUT, METHOD = "checkpoint.json", "method.safetensors"
AVERAGE, OPTIMIZERS = "average.safetensors", "optimizers.safetensors"
HISTORY, BEST = "history.json", "best.safetensors"
RESULTS = (AVERAGE, HISTORY, BEST)  # the files that are read after a training has finished
FILES = (METHOD, OPTIMIZERS, *RESULTS)
BFLOAT16 = "bfloat16"  # a key in the optimizers' file: whether the run computes in bfloat16

Snapshot = dict[str, dict[str, Any]]  # file name -> tensors, or JSON


def _trained_weights(trainer: Trainer) -> dict[str, tuple[torch.optim.Optimizer, Tensor]]:
    """Each trained weight and its optimizer, by the weight's name."""
    names = {weight: name for name, weight in trainer.method.named_parameters()}
    return {
        names[weight]: (optimizer, weight)
        for optimizer in trainer.optimizers.values()
        for group in optimizer.param_groups
        for weight in group["params"]
    }


def _moments(trainer: Trainer) -> dict[str, Tensor]:
    return {
        f"{name}:{key}": value
        for name, (optimizer, weight) in _trained_weights(trainer).items()
        for key, value in optimizer.state.get(weight, {}).items()
    }


def _set_moments(trainer: Trainer, moments: dict[str, Tensor]) -> None:
    trained = _trained_weights(trainer)
    for stored, value in moments.items():
        name, key = stored.split(":")
        optimizer, weight = trained[name]
        # Fused Adam ignores strides, so a moment needs its weight's channels-last layout.
        moment = torch.empty_like(weight).copy_(value) if value.ndim else value.to(weight.device)
        optimizer.state[weight][key] = moment


def snapshot(trainer: Trainer) -> Snapshot:
    return {
        METHOD: cpu_copy(trainer.method.state_dict()),
        AVERAGE: cpu_copy(trainer.average.state_dict()),
        OPTIMIZERS: cpu_copy(_moments(trainer)) | {BFLOAT16: torch.tensor(trainer.bfloat16)},
    }


def write(files: Snapshot, step: int, folder: Path) -> None:
    for name, contents in files.items():
        if name.endswith(".json"):
            write_json(folder / name, contents, indent=None)
        else:
            save_tensors(contents, folder / name)
    digests = {name: file_digest(folder / name) for name in files}
    write_json(folder / ABOUT, {"format": FORMAT, "step": step, "files": digests})


def find_damage(folder: Path, step: int, names: Collection[str] = FILES) -> str | None:
    try:
        about = read_versioned(folder / ABOUT, FORMAT, "")
    except NewerFormatError:
        raise
    except UserError:
        about = {}
    if about.get("step") != step or not isinstance(digests := about.get("files"), dict):
        return f"{ABOUT} is missing or unreadable"
    for name in names:
        if not (folder / name).is_file() or file_digest(folder / name) != digests.get(name):
            return f"{name} is missing, truncated or altered"
    return None


def restore(trainer: Trainer, folder: Path) -> None:
    """`folder` must have passed `find_damage`."""
    trainer.step = read_versioned(folder / ABOUT, FORMAT, "")["step"]
    load_weights(trainer.method, folder / METHOD)
    load_weights(trainer.average, folder / AVERAGE)
    moments = load_tensors(folder / OPTIMIZERS)
    # A checkpoint without this key is from a release whose `auto` used bfloat16 only on GPUs.
    began_in_bfloat16 = moments.pop(BFLOAT16, trainer.device.type == "cuda")
    if trainer.settings.precision == "auto" and not began_in_bfloat16:
        trainer.bfloat16 = False
    _set_moments(trainer, moments)


def broadcast(trainer: Trainer) -> None:
    """Gives all workers the state that rank 0 has restored, so that only one reads the files."""
    distributed = trainer.distributed
    kinds = {name: (moment.ndim, moment.dtype) for name, moment in _moments(trainer).items()}
    by_rank = distributed.all_gather([(trainer.step, trainer.bfloat16, kinds)])
    trainer.step, trainer.bfloat16, kinds = by_rank[0]
    if not trainer.step:
        return
    if distributed.rank > 0:
        _set_moments(trainer, {n: torch.zeros([1] * d, dtype=t) for n, (d, t) in kinds.items()})
    moments = _moments(trainer)
    weights = (*trainer.method.state_dict().values(), *trainer.average.state_dict().values())
    for tensor in (*weights, *(moments[name] for name in kinds)):
        distributed.broadcast([tensor])  # one at a time, to need little memory
