"""The states of one experiment, each under a fingerprint of its inputs: which to use, and keep."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from styledial.models.method import Method
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.files import fingerprint, flatten, parse_versioned
from styledial.pipeline.core.versions import RELEASED
from styledial.pipeline.storage.lock import Lease
from styledial.pipeline.storage.path import StoragePath
from styledial.pipeline.training.store import CheckpointStore

FORMAT = 1
INPUTS, STEPS, CODE = "inputs.json", "train.steps", "code"
OTHERS_KEPT = 3
MOST_NAMED = 4
DIGESTS = {
    "data": "the dataset's shards",
    "alpha": "α",
    "start_from": "the model to start from",
    CODE: "the training code",
}


@dataclass(frozen=True)
class _Other:
    store: CheckpointStore
    inputs: dict[str, Any]
    done: int

    @property
    def finished(self) -> bool:
        return self.done == self.inputs.get(STEPS)


class ResumePolicy:
    def __init__(
        self, folder: StoragePath, inputs: dict[str, Any], lease: Lease | None = None
    ) -> None:
        self.folder, self.store = folder, CheckpointStore(folder / fingerprint(inputs), lease)
        self.inputs = json.loads(json.dumps(dict(flatten(inputs))))  # as the stored ones are read

    def begin(self, build: Callable[[], Method], *, may_extend: bool, any_code: bool) -> list[str]:
        """Takes over a state that this training would pass through. Returns what to tell."""
        stored = {"format": FORMAT, "inputs": self.inputs}
        (self.store.place / INPUTS).write(json.dumps(stored, indent=2).encode())
        done, others, lines = self.store.done(), self._others(), []
        for other in others:
            if other.done <= done:
                break
            excused = any_code or other.inputs.get(CODE) in RELEASED
            changed = [
                key
                for key in self.inputs | other.inputs
                if self.inputs.get(key) != other.inputs.get(key)
                # A newer release may have settings that the older one lacked.
                and not (excused and (key == CODE or key not in other.inputs))
            ]
            if not (reason := self._obstacle(other, changed, build, may_extend)):
                self.store.copy_from(other.store)
                lines = [f"Continuing the earlier run of {other.inputs[STEPS]} steps."]
                break
            if not done:
                lines.append(f"Not resuming the earlier run at step {other.done}: {reason}")
        for rank, other in enumerate(others):  # the furthest stay, as they may be worth days
            if rank >= OTHERS_KEPT or not other.done:
                other.store.place.remove()
        return lines

    def finish(self) -> None:
        """The model has been written. It supersedes finished runs, unless they were longer."""
        for other in self._others():
            if other.finished and other.done <= self.inputs[STEPS]:
                other.store.place.remove()

    def _others(self) -> list[_Other]:
        """The furthest first. What cannot be read is left alone: a newer release may own it."""
        found = []
        for place in self.folder.children():
            if place != self.store.place and len(place.name) == len(self.store.place.name):
                stored = (place / INPUTS).read() or b""
                try:
                    inputs = parse_versioned(stored, place, FORMAT, "")["inputs"]
                except (UserError, KeyError):
                    continue
                found.append(_Other(CheckpointStore(place), inputs, CheckpointStore(place).done()))
        return sorted(found, key=lambda other: -other.done)

    def _obstacle(
        self, other: _Other, changed: list[str], build: Callable[[], Method], may_extend: bool
    ) -> str:
        """Why its checkpoints are not this training's. Empty if they are."""
        if not changed:
            return ""
        before, now = other.inputs.get(STEPS, 0), self.inputs[STEPS]
        if changed == [STEPS] and now > before and may_extend:
            factor = build().lr_factor
            if all(factor(step, before) == factor(step, now) for step in range(other.done)):
                return ""
            return f"over {now} steps, the rate would have fallen later than it did over {before}."
        if CODE in changed and set(changed) <= {CODE, STEPS, *(self.inputs.keys() - other.inputs)}:
            return (
                "the training code has changed. If that does not matter, stop this command and "
                "run it with --any-code."
            )
        named = [
            f"{DIGESTS[key]} changed"
            if key in DIGESTS
            else f"{key} was {json.dumps(other.inputs.get(key))}, "
            f"and is {json.dumps(self.inputs.get(key))}"
            for key in changed
        ]
        return "; ".join(named[:MOST_NAMED]) + ("; …" if named[MOST_NAMED:] else ".")
