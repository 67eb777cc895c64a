"""A user's own face recogniser, which can stand in for the identity judge."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor
from torch.export.passes import move_to_device_pass

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.files import file_digest


@dataclass(frozen=True)
class Recogniser:
    """A user's own network, which maps images [B, 3, H, W] to embeddings [B, features]."""

    name: str
    embed: Callable[[Tensor], Tensor]

    @classmethod
    def load(cls, file: Path, examples: Tensor) -> "Recogniser":
        """Tries the network on `examples`, the largest batch it will get, and on one image."""
        with file.open("rb") as stored:
            try:
                network = move_to_device_pass(torch.export.load(stored), examples.device).module()
                embed = torch.no_grad()(network)
                for part in (examples, examples[:1]):
                    rows, _ = embed(part).shape
                    if rows != len(part):
                        raise ValueError(f"it gave {rows} for {len(part)}")
            except Exception as error:  # a user's program may raise anything
                raise UserError(
                    f"{file} is not a recogniser from torch.export that maps any number of the "
                    f"model's pictures to embeddings: {error}"
                ) from None
        return cls(f"{file.name} {file_digest(file)[:16]}", embed)
