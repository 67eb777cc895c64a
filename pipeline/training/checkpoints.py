"""A trainer's whole state as safetensors and JSON. Loading one runs no code from it."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from pipeline.errors import UserError
from pipeline.files import read_versioned, write_json
from pipeline.training.loop import Trainer

FORMAT = 1
ABOUT, METHOD = "checkpoint.json", "method.safetensors"
AVERAGE, OPTIMIZERS = "average.safetensors", "optimizers.safetensors"


def save_tensors(tensors: dict[str, Tensor], path: Path) -> None:
    save_file({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}, path)


def load_tensors(path: Path) -> dict[str, Tensor]:
    try:
        return load_file(path)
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


def save(trainer: Trainer, folder: Path) -> None:
    moments = {
        f"{name}:{key}": value
        for name, (optimizer, weight) in _slots(trainer).items()
        for key, value in optimizer.state.get(weight, {}).items()
    }
    save_tensors(trainer.method.state_dict(), folder / METHOD)
    save_tensors(trainer.average.state_dict(), folder / AVERAGE)
    save_tensors(moments, folder / OPTIMIZERS)
    write_json(folder / ABOUT, {"format": FORMAT, "step": trainer.step})


def restore(trainer: Trainer, folder: Path) -> None:
    remedy = f"Delete {folder.parent} to train from the start."
    trainer.step = read_versioned(folder / ABOUT, FORMAT, remedy)["step"]
    load_weights(trainer.method, folder / METHOD)
    load_weights(trainer.average, folder / AVERAGE)
    slots = _slots(trainer)
    for stored, value in load_tensors(folder / OPTIMIZERS).items():
        name, key = stored.split(":")
        optimizer, weight = slots[name]
        # Fused Adam walks memory, so a moment must lie in its weight's channels-last order.
        moment = torch.empty_like(weight).copy_(value) if value.ndim else value.to(weight.device)
        optimizer.state[weight][key] = moment
