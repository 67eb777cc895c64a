"""What the commands that use a finished model share: their options, and loading it."""

from argparse import Action, ArgumentError, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import styledial
from styledial.pipeline.core.progress import say

if TYPE_CHECKING:
    from styledial.pipeline.inference.predictor import Predictor


def load_predictor(
    model: str, trust_code: bool, *, whole: bool, detail: bool = True, face: int | None = None
) -> "Predictor":
    from styledial.pipeline.core.allocator import keep_freed_memory  # imports torch

    keep_freed_memory()
    loaded = styledial.load(model, trust_code=trust_code)
    return replace(loaded, whole=whole, detail=detail, face=face, notify=say)


def natural(text: str) -> int:
    if (number := int(text)) < 0:
        raise ArgumentTypeError("must not be negative")
    return number


def within(kind: Callable[[str], float], low: float, high: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low <= (value := kind(text)) <= high:
            raise ArgumentTypeError(f"must be from {low} to {high}")
        return value

    return number


class Once(Action):
    """For an option whose first value argparse would drop in silence."""

    def __call__(self, parser: ArgumentParser, options: Namespace, value: Any, *_: Any) -> None:
        if getattr(options, self.dest) is not None:
            raise ArgumentError(self, "may be given only once")
        setattr(options, self.dest, value)


def add_force(command: ArgumentParser) -> None:
    about = "replace files that styledial did not write"
    command.add_argument("--force", action="store_true", help=about)


def add_model_commands(command: Callable[[str, str], ArgumentParser]) -> None:
    translate = command("translate", "translate photos and films with a trained model")
    animate = command("animate", "make a GIF, an MP4 or a strip of one photo along the dial")
    sheet = command("sheet", "draw photos against references or targets, in one picture")
    export = command("export", "write a model as ONNX and for torch.export, with a model card")
    demo = command("demo", "serve a page on 127.0.0.1 to try a model")
    for each in (translate, animate, sheet, export, demo):
        about = "runs/<experiment>/model, or runs:/<id>/model or models:/<name>/<version>"
        each.add_argument("model", metavar="MODEL", help=about)
        about = "allow a model that has networks of a project's own to run its code"
        each.add_argument("--trust-code", action="store_true", help=about)
    for each in (translate, sheet):
        each.add_argument("inputs", type=Path, nargs="+", metavar="INPUT", help="files or folders")
    animate.add_argument("photo", type=Path, metavar="PHOTO")
    outs = {translate: "DIR", animate: "FILE.gif|mp4|png", sheet: "FILE.png", export: "DIR"}
    for each, name in outs.items():
        each.add_argument("--out", type=Path, required=True, metavar=name)
        add_force(each)

    add = translate.add_argument
    about = "a domain, or a number in the label's unit; repeat it for a result of each"
    add("--to", action="append", default=[], metavar="TARGET", help=about)
    about = "in place of --to: so far from each face's own value, such as +20; repeat it likewise"
    add("--by", type=float, action="append", default=[], metavar="AMOUNT", help=about)
    about = "take this photo's style, or a folder's mean"
    add("--like", type=Path, action=Once, metavar="PHOTO", help=about)
    about = "a second reference, to blend with --like"
    add("--towards", type=Path, action=Once, metavar="PHOTO", help=about)
    about = "from 0 (--like) to 1 (--towards); default: 0.5"
    add("--mix", type=within(float, 0, 1), metavar="SHARE", help=about)
    about = "so many results of each photo, from the seed and those after it"
    add("--count", type=within(int, 1, 1000), default=1, metavar="N", help=about)

    for each, what in ((animate, "stop"), (sheet, "column")):
        about = f"a {what} at this domain or number; repeat it; default: all domains"
        each.add_argument("--to", action="append", default=[], metavar="TARGET", help=about)
        about = f"a {what} in this photo's style; repeat it"
        each.add_argument(
            "--like", type=Path, action="append", default=[], metavar="PHOTO", help=about
        )
    animate.add_argument("--frames", type=within(int, 2, 1000), metavar="N")
    about = "the most pixels on a frame's longer side"
    animate.add_argument("--size", type=within(int, 16, 4096), metavar="N", help=about)
    demo.add_argument("--port", type=natural, default=7860, metavar="N")

    for each in (translate, animate, sheet):
        each.add_argument("--seed", type=natural, default=0, metavar="N", help="picks the style")
    for each in (translate, animate, sheet, demo):
        each.add_argument("--whole", action="store_true", help="do not look for a face")
    for each in (translate, animate):
        about = "only the Nth face from the left; default: all"
        each.add_argument("--face", type=within(int, 1, 1000), metavar="N", help=about)
        about = "give only the face or the centre, at the model's size"
        each.add_argument("--crop", action="store_true", help=about)
        about = "drop the photo's detail that is finer than the model's pixels"
        each.add_argument("--no-detail", dest="detail", action="store_false", help=about)
