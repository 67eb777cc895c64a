"""The `styledial` command. A command's module is imported only once it is chosen."""

import argparse
import atexit
import gc
import os
import sys
import traceback
from contextlib import suppress
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import NoReturn

from styledial.models.catalog import METHODS
from styledial.pipeline.core import interrupts
from styledial.pipeline.core.errors import UserError, describe
from styledial.pipeline.core.progress import say
from styledial.pipeline.core.weights import DINOV2, FID_NETWORKS, LPIPS_NETWORKS, PRESETS_NETWORKS
from styledial.pipeline.data.layouts import LAYOUTS
from styledial.stages.cli.dvc_hint import checkout_hint
from styledial.stages.cli.model_options import add_force, add_model_commands, natural, within
from styledial.stages.cli.scaffold.presets import PRESETS

STAGES = ("watch", "shard", "pretrain", "train", "evaluate", "sweep", "report")


def add_set(command: argparse.ArgumentParser, about: str) -> None:
    command.add_argument(
        "--set", dest="changes", action="append", default=[], metavar="KEY=VALUE", help=about
    )


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        "styledial",
        description="Train, compare and use image-to-image models with a dial or many domains.",
    )
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, about: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=about, description=about)

    check = command("check", "show what a dataset holds, and what is wrong with it")
    check.add_argument("path", type=Path, metavar="PATH", help="a folder, or a table")
    check.add_argument("--layout", choices=LAYOUTS, help="default: folders, or table for a file")
    check.add_argument("--preset", choices=PRESETS, default="gpu", help="of the size and splits")
    add_set(check, "as for init, such as dataset.quantiles=5")
    check.add_argument("--sheet", type=Path, metavar="FILE", help="default: styledial-check.png")
    check.add_argument("--json", dest="as_json", action="store_true")
    add_force(check)

    init = command("init", "make a project, ready for `dvc repro`")
    init.add_argument("folder", type=Path, metavar="DIR", help="a new or empty folder")
    init.add_argument("--data", type=Path, metavar="PATH", help="default: the built-in heads")
    init.add_argument("--layout", choices=LAYOUTS, help="default: folders")
    init.add_argument(
        "--method",
        dest="methods",
        choices=METHODS,
        action="append",
        help="default: lscgan; repeat it to compare methods",
    )
    init.add_argument(
        "--alpha-data", type=Path, metavar="PATH", help="pretrain DosGAN's α on this other dataset"
    )
    init.add_argument("--alpha-layout", choices=LAYOUTS, help="of --alpha-data; default: folders")
    init.add_argument("--preset", choices=PRESETS, help="default: gpu if there is one, else cpu")
    about = "how cpu and gpu train; default: ours, but the papers' for viewing angles"
    init.add_argument("--recipe", choices=("ours", "papers"), help=about)
    init.add_argument("--steps", type=int, metavar="N", help="training iterations")
    about = "train on so many GPUs, with a batch and steps to suit them"
    init.add_argument("--gpus", type=within(int, 1, 1024), metavar="N", help=about)
    about = "begin with this finished model's weights, at its size and with its networks"
    init.add_argument("--start-from", metavar="MODEL", help=about)
    init.add_argument(
        "--sweep",
        dest="sweeps",
        action="append",
        default=[],
        metavar="NAME",
        help="also plan a ready sweep: <method>-ablations, -lambdas or -recipes",
    )
    add_set(init, "any setting, such as dataset.size=48, model.lambda_cdc=2 or resources.workers=2")

    for name, about, subject in (
        ("shard", "write a dataset as WebDataset tars", "a dataset"),
        ("pretrain", "train DosGAN's domain classifier α", "an α"),
        ("train", "train a model, or resume its training", "an experiment"),
        ("evaluate", "score a model and draw its sheets", "an experiment"),
        ("sweep", "run an ablation or a search on Ray Tune, or resume it", "a sweep"),
        ("report", "write reports/index.html and its tables", "an experiment or a sweep"),
    ):
        about_name = f"{subject} of params.yaml's plan; default: all"
        stage = command(name, about)
        stage.add_argument("name", nargs="?", metavar="NAME", help=about_name)
        if name in ("pretrain", "train", "sweep"):
            about = "resume from a checkpoint even if other training code wrote it"
            stage.add_argument("--any-code", action="store_true", help=about)

    command("watch", "check params.yaml, and note the inputs that DVC cannot see")
    push = command("push", "copy the stages' outputs to resources.storage")
    pull = command("pull", "get the stages' outputs from resources.storage")
    for copying in (push, pull):
        about = "a name of params.yaml's plan, or `reports`; default: all"
        copying.add_argument("name", nargs="?", metavar="NAME", help=about)
    pull.add_argument("--force", action="store_true", help="replace files that were never pushed")
    resend = command("resend", "send MLflow the runs that it missed")
    about = "send all of the project's runs, as to a new or an emptied store"
    resend.add_argument("--all", dest="every_run", action="store_true", help=about)

    add_model_commands(command)

    score = command("score", "score any program's pictures against real ones")
    score.add_argument("real", type=Path, metavar="REAL_DIR")
    score.add_argument("fake", type=Path, metavar="FAKE_DIR")
    for option, networks, about in (
        ("--fid", (*FID_NETWORKS, DINOV2), "the network of FID and KID"),
        ("--lpips", LPIPS_NETWORKS, "the network of LPIPS, for pairs"),
    ):
        about += f"; default: {networks[0]}"
        score.add_argument(option, choices=[*networks, "none"], default=networks[0], help=about)
    score.add_argument("--size", type=natural, metavar="N", help="default: that of the first fake")
    score.add_argument("--json", dest="as_json", action="store_true")

    weights = command("weights", "download the pretrained networks now")
    about = f"default: {', '.join(PRESETS_NETWORKS)}"
    weights.add_argument("names", nargs="*", metavar="NETWORK", help=about)
    weights.add_argument(
        "--file",
        dest="files",
        type=Path,
        action="append",
        default=[],
        metavar="PATH",
        help="take weights from this file instead",
    )

    ui = command("ui", "serve MLflow's UI for this project on 127.0.0.1")
    ui.add_argument("--port", type=natural, default=5000, metavar="N")
    return top


def main(arguments: list[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    for at, (word, following) in reversed(list(enumerate(pairwise(words)))):
        if word == "--to" and not following.startswith("--"):
            words[at : at + 2] = [f"--to={following}"]  # or argparse takes -50..-20 for an option
    options = vars(parser().parse_args(words))
    # The libraries make millions of lasting objects, which the collector would keep going over.
    gc.set_threshold(50_000)
    try:
        with interrupts.handled():
            command = options.pop("command")
            package = "styledial.stages" if command in STAGES else "styledial.stages.cli"
            import_module(f"{package}.{command}").run(**options)
    except KeyboardInterrupt:
        say(f"styledial: interrupted.{checkout_hint()}")
        return 130
    except Exception as error:
        say(_explained(error) + checkout_hint())
        return 1
    return 0


def entry_point() -> NoReturn:
    """`main` as a process. It skips Python's freeing of every object, which takes seconds."""
    finished: list[int] = []

    @atexit.register  # the first to be registered, so that all other handlers run before it
    def leave() -> None:
        for status in finished:
            for stream in (sys.stdout, sys.stderr):
                with suppress(OSError):  # a closed pipe
                    stream.flush()
            os._exit(status)

    finished.append(main())
    sys.exit(finished[0])


def _explained(error: Exception) -> str:
    if isinstance(error, UserError):
        return f"styledial: {error}"
    if isinstance(error, OSError) and error.errno is not None:
        return f"styledial: {describe(error)}"
    return traceback.format_exc()  # printed by us, so that no credentials are
