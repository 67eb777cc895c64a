"""Runs inside the sandbox, once for each rank: trains every variant as one of two workers."""

import sys
from pathlib import Path

import torch
import torch.distributed as dist

from pipeline.shards.manifest import Manifest
from pipeline.shards.reader import Split
from pipeline.training import checkpoints
from pipeline.training.loop import ALONE, Trainer
from pipeline.training.settings import LoopSettings
from pipeline.training.team import Team
from tests import tiny


def trainer_of(name, precision, team=ALONE):
    settings = LoopSettings(steps=10, batch_size=4, ema_warmup=True, precision=precision)

    def build():
        method = tiny.VARIANTS[name].build(tiny.TASK)
        if getattr(method.settings, "pretrained", False):  # or all targets would have one style
            method.translator.centroids.normal_()
        return method

    return Trainer(build, settings, torch.device("cpu"), team)


def main(rank, shards, out):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", (out / "meet").as_uri(), world_size=2, rank=rank)
    for name in tiny.VARIANTS:
        trainer = trainer_of(name, "float64", Team(rank, 2))
        trainer.run(Split(shards, Manifest.load(shards), "train"))
        (folder := out / name / str(rank)).mkdir(parents=True)
        checkpoints.save(trainer, folder)
    dist.destroy_process_group()


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]))
