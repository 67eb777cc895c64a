"""A model as graphs that need none of this code: one by label, and one by reference."""

import logging
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from styledial.models.layers import Grey
from styledial.models.settings import MAX_STEPS_BEYOND
from styledial.pipeline.core.files import atomic_file, file_digest
from styledial.pipeline.core.progress import progress
from styledial.pipeline.core.provenance import CARD, marked_text
from styledial.pipeline.inference.calibration import positions_of
from styledial.pipeline.inference.card import model_card
from styledial.pipeline.inference.model import Model

FILES = (*(f"by_{way}.{kind}" for way in ("label", "reference") for kind in ("pt2", "onnx")), CARD)


class _Graph(nn.Module):
    marks: Tensor

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.translator, self.domain_classifier = model.translator, model.domain_classifier
        self.calibration, self.generate = model.calibration, model.generate
        self.prepare = Grey() if model.task.grey else nn.Identity()
        self.register_buffer("marks", torch.tensor(model.dial.marks, dtype=torch.float32))

    def _position(self, target: Tensor) -> Tensor:
        """`Dial.position` for numbers [B]. A graph cannot refuse one, so it stops at the limits."""
        marks = self.marks
        if len(marks) == 1:
            return torch.zeros_like(target)
        return positions_of(target, marks).clamp(
            -MAX_STEPS_BEYOND, len(marks) - 1 + MAX_STEPS_BEYOND
        )

    def _apply_style(self, photo: Tensor, style: Tensor, aim: Tensor) -> Tensor:
        return self.generate(self.translator.encode(self.prepare(photo)), style, aim).clamp(-1, 1)


class ByLabel(_Graph):
    def forward(self, photo: Tensor, target: Tensor, noise: Tensor | None = None) -> Tensor:
        noise = target[:, None] if noise is None else noise  # only its length is read
        position = self._position(target)
        return self._apply_style(photo, self.translator.style_from_noise(position, noise), position)


class ByReference(_Graph):
    def forward(self, photo: Tensor, reference: Tensor, target: Tensor) -> Tensor:
        """A target that is NaN leaves the reference in its own domain."""
        open_, reference = target.isnan(), self.prepare(reference)
        position = self._position(torch.where(open_, 0.0, target))
        if self.domain_classifier is not None:
            position = torch.where(
                open_, self.domain_classifier(reference).argmax(1).float(), position
            )
        style = self.translator.style_from_reference(position, reference)
        if self.domain_classifier is None:
            own = self.translator.style_from_reference(None, reference)
            style = torch.where(open_[:, None], own, style)
        return self._apply_style(photo, style, torch.where(open_, target, position))


def export(model: Model, folder: Path, scores: str = "") -> list[Path]:
    """`model` must be on the CPU, and `scores` is for its card. Other files are left alone."""
    task, noise_dim = model.task, model.translator.noise_dim
    photo, reference = (torch.zeros(2, 3, task.height, task.width) for _ in range(2))
    noise = {"noise": torch.zeros(2, noise_dim)} if noise_dim else {}
    graphs = {
        "by_label": (ByLabel, {"photo": photo, "target": torch.zeros(2), **noise}),
        "by_reference": (
            ByReference,
            {"photo": photo, "reference": reference, "target": torch.zeros(2)},
        ),
    }
    written, batch = [], torch.export.Dim("batch", min=1)
    for library in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(library).setLevel(logging.ERROR)
    model.translator.precompute()  # or each graph would hold 40 copies of the editors' layers
    for name, (kind, inputs) in progress("export", len(graphs), "graphs", graphs.items()):
        graph = kind(model).eval().to(memory_format=torch.contiguous_format)
        examples, free = tuple(inputs.values()), [{0: batch}] * len(inputs)
        with warnings.catch_warnings(action="ignore"):  # of torch's own internals
            program = torch.export.export(graph, examples, dynamic_shapes=free)
            _forget_sources(program)
            with atomic_file(folder / f"{name}.pt2") as scratch, scratch.open("wb") as file:
                torch.export.save(program, file)
            converted = torch.onnx.export(
                program, dynamic_shapes=free, output_names=["result"], verbose=False
            )
        assert converted is not None
        converted.save(folder / f"{name}.onnx")  # above 2 GB, its weights get a file beside it
        written += [folder / f"{name}.pt2", folder / f"{name}.onnx"]
    card = model_card(model, {path.name: file_digest(path) for path in written}, scores)
    (folder / CARD).write_text(marked_text(card), encoding="utf-8", newline="\n")
    return [*written, folder / CARD]


def _forget_sources(program: torch.export.ExportedProgram) -> None:
    """Each operation notes the path of the code that made it, which may name the user."""
    for module in program.graph_module.modules():
        for node in module.graph.nodes:
            node.meta.pop("stack_trace", None)
