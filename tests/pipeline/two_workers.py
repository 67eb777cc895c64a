"""Runs inside the sandbox, once for each rank: trains every variant as one of two workers."""

import sys
from pathlib import Path

import torch
import torch.distributed as dist

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.data.shards.manifest import Manifest
from styledial.pipeline.data.shards.reader import Split
from styledial.pipeline.training import checkpoints, gradients
from styledial.pipeline.training.distributed import DistributedContext
from styledial.pipeline.training.loop import SINGLE_PROCESS, Trainer
from styledial.pipeline.training.settings import Execution, LoopSettings
from tests import tiny


def trainer_of(name, precision, distributed=SINGLE_PROCESS, micro_batches=1):
    settings = LoopSettings(steps=10, batch_size=4, ema_warmup=True, precision=precision)

    def build():
        method = tiny.VARIANTS[name].build(tiny.TASK)
        if getattr(method.settings, "pretrained", False):  # or all targets would have one style
            method.translator.centroids.normal_()
        return method

    return Trainer(build, settings, torch.device("cpu"), distributed, Execution(micro_batches))


def save(trainer, folder):
    checkpoints.write(checkpoints.snapshot(trainer), trainer.step, folder)


def main(rank, shards, out):
    torch.set_num_threads(1)
    gradients.BUCKET_BYTES = 10_000  # so that tiny networks send buckets during the backward pass
    dist.init_process_group("gloo", (out / "meet").as_uri(), world_size=2, rank=rank)
    distributed = DistributedContext(rank, 2)
    for name in tiny.VARIANTS:
        split = Split(shards, Manifest.load(shards), "train")
        trainer = trainer_of(name, "float64", distributed)
        trainer.run(split)
        (folder := out / name / str(rank)).mkdir(parents=True)
        save(trainer, folder)

        resumed = trainer_of(name, "float64", distributed)
        if rank == 0:  # as if it had restored what one worker trained
            resumed.distributed = SINGLE_PROCESS
            resumed.run(split, until=3)
            resumed.distributed = distributed
        checkpoints.broadcast(resumed)
        resumed.run(split)
        (folder := out / name / f"resumed-{rank}").mkdir()
        save(resumed, folder)

    try:
        distributed.run_on_all(lambda: Manifest.load(shards).verify(out if rank else shards))
    except UserError as error:
        (out / f"error-{rank}").write_text(str(error))
    dist.destroy_process_group()


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]))
