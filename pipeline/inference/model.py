"""The model folder: weights as safetensors, and a JSON that describes them in full."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from models.classifier import Classifier, Regressor
from models.layers import Uninitialised, frozen
from models.method import Translator
from models.settings import MethodSettings, Task
from pipeline.datasets.domains import Dial
from pipeline.errors import UserError
from pipeline.files import read_versioned, replacing, write_json
from pipeline.inference.calibration import Calibration
from pipeline.recipes import method_settings
from pipeline.training.checkpoints import digests_in, load_weights, require_whole, save_tensors

FORMAT = 2
ABOUT, TRANSLATOR, PICKER = "model.json", "translator.safetensors", "picker.safetensors"
READER = "reader.safetensors"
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
    reader_ranges: int  # of labels, which the dial's reader learnt; 0 if there is none
    bits: int | None
    digests: dict[str, str] | None  # of its files of weights


def described(folder: Path) -> Description:
    about = read_versioned(folder / ABOUT, FORMAT, REMEDY)
    try:
        method, dial, origin = about["method"], Dial.from_json(about["dial"]), about["origin"]
        settings = method_settings(method, about["model"], str(folder / ABOUT))
        task = Task(about["width"], about["height"], len(dial.names), about.get("grey", False))
        framing, ranges = about.get("framing"), about.get("reader_ranges", 0)
        return Description(
            method,
            settings,
            task,
            dial,
            origin,
            framing,
            ranges,
            about.get("bits"),
            about.get("files"),
        )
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
    calibration: Calibration | None = None
    bits: int | None = None  # that its dataset's 16-bit files used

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

    def aimed(self, content: Tensor, styles: Tensor, aims: Tensor) -> Tensor:
        """styles [B, S], calibrated to the positions aims [B]. NaN leaves a style as it is."""
        if not self.calibration:
            return styles
        return self.calibration(self.translator, content, styles, aims)

    def draw(self, content: Tensor, styles: Tensor, aims: Tensor) -> Tensor:
        return self.translator.decode(content, self.aimed(content, styles, aims))

    def save(self, folder: Path) -> None:
        reader = self.calibration.reader.state_dict() if self.calibration else {}
        about = {
            "format": FORMAT,
            "method": self.method,
            "model": asdict(self.settings),
            "width": self.task.width,
            "height": self.task.height,
            "grey": self.task.grey,
            "bits": self.bits,
            "dial": asdict(self.dial),
            "framing": self.framing,
            "reader_ranges": len(reader.get("values", ())),
            "origin": self.origin,
        }
        with replacing(folder) as scratch:
            save_tensors(self.translator.state_dict(), scratch / TRANSLATOR)
            if self.picker is not None:
                save_tensors(self.picker.state_dict(), scratch / PICKER)
            if reader:
                save_tensors(reader, scratch / READER)
            write_json(scratch / ABOUT, about | {"files": digests_in(scratch)})

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> "Model":
        method, settings, task, dial, origin, framing, ranges, bits, digests = described(folder)
        with Uninitialised():
            translator = settings.build_translator(task)
        networks: dict[str, nn.Module] = {TRANSLATOR: translator}
        picker = reader = None
        if translator.needs_domain:
            picker = networks[PICKER] = Classifier(task.domains)
        if ranges:
            reader = networks[READER] = Regressor(torch.zeros(ranges))
        for name, network in networks.items():
            require_whole(folder / name, digests)
            load_weights(network, folder / name)
            frozen(network, device)
        calibration = Calibration(reader, dial.marks) if reader else None
        return cls(
            method, settings, task, dial, origin, translator, picker, framing, calibration, bits
        )
