"""The model folder: weights as safetensors, and a JSON that describes them in full."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from models.classifier import Classifier
from models.method import Translator
from models.settings import MethodSettings, Task
from pipeline.config import method_settings
from pipeline.datasets.domains import Dial
from pipeline.errors import UserError
from pipeline.files import read_versioned, replacing, write_json
from pipeline.training.checkpoints import load_weights, save_tensors

FORMAT = 1
ABOUT, TRANSLATOR, PICKER = "model.json", "translator.safetensors", "picker.safetensors"


@dataclass(frozen=True)
class Model:
    method: str
    settings: MethodSettings
    task: Task
    dial: Dial
    origin: dict[str, Any]  # the training's settings and versions; nothing is built from them
    translator: Translator
    picker: Classifier  # names a reference's domain when the user does not

    def save(self, folder: Path) -> None:
        about = {
            "format": FORMAT,
            "method": self.method,
            "model": asdict(self.settings),
            "width": self.task.width,
            "height": self.task.height,
            "dial": asdict(self.dial),
            "origin": self.origin,
        }
        with replacing(folder) as scratch:
            write_json(scratch / ABOUT, about)
            save_tensors(self.translator.state_dict(), scratch / TRANSLATOR)
            save_tensors(self.picker.state_dict(), scratch / PICKER)

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> "Model":
        remedy = "A model is a folder such as runs/<experiment>/model."
        about = read_versioned(folder / ABOUT, FORMAT, remedy)
        try:
            method, dial, origin = about["method"], Dial.from_json(about["dial"]), about["origin"]
            settings = method_settings(method, about["model"], str(folder / ABOUT))
            task = Task(about["width"], about["height"], len(dial.names))
        except KeyError as key:
            raise UserError(f"{folder / ABOUT} is damaged: it lacks {key}. {remedy}") from None
        translator, picker = settings.build(task).translator, Classifier(task.domains)
        for network, name in ((translator, TRANSLATOR), (picker, PICKER)):
            load_weights(network, folder / name)
            network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
            network.requires_grad_(False).eval()
        return cls(method, settings, task, dial, origin, translator, picker)
