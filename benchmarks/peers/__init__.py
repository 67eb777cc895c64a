"""Drives the official programs, unchanged, from a checkout that the user supplies."""

import argparse
import runpy
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType
from unittest import mock

STARGAN2 = "stargan2", "main.py", "clovaai/stargan-v2"
DOSGAN = "dosgan", "main_dosgan.py", "linjx-ustc1106/DosGAN-PyTorch"
PEERS = {"stargan2": STARGAN2, "lscgan": STARGAN2, "dosgan": DOSGAN, "dosgan-c": DOSGAN}


def of(method: str, checkout: Path) -> ModuleType:
    """The module here that drives this method's peer."""
    if method not in PEERS:
        raise SystemExit(f"Only these methods have a peer: {', '.join(PEERS)}.")
    module, script, repository = PEERS[method]
    if not (checkout / script).is_file():
        raise SystemExit(f"{checkout} has no {script}. Give a checkout of {repository}.")
    return import_module(f"benchmarks.peers.{module}")


def settings_of(script: Path, **changes: object) -> argparse.Namespace:
    """What the program's own parser makes of these options, so that the rest are its defaults."""

    class Parsed(Exception):
        pass

    def stop(parser: argparse.ArgumentParser) -> None:
        raise Parsed(parser.parse_known_args([f"--{k}={v}" for k, v in changes.items()])[0])

    sys.path.insert(0, str(script.parent))
    sys.dont_write_bytecode = True
    try:
        with mock.patch.object(argparse.ArgumentParser, "parse_args", stop):
            runpy.run_path(str(script), run_name="__main__")
    except Parsed as parsed:
        return parsed.args[0]
    raise SystemExit(f"{script} parsed no options.")
