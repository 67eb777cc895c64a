"""A trainer's whole state as safetensors and JSON. Loading one runs no code from it."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from pipeline.errors import NewerFormatError, UserError
from pipeline.files import file_digest, read_versioned, write_json
from pipeline.training.loop import Trainer

FORMAT = 1
ABOUT, METHOD = "checkpoint.json", "method.safetensors"
AVERAGE, OPTIMIZERS = "average.safetensors", "optimizers.safetensors"
HISTORY, BEST = "history.json", "best.safetensors"
RESULTS = (AVERAGE, HISTORY, BEST)  # all that a finished training is asked for
FILES = (METHOD, OPTIMIZERS, *RESULTS)
BFLOAT16 = "bfloat16"  # beside the optimizers' moments: whether the run computes in it

Snapshot = dict[str, dict[str, Any]]  # by file: tensors, or JSON


def save_tensors(tensors: dict[str, Tensor], path: Path) -> None:
    path.touch()
    mode = path.stat().st_mode  # as the umask has it; safetensors' own is for the owner alone
    try:
        save_file({name: t.detach().cpu().contiguous() for name, t in tensors.items()}, path)
    except SafetensorError as error:
        raise UserError(
            f"{path} could not be written ({error}). Make room, and run the command again."
        ) from None
    path.chmod(mode)


def digests_in(folder: Path) -> dict[str, str]:
    """For the JSON beside the weights. safetensors has no checksum."""
    return {path.name: file_digest(path) for path in sorted(folder.glob("*.safetensors"))}


def require_whole(path: Path, digests: dict[str, str] | None) -> None:
    """Format 1 has no digests. There a kernel of zeros gives away a copy that was cut short."""
    if digests is None:
        whole = all(weight.any() for weight in load_tensors(path).values() if weight.ndim == 4)
    else:
        whole = path.is_file() and file_digest(path) == digests.get(path.name)
    if not whole:
        raise UserError(f"{path} is missing or damaged. Restore it, or train again.")


def copied(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """In this machine's memory, where training does not change them."""
    return {
        name: tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, tensor in tensors.items()
    }


def load_tensors(path: Path) -> dict[str, Tensor]:
    try:
        # Copies: a file that is still mapped cannot be deleted on NFS.
        return {name: tensor.clone() for name, tensor in load_file(path).items()}
    except (SafetensorError, OSError) as error:
        raise UserError(
            f"{path} is missing or damaged ({error}). Restore it, or train again."
        ) from None


def load_weights(module: nn.Module, path: Path) -> None:
    try:
        module.load_state_dict(load_tensors(path))
    except RuntimeError:
        raise UserError(
            f"{path} belongs to other networks than the JSON beside it describes."
        ) from None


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


def follow_first(trainer: Trainer) -> None:
    """Gives all workers the state that the first has restored, so that only one reads it."""
    team = trainer.team
    kinds = {name: (moment.ndim, moment.dtype) for name, moment in _moments(trainer).items()}
    trainer.step, trainer.bfloat16, kinds = team.gather([(trainer.step, trainer.bfloat16, kinds)])[
        0
    ]
    if not trainer.step:
        return
    if team.rank > 0:
        _set_moments(trainer, {n: torch.zeros([1] * d, dtype=t) for n, (d, t) in kinds.items()})
    moments = _moments(trainer)
    weights = (*trainer.method.state_dict().values(), *trainer.average.state_dict().values())
    for tensor in (*weights, *(moments[name] for name in kinds)):
        team.follow_first([tensor])  # singly, so that it takes little memory
