"""Runs inside the sandbox, once for each rank: trains every variant as one of two workers."""

import sys
from pathlib import Path

import torch
import torch.distributed as dist

from pipeline.errors import UserError
from pipeline.shards.manifest import Manifest
from pipeline.shards.reader import Split
from pipeline.training import checkpoints
from pipeline.training.loop import ALONE, Trainer
from pipeline.training.settings import Execution, LoopSettings
from pipeline.training.team import Team
from tests import tiny


def trainer_of(name, precision, team=ALONE, micro_batches=1):
    settings = LoopSettings(steps=10, batch_size=4, ema_warmup=True, precision=precision)

    def build():
        method = tiny.VARIANTS[name].build(tiny.TASK)
        if getattr(method.settings, "pretrained", False):  # or all targets would have one style
            method.translator.centroids.normal_()
        return method

    return Trainer(build, settings, torch.device("cpu"), team, Execution(micro_batches))


def save(trainer, folder):
    checkpoints.write(checkpoints.snapshot(trainer), trainer.step, folder)


def main(rank, shards, out):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", (out / "meet").as_uri(), world_size=2, rank=rank)
    team = Team(rank, 2)
    for name in tiny.VARIANTS:
        split = Split(shards, Manifest.load(shards), "train")
        trainer = trainer_of(name, "float64", team)
        trainer.run(split)
        (folder := out / name / str(rank)).mkdir(parents=True)
        save(trainer, folder)

        resumed = trainer_of(name, "float64", team)
        if rank == 0:  # as if it had restored what one worker trained
            resumed.team = ALONE
            resumed.run(split, until=3)
            resumed.team = team
        checkpoints.follow_first(resumed)
        resumed.run(split)
        (folder := out / name / f"resumed-{rank}").mkdir()
        save(resumed, folder)

    try:
        team.together(lambda: Manifest.load(shards).verify(out if rank else shards))
    except UserError as error:
        (out / f"error-{rank}").write_text(str(error))
    dist.destroy_process_group()


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]))
