"""A training that lasts long enough to be harmed, and what must hold once it has finished."""

from contextlib import chdir

from styledial.stages.cli.main import main
from tests.stages.projects import assert_equals_one_worker, init, query

STEPS, EVERY = 120, 10
LONG = {
    "logging.checkpoint_seconds": 0.5,
    "logging.losses_every": EVERY,
    "resources.cpus_per_worker": 1,
    "validate.times": 0,
}


def sharded(folder, *options, steps=STEPS, **changes):
    project = init(folder, *options, steps=steps, **LONG | changes)
    with chdir(project):
        assert main(["shard"]) == 0
    return project


def checkpoints(project):
    return sorted(project.glob(".styledial/checkpoints/*/*/checkpoint_*/"))


def step_of(checkpoint):
    return int(checkpoint.name.removeprefix("checkpoint_"))


def statuses(store):
    return [status for (status,) in query(store, "select status from runs order by start_time")]


def assert_whole_curve(store, steps=STEPS):
    logged = query(store, "select step from metrics where key = 'g/adv' order by step")
    assert logged == [(step,) for step in range(EVERY, steps + 1, EVERY)]


def assert_as_if_unbroken(project):
    assert_equals_one_worker(project, "lscgan", 0)
    assert statuses(project) == ["FINISHED"]
    assert_whole_curve(project)
    assert len(checkpoints(project)) == 2
    assert not list(project.glob(".styledial/checkpoints/*/*/.*"))
