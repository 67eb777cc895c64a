"""Checkpoints and resuming, on a disk and in an object store, with the real worker."""

import gc
import json
import pickle
import weakref
from dataclasses import asdict, replace
from functools import partial

import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.storage.artifact import Artifact
from styledial.pipeline.storage.lock import Lease
from styledial.pipeline.storage.path import StorageError, StoragePath
from styledial.pipeline.training import checkpoints
from styledial.pipeline.training.checkpoints import ABOUT, FILES, METHOD
from styledial.pipeline.training.history import History, Validation
from styledial.pipeline.training.job import Job, Stopped, run_worker
from styledial.pipeline.training.loop import SINGLE_PROCESS, Trainer
from styledial.pipeline.training.resume import ResumePolicy
from styledial.pipeline.training.saver import CheckpointSaver
from styledial.pipeline.training.settings import LoggingSettings, LoopSettings
from styledial.pipeline.training.store import CheckpointStore
from tests import tiny
from tests.pipeline.known import CPU


def job_of(heads, model=tiny.DOSGAN, steps=6, **changes):
    build, train = partial(model.build, tiny.TASK), LoopSettings(steps=steps, batch_size=2)
    logging = LoggingSettings(losses_every=1, checkpoint_seconds=999)
    job = Job(Artifact.of(heads.folder), build, lambda *_: lambda _: ({}, None), train, logging)
    return replace(job, **changes)


def train(job, store, *pauses):
    """Returns the notices."""
    events = []
    for step in pauses or [None]:
        run_worker(replace(job, pause_at=step), CPU, SINGLE_PROCESS, store, events.append)
    return "\n".join(event.notice for event in events if event.notice)


def weights(store):
    return (store.at(store.latest_step()) / METHOD).read()


@pytest.fixture(scope="module")
def whole(heads, tmp_path_factory):
    """Checkpoints at steps 4 and 6."""
    store = CheckpointStore(StoragePath(str(tmp_path_factory.mktemp("whole"))))
    train(job_of(heads), store, 2, 4, 6)
    assert store.steps() == [6, 4]
    return store


@pytest.fixture
def store(place, whole):
    copy = CheckpointStore(place / "name" / "fingerprint")
    copy.copy_from(whole)
    return copy


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(st.sampled_from([ABOUT, *FILES]), st.sampled_from(["flip", "cut", "remove"]), st.data())
def test_any_damage_to_the_newest_checkpoint_leads_to_the_one_before(store, whole, name, how, data):
    store.copy_from(whole)
    file = store.at(6) / name
    stored = bytearray(file.read())
    start = stored.index(b'"step"') if name == ABOUT else 0  # another format is no damage
    at = data.draw(st.integers(start, len(stored) - 2))
    stored[at] ^= 0x41
    file.remove() if how == "remove" else file.write(bytes(stored[: at if how == "cut" else None]))
    opened = []
    (notice,) = store.resume(lambda folder: opened.append((folder / METHOD).read_bytes()))
    assert opened == [(whole.at(4) / METHOD).read()]
    assert "checkpoint_000000006 is damaged" in notice
    assert store.steps() == [4]


def test_training_on_from_the_one_before_gives_the_same_weights(heads, store, whole):
    (store.at(6) / METHOD).write(b"")
    assert "Using the one before.\nResuming at step 4." in train(job_of(heads), store)
    assert weights(store) == weights(whole)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [(METHOD, b"", "No checkpoint is left"), (ABOUT, b'{"format": 2}', "Upgrade styledial")],
)
def test_checkpoints_that_cannot_be_used_are_not_thrown_away(name, data, message, heads, store):
    for step in (4, 6):
        (store.at(step) / name).write(data)
    with pytest.raises(UserError, match=message):
        train(job_of(heads), store)
    assert store.steps() == [6, 4]


def test_a_pickle_in_a_checkpoint_is_not_run(heads, tmp_path):
    class Touches:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    (tmp_path / METHOD).write_bytes(pickle.dumps(Touches()))
    (tmp_path / ABOUT).write_text(json.dumps({"format": 1, "step": 1}))
    job = job_of(heads)
    with pytest.raises(UserError, match="missing or damaged"):
        checkpoints.restore(Trainer(job.build, job.train, CPU), tmp_path)
    assert not (tmp_path / "ran").exists()


def test_a_stop_request_saves_that_very_step(heads, place, whole):
    store = CheckpointStore(place)
    with pytest.raises(Stopped):
        run_worker(job_of(heads), CPU, SINGLE_PROCESS, store, lambda event: event.step == 3)
    assert store.steps() == [3]
    events = []
    run_worker(job_of(heads), CPU, SINGLE_PROCESS, store, events.append)
    assert weights(store) == weights(whole)
    assert list(events[0].curves) == [1, 2, 3]  # in case the driver missed any


def test_a_finished_training_is_freed_without_the_garbage_collector(heads, tmp_path):
    methods = []

    def build():
        methods.append(weakref.ref(method := tiny.DOSGAN.build(tiny.TASK)))
        return method

    job, store = job_of(heads, build=build), CheckpointStore(StoragePath(str(tmp_path)))
    train(job, store, 1)  # torch's lazy imports leave cycles that hold the first caller's frames
    gc.disable()
    try:
        train(job, store, 2)
        assert methods[-1]() is None
    finally:
        gc.enable()


def test_a_diverged_run_keeps_its_last_good_checkpoint(heads, place):
    def build():
        method = tiny.DOSGAN.build(tiny.TASK)
        method.lr_factor = lambda step, steps: 1 if step < 4 else float("nan")
        return method

    logging = LoggingSettings(losses_every=50, checkpoint_seconds=0)
    job, store = job_of(heads, steps=40, build=build, logging=logging), CheckpointStore(place)
    with pytest.raises(UserError, match=r"d/real became nan at step 6\."):
        train(job, store, 3, 40)
    assert store.latest_step() in (3, 4)
    with pytest.raises(UserError, match="the weights are not finite after step 5"):
        train(job, store, 5)
    assert store.latest_step() in (3, 4)


def test_a_short_outage_of_the_storage_is_tolerated_and_a_long_one_is_not(heads):
    class Failing:
        outcomes = iter([False, False, True, False, False, False])

        def store(self, files, step):
            if not next(self.outcomes):
                raise StorageError("It is away.")

    job, said = job_of(heads), []
    saver = CheckpointSaver(Failing(), Trainer(job.build, job.train, CPU), 0, said.append)
    with pytest.raises(StorageError):
        while True:
            saver.save_if_due()
    assert said == ["A checkpoint was not saved; the training goes on. It is away."] * 4


def test_a_worker_with_other_code_or_other_shards_refuses(heads, place):
    with pytest.raises(UserError, match="other training code"):
        train(job_of(heads, code="another"), CheckpointStore(place))
    other = Artifact(heads.folder, {"manifest.json": "0" * 64})
    with pytest.raises(UserError, match=r"manifest\.json was removed, truncated or altered"):
        train(job_of(heads, shards=other), CheckpointStore(place))


def test_too_little_gpu_memory_names_the_remedy(heads, place):
    def build():
        raise torch.OutOfMemoryError

    with pytest.raises(UserError, match=r"Raise resources\.micro_batches"):
        train(job_of(heads, build=build), CheckpointStore(place))


def begin(place, heads, model=tiny.DOSGAN, steps=6, any_code=False, **digests):
    job = job_of(heads, model, steps)
    inputs = {"model": asdict(model), "train": asdict(job.train), "data": "a", "code": "a"}
    policy = ResumePolicy(place, inputs | digests)
    return policy, job, "\n".join(policy.begin(job.build, may_extend=True, any_code=any_code))


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"model": replace(tiny.DOSGAN, lambda_f=2.0)}, "model.lambda_f was 5.0, and is 2.0."),
        ({"data": "b"}, "the dataset's shards changed."),
        ({"alpha": "b"}, "α changed."),
        ({"code": "b"}, "--any-code"),
        ({"data": "b", "code": "b", "any_code": True}, "the dataset's shards changed."),
        ({"steps": 5}, "train.steps was 6, and is 5."),
        ({"steps": 12}, "the rate would have fallen later"),
    ],
)
def test_other_inputs_never_resume_and_the_reason_is_given(changes, reason, heads, place, whole):
    first = begin(place, heads, alpha="a")[0]
    first.store.copy_from(whole)
    second, _, said = begin(place, heads, **{"alpha": "a"} | changes)
    assert said.startswith("Not resuming the earlier run at step 6: ")
    assert reason in said
    assert (first.store.latest_step(), second.store.latest_step()) == (6, 0)


@pytest.mark.parametrize(("model", "stop"), [(tiny.LSCGAN, 6), (tiny.DOSGAN, 4)])
def test_more_steps_continue_the_run_while_the_lr_has_not_fallen(model, stop, heads, place):
    short, job, _ = begin(place / "a", heads, model)
    train(job, short.store, stop)
    longer, job, said = begin(place / "a", heads, model, 9)
    assert said == "Continuing the earlier run of 6 steps."
    assert train(job, longer.store) == f"Resuming at step {stop}."
    train(job, unbroken := CheckpointStore(place / "b"))
    assert weights(longer.store) == weights(unbroken)


def test_other_code_resumes_only_when_asked_to(heads, place, whole):
    begin(place, heads)[0].store.copy_from(whole)
    assert begin(place, heads, code="b", newer_setting=1, any_code=True)[0].store.latest_step() == 6


def test_only_the_longest_runs_are_kept_and_a_short_run_spares_a_long_one(heads, place, whole):
    stores = {6: begin(place, heads)[0].store}
    stores[6].copy_from(whole)
    for step in (5, 1, 4, 2, 3):
        policy, job, _ = begin(place, heads, data=f"{step}")
        train(job, policy.store, step)
        stores[step] = policy.store
    for steps, kept in ((5, [6, 5, 4]), (6, [5, 4])):
        begin(place, heads, steps=steps, data="last")[0].finish()
        assert [step for step, store in stores.items() if store.latest_step()] == kept
        assert len(place.children()) == len(kept) + 1


def test_a_worker_whose_driver_has_lost_its_lease_touches_no_checkpoint(heads, store):
    (lock := store.place.parent / "lock").write(b"a successor's")
    with pytest.raises(UserError, match="took over"):
        train(job_of(heads, steps=8), replace(store, lease=Lease(lock, "ours")))
    assert store.steps() == [6, 4]


def test_scores_of_another_release_are_not_ranked_with_todays():
    history, network = History({5: {"accuracy_by_label": 0.9}}, 5), torch.nn.Linear(1, 1)
    history.add(10, {"new": 0.1}, network, Validation((), None, lambda scores: scores["new"]))
    assert history.best_step == 10
