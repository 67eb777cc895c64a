"""A trainer's whole state as safetensors and JSON. Loading one runs no code from it."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from styledial.pipeline.core.errors import NewerFormatError, UserError
from styledial.pipeline.core.files import file_digest, read_versioned, write_json
from styledial.pipeline.core.tensors import copied, load_tensors, load_weights, save_tensors
from styledial.pipeline.training.loop import Trainer

FORMAT = 1
ABOUT, METHOD = "checkpoint.json", "method.safetensors"
AVERAGE, OPTIMIZERS = "average.safetensors", "optimizers.safetensors"
HISTORY, BEST = "history.json", "best.safetensors"
RESULTS = (AVERAGE, HISTORY, BEST)  # all that a finished training is asked for
FILES = (METHOD, OPTIMIZERS, *RESULTS)
BFLOAT16 = "bfloat16"  # beside the optimizers' moments: whether the run computes in it

Snapshot = dict[str, dict[str, Any]]  # by file: tensors, or JSON


def _slots(trainer: Trainer) -> dict[str, tuple[torch.optim.Optimizer, Tensor]]:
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
        for name, (optimizer, weight) in _slots(trainer).items()
        for key, value in optimizer.state.get(weight, {}).items()
    }


def _set_moments(trainer: Trainer, moments: dict[str, Tensor]) -> None:
    slots = _slots(trainer)
    for stored, value in moments.items():
        name, key = stored.split(":")
        optimizer, weight = slots[name]
        # Fused Adam walks memory, so a moment must lie in its weight's channels-last order.
        moment = torch.empty_like(weight).copy_(value) if value.ndim else value.to(weight.device)
        optimizer.state[weight][key] = moment


def snapshot(trainer: Trainer) -> Snapshot:
    return {
        METHOD: copied(trainer.method.state_dict()),
        AVERAGE: copied(trainer.average.state_dict()),
        OPTIMIZERS: copied(_moments(trainer)) | {BFLOAT16: torch.tensor(trainer.bfloat16)},
    }


def write(files: Snapshot, step: int, folder: Path) -> None:
    for name, contents in files.items():
        if name.endswith(".json"):
            write_json(folder / name, contents, indent=None)
        else:
            save_tensors(contents, folder / name)
    digests = {name: file_digest(folder / name) for name in files}
    write_json(folder / ABOUT, {"format": FORMAT, "step": step, "files": digests})


def fault_in(folder: Path, step: int, names: Collection[str] = FILES) -> str | None:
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
    """From a folder in which `fault_in` finds none."""
    trainer.step = read_versioned(folder / ABOUT, FORMAT, "")["step"]
    load_weights(trainer.method, folder / METHOD)
    load_weights(trainer.average, folder / AVERAGE)
    moments = load_tensors(folder / OPTIMIZERS)
    # A checkpoint that does not say is from a release whose `auto` took it on GPUs alone.
    began_in_bfloat16 = moments.pop(BFLOAT16, trainer.device.type == "cuda")
    if trainer.settings.precision == "auto" and not began_in_bfloat16:
        trainer.bfloat16 = False
    _set_moments(trainer, moments)


def broadcast(trainer: Trainer) -> None:
    """Gives all workers the state that the first has restored, so that only one reads it."""
    distributed = trainer.distributed
    kinds = {name: (moment.ndim, moment.dtype) for name, moment in _moments(trainer).items()}
    trainer.step, trainer.bfloat16, kinds = distributed.all_gather(
        [(trainer.step, trainer.bfloat16, kinds)]
    )[0]
    if not trainer.step:
        return
    if distributed.rank > 0:
        _set_moments(trainer, {n: torch.zeros([1] * d, dtype=t) for n, (d, t) in kinds.items()})
    moments = _moments(trainer)
    weights = (*trainer.method.state_dict().values(), *trainer.average.state_dict().values())
    for tensor in (*weights, *(moments[name] for name in kinds)):
        distributed.broadcast([tensor])  # singly, so that it takes little memory
