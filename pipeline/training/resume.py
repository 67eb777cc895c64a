"""Which of an experiment's earlier runs to resume and to keep. Each has its inputs' fingerprint."""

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
MAX_CHANGES_SHOWN = 4
DIGESTS = {
    "data": "the dataset's shards",
    "alpha": "α",
    "start_from": "the model to start from",
    CODE: "the training code",
}


@dataclass(frozen=True)
class _EarlierRun:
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
        self.inputs = json.loads(json.dumps(dict(flatten(inputs))))  # to compare with stored JSON

    def begin(self, build: Callable[[], Method], *, may_extend: bool, any_code: bool) -> list[str]:
        """Copies the checkpoints of an earlier run that this one would repeat. Returns notices."""
        stored = {"format": FORMAT, "inputs": self.inputs}
        (self.store.place / INPUTS).write(json.dumps(stored, indent=2).encode())
        done, others, lines = self.store.latest_step(), self._others(), []
        for other in others:
            if other.done <= done:
                break
            ignore_code = any_code or other.inputs.get(CODE) in RELEASED
            changed = [
                key
                for key in self.inputs | other.inputs
                if self.inputs.get(key) != other.inputs.get(key)
                # A newer release may have settings that the older one lacked.
                and not (ignore_code and (key == CODE or key not in other.inputs))
            ]
            if not (reason := self._obstacle(other, changed, build, may_extend)):
                self.store.copy_from(other.store)
                lines = [f"Continuing the earlier run of {other.inputs[STEPS]} steps."]
                break
            if not done:
                lines.append(f"Not resuming the earlier run at step {other.done}: {reason}")
        for index, other in enumerate(others):  # the longest runs stay: they may have taken days
            if index >= OTHERS_KEPT or not other.done:
                other.store.place.remove()
        return lines

    def finish(self) -> None:
        """Call once the model is written. Removes other finished runs, unless they were longer."""
        for other in self._others():
            if other.finished and other.done <= self.inputs[STEPS]:
                other.store.place.remove()

    def _others(self) -> list[_EarlierRun]:
        """Most steps first. Unreadable runs are left alone: a newer release may own them."""
        found = []
        for place in self.folder.children():
            if place != self.store.place and len(place.name) == len(self.store.place.name):
                stored = (place / INPUTS).read() or b""
                try:
                    inputs = parse_versioned(stored, place, FORMAT, "")["inputs"]
                except (UserError, KeyError):
                    continue
                store = CheckpointStore(place)
                found.append(_EarlierRun(store, inputs, store.latest_step()))
        return sorted(found, key=lambda other: -other.done)

    def _obstacle(
        self, other: _EarlierRun, changed: list[str], build: Callable[[], Method], may_extend: bool
    ) -> str:
        """Why this training cannot resume from the checkpoints of `other`. Empty if it can."""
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
        named = []
        for key in changed:
            old, new = json.dumps(other.inputs.get(key)), json.dumps(self.inputs.get(key))
            change = f"{key} was {old}, and is {new}"
            named.append(f"{DIGESTS[key]} changed" if key in DIGESTS else change)
        return "; ".join(named[:MAX_CHANGES_SHOWN]) + ("; …" if named[MAX_CHANGES_SHOWN:] else ".")
