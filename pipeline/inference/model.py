"""The model folder: weights as safetensors, and a JSON that describes them in full."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from styledial.models.aligner import Aligner
from styledial.models.classifier import Classifier, Regressor
from styledial.models.layers import Uninitialised, for_inference
from styledial.models.method import Translator
from styledial.models.settings import MethodSettings, Task
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.files import atomic_folder, read_versioned, write_json
from styledial.pipeline.core.plugins import Plugin, built_in_equivalent, method_settings, plugin_of
from styledial.pipeline.core.tensors import digests_in, load_weights, require_intact, save_tensors
from styledial.pipeline.data.domains import Dial
from styledial.pipeline.inference.calibration import Calibration, positions_of

FORMAT = 2
ABOUT, TRANSLATOR, CODE = "model.json", "translator.safetensors", "method.py"
DOMAIN_CLASSIFIER, LABEL_REGRESSOR = "picker.safetensors", "reader.safetensors"
ALIGNER = "aligner.safetensors"
REMEDY = "A model is a folder such as runs/<experiment>/model."


def origin_of(folder: Path) -> dict[str, Any]:
    return dict(read_versioned(folder / ABOUT, FORMAT, REMEDY)["origin"])


def read_about(folder: Path, *, trust_code: bool = False) -> tuple[dict[str, Any], MethodSettings]:
    """A model's JSON, and its method's settings."""
    about = read_versioned(folder / ABOUT, FORMAT, REMEDY)
    for key in {"method", "model", "width", "height", "dial", "origin"} - about.keys():
        raise UserError(f"{folder / ABOUT} is damaged: it lacks '{key}'. {REMEDY}")
    plugins = {}
    if reference := about.get("plugin"):
        plugin = Plugin(**reference, source=(folder / CODE).read_text(encoding="utf-8"))
        if not (trust_code or plugin.is_loaded):  # loaded if params.yaml names the same code
            raise UserError(
                f"This model's networks are defined by its own code, {folder / CODE}. Read it, and "
                "then allow it with --trust-code, or with trust_code=True in Python."
            )
        plugins[about["method"]] = plugin
    return about, method_settings(about["method"], about["model"], str(folder / ABOUT), plugins)


def task_of(about: dict[str, Any]) -> Task:
    return Task(
        about["width"], about["height"], len(about["dial"]["names"]), about.get("grey", False)
    )


@dataclass(frozen=True)
class Model:
    method: str
    settings: MethodSettings
    task: Task
    dial: Dial
    origin: dict[str, Any]  # the training's settings and versions; nothing is built from them
    translator: Translator
    domain_classifier: Classifier | None  # for a translator that needs a reference's domain
    framing: dict[str, list[float]] | None = None  # of the training pictures, if they are faces
    calibration: Calibration | None = None
    bits: int | None = None  # that its dataset's 16-bit files used
    aligner: Aligner | None = None  # frames a face more exactly than `framing` can

    @property
    def device(self) -> torch.device:
        return next(self.translator.parameters()).device

    def pick_domain(self, references: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """references, each [B, 3, H, W] -> a row's likeliest domain [B], and its probability."""
        assert self.domain_classifier is not None
        votes = torch.stack(
            [self.domain_classifier(pictures).softmax(1) for pictures in references]
        )
        probabilities, domains = votes.mean(0).max(1)
        return domains, probabilities

    @torch.inference_mode()
    def read_position(self, image: Tensor) -> float:
        """Where image [1, 3, H, W] lies on the dial, by the best reader that the model has."""
        if self.calibration:
            return float(positions_of(self.calibration.regressor(image), self.calibration.marks))
        domains = torch.arange(self.task.domains, dtype=torch.float32, device=image.device)
        if self.domain_classifier:
            return float(self.domain_classifier(image).softmax(1) @ domains)
        centroids = self.translator.style_from_noise(domains, domains.new_zeros(len(domains), 0))
        return float((centroids - self.style_like([image])).square().sum(1).argmin())

    def style_like(self, references: Sequence[Tensor], position: float | None = None) -> Tensor:
        """references, each [B, 3, H, W] -> styles [B, S], each the mean over a row's references."""
        if position is None and self.translator.needs_domain:
            domains = self.pick_domain(references)[0].tolist()
            rows = zip(*(pictures.split(1) for pictures in references), strict=True)
            return torch.cat(list(map(self.style_like, rows, domains)))
        styles = [self.translator.style_from_reference(position, r) for r in references]
        return torch.stack(styles).mean(0)

    def style_of_domain(self, references: Sequence[Tensor], domain: int) -> Tensor:
        """For evaluation: uses the references' true domain only where the method's paper does."""
        told = self.translator.needs_domain and self.translator.copies_references
        return self.style_like(references, domain if told and domain < self.task.domains else None)

    def calibrated(self, content: Tensor, styles: Tensor, aims: Tensor) -> Tensor:
        """styles [B, S], calibrated to the positions aims [B]. NaN leaves a style as it is."""
        if not self.calibration:
            return styles
        return self.calibration(self.translator, content, styles, aims)

    def generate(self, content: Tensor, styles: Tensor, aims: Tensor) -> Tensor:
        return self.translator.decode(content, self.calibrated(content, styles, aims))

    def save(self, folder: Path) -> None:
        method, settings = built_in_equivalent(self.settings) or (self.method, self.settings)
        regressor = self.calibration.regressor.state_dict() if self.calibration else {}
        about = {
            "format": FORMAT,
            "method": method,
            "model": asdict(settings),
            "width": self.task.width,
            "height": self.task.height,
            "grey": self.task.grey,
            "bits": self.bits,
            "dial": asdict(self.dial),
            "framing": self.framing,
            "reader_ranges": len(regressor.get("values", ())),
            "origin": self.origin,
        }
        with atomic_folder(folder) as scratch:
            save_tensors(self.translator.state_dict(), scratch / TRANSLATOR)
            if self.domain_classifier is not None:
                save_tensors(self.domain_classifier.state_dict(), scratch / DOMAIN_CLASSIFIER)
            if regressor:
                save_tensors(regressor, scratch / LABEL_REGRESSOR)
            if self.aligner:
                save_tensors(self.aligner.state_dict(), scratch / ALIGNER)
            if plugin := plugin_of(settings):
                (scratch / CODE).write_text(plugin.source, encoding="utf-8")
                about["plugin"] = {"file": plugin.file, "class_name": plugin.class_name}
            write_json(scratch / ABOUT, about | {"files": digests_in(scratch)})

    @classmethod
    def load(cls, folder: Path, device: torch.device, *, trust_code: bool = False) -> "Model":
        about, settings = read_about(folder, trust_code=trust_code)
        task, dial = task_of(about), Dial.from_json(about["dial"])
        with Uninitialised():
            translator = settings.build_translator(task)
        networks: dict[str, nn.Module] = {TRANSLATOR: translator}
        domain_classifier = regressor = aligner = None
        if translator.needs_domain:
            domain_classifier = networks[DOMAIN_CLASSIFIER] = Classifier(task.domains)
        if ranges := about.get("reader_ranges"):
            regressor = networks[LABEL_REGRESSOR] = Regressor(torch.zeros(ranges))
        if ALIGNER in about.get("files", ()):
            aligner = networks[ALIGNER] = Aligner()
        for name, network in networks.items():
            require_intact(folder / name, about.get("files"))
            load_weights(network, folder / name)
            for_inference(network, device)
        calibration = Calibration(regressor, dial.marks) if regressor else None
        return cls(
            about["method"],
            settings,
            task,
            dial,
            about["origin"],
            translator,
            domain_classifier,
            about.get("framing"),
            calibration,
            about.get("bits"),
            aligner,
        )
