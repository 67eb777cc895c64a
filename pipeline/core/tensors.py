"""Reads and writes safetensors files, and verifies them."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.files import file_digest

RESTORE = "Restore it, or train again."


def save_tensors(tensors: dict[str, Tensor], path: Path) -> None:
    path.touch()
    mode = path.stat().st_mode  # follows the umask; safetensors would let only the owner read
    try:
        save_file({name: t.detach().cpu().contiguous() for name, t in tensors.items()}, path)
    except SafetensorError as error:
        remedy = "Make room, and run the command again."
        raise UserError(f"{path} could not be written ({error}). {remedy}") from None
    path.chmod(mode)


def digests_in(folder: Path) -> dict[str, str]:
    """Hashes for the JSON beside the weights, since safetensors has no checksum."""
    return {path.name: file_digest(path) for path in sorted(folder.glob("*.safetensors"))}


def require_intact(path: Path, digests: dict[str, str] | None) -> None:
    """Refuses a damaged file. Format 1 has no digests, so a kernel of zeros means truncation."""
    if digests is None:
        intact = all(weight.any() for weight in load_tensors(path).values() if weight.ndim == 4)
    else:
        intact = path.is_file() and file_digest(path) == digests.get(path.name)
    if not intact:
        raise UserError(f"{path} is missing or damaged. {RESTORE}")


def cpu_copy(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Copies the tensors to the CPU, where further training does not change them."""
    return {
        name: tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, tensor in tensors.items()
    }


def load_tensors(path: Path) -> dict[str, Tensor]:
    try:
        # Copies: a file that is still mapped cannot be deleted on NFS.
        return {name: tensor.clone() for name, tensor in load_file(path).items()}
    except (SafetensorError, OSError) as error:
        raise UserError(f"{path} is missing or damaged ({error}). {RESTORE}") from None


def load_weights(module: nn.Module, path: Path) -> None:
    try:
        module.load_state_dict(load_tensors(path))
    except RuntimeError:
        raise UserError(
            f"{path} belongs to other networks than the JSON beside it describes."
        ) from None
