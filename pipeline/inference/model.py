"""The model folder: weights as safetensors, and a JSON that describes them in full."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from models.classifier import Classifier
from models.layers import Uninitialised, frozen
from models.method import Translator
from models.settings import MethodSettings, Task
from pipeline.datasets.domains import Dial
from pipeline.errors import UserError
from pipeline.files import read_versioned, replacing, write_json
from pipeline.recipes import method_settings
from pipeline.training.checkpoints import load_weights, save_tensors

FORMAT = 1
ABOUT, TRANSLATOR, PICKER = "model.json", "translator.safetensors", "picker.safetensors"
REMEDY = "A model is a folder such as runs/<experiment>/model."


def origin_of(folder: Path) -> dict[str, Any]:
    return dict(read_versioned(folder / ABOUT, FORMAT, REMEDY)["origin"])


class Description(NamedTuple):
    """All that a model's JSON says."""

    method: str
    settings: MethodSettings
    task: Task
    dial: Dial
    origin: dict[str, Any]
    framing: dict[str, list[float]] | None


def described(folder: Path) -> Description:
    about = read_versioned(folder / ABOUT, FORMAT, REMEDY)
    try:
        method, dial, origin = about["method"], Dial.from_json(about["dial"]), about["origin"]
        settings = method_settings(method, about["model"], str(folder / ABOUT))
        task = Task(about["width"], about["height"], len(dial.names))
        return Description(method, settings, task, dial, origin, about.get("framing"))
    except KeyError as key:
        raise UserError(f"{folder / ABOUT} is damaged: it lacks {key}. {REMEDY}") from None


@dataclass(frozen=True)
class Model:
    method: str
    settings: MethodSettings
    task: Task
    dial: Dial
    origin: dict[str, Any]  # the training's settings and versions; nothing is built from them
    translator: Translator
    picker: Classifier | None  # names a reference's domain, for a translator that needs it
    framing: dict[str, list[float]] | None = None  # of the training pictures, if they are faces

    @property
    def device(self) -> torch.device:
        return next(self.translator.parameters()).device

    def pick_domain(self, references: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """references, each [B, 3, H, W] -> a row's likeliest domain [B], and its probability."""
        assert self.picker is not None
        votes = torch.stack([self.picker(pictures).softmax(1) for pictures in references])
        probabilities, domains = votes.mean(0).max(1)
        return domains, probabilities

    def style_like(self, references: Sequence[Tensor], position: float | None = None) -> Tensor:
        """references, each [B, 3, H, W] -> styles [B, S], each the mean over a row's references."""
        if position is None and self.translator.needs_domain:
            domains = self.pick_domain(references)[0].tolist()
            rows = zip(*(pictures.split(1) for pictures in references), strict=True)
            return torch.cat(list(map(self.style_like, rows, domains)))
        styles = [self.translator.style_from_reference(position, r) for r in references]
        return torch.stack(styles).mean(0)

    def style_of_domain(self, references: Sequence[Tensor], domain: int) -> Tensor:
        """For scores: the references' true domain is given only where the method's paper does."""
        told = self.translator.needs_domain and self.translator.copies_references
        return self.style_like(references, domain if told and domain < self.task.domains else None)

    def save(self, folder: Path) -> None:
        about = {
            "format": FORMAT,
            "method": self.method,
            "model": asdict(self.settings),
            "width": self.task.width,
            "height": self.task.height,
            "dial": asdict(self.dial),
            "framing": self.framing,
            "origin": self.origin,
        }
        with replacing(folder) as scratch:
            write_json(scratch / ABOUT, about)
            save_tensors(self.translator.state_dict(), scratch / TRANSLATOR)
            if self.picker is not None:
                save_tensors(self.picker.state_dict(), scratch / PICKER)

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> "Model":
        method, settings, task, dial, origin, framing = described(folder)
        with Uninitialised():
            translator = settings.build(task).translator
        networks: dict[str, nn.Module] = {TRANSLATOR: translator}
        picker = None
        if translator.needs_domain:
            picker = networks[PICKER] = Classifier(task.domains)
        for name, network in networks.items():
            load_weights(network, folder / name)
            frozen(network, device)
        return cls(method, settings, task, dial, origin, translator, picker, framing)
