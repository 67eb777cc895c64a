"""Brings one MLflow run up to date with its folder. Repeating that changes nothing."""

import json
import math
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlencode

# First, since it turns off MLflow's telemetry.
from styledial.pipeline.tracking.backend import save_model  # isort: skip

from mlflow import MlflowClient, entities
from mlflow.entities import Dataset, DatasetInput, Metric, Param, RunTag
from PIL import Image

from styledial.pipeline.core.files import fingerprint, write_json
from styledial.pipeline.tracking import ARTIFACTS, is_served
from styledial.pipeline.tracking.runs import FILES, MODEL, SENT, Run

FINGERPRINT, OWNER, LOCKED_AT = "styledial.fingerprint", "styledial.owner", "styledial.locked_at"
UPLOADED, LAST_STEP = "styledial.uploaded", "progress/step"
PARENT, NOTE, SUPERSEDED = "mlflow.parentRunId", "mlflow.note.content", " (superseded)"
LONGEST_TAG = 5000


class RunSync:
    def __init__(self, client: MlflowClient, run: Run) -> None:
        self.client, self.run, self.state = client, run, run.state
        self.revision, self.receipt = run.revision(), run.receipt()
        self.experiment = self._experiment_id()
        self.stored = self._find_or_create()
        self.id: str = self.stored.info.run_id
        if self.receipt.get("run_id") != self.id:
            self.receipt = {"run_id": self.id}

    def sync(self) -> None:
        """A part that the store refuses, such as a large model, does not hold up the others."""
        parts = [self._owner]
        if not (self.state.reconstructed and self.stored.info.status == "FINISHED"):
            parts += [self._settings, self._curves, self._scores, self._artifacts]
            parts += [self._summary, self._status]
        errors = []
        for part in parts:
            try:
                part()
            except Exception as error:  # from MLflow, HTTP, SQL or an artifact store
                errors.append(error)
        if errors:
            raise errors[0]
        write_json(self.run.folder / SENT, self.receipt | {"revision": self.revision})

    def _experiment_id(self) -> str:
        name, root = self.state.experiment, self.run.tracker.root
        if (found := self.client.get_experiment_by_name(name)) is None:
            artifacts = None if is_served(root) else (root / ARTIFACTS).as_uri()
            return self.client.create_experiment(name, artifacts)
        if found.lifecycle_stage == "deleted":  # it still holds the name
            self.client.restore_experiment(found.experiment_id)
        return str(found.experiment_id)

    def _tagged(self, tag: str, value: str) -> list[entities.Run]:
        """The newest first. `tag` and `value` enter a query, so they must not be a user's."""
        runs, token, query = list[entities.Run](), None, f"tags.`{tag}` = '{value}'"
        while True:
            page = self.client.search_runs([self.experiment], query, page_token=token)
            runs += page
            if not (token := page.token):
                return runs

    def _find_or_create(self) -> entities.Run:
        s = self.state
        for stored in self._tagged(FINGERPRINT, s.fingerprint):
            if not s.fresh or stored.info.start_time == s.start_time:
                return stored
        tags = {FINGERPRINT: s.fingerprint}
        return self.client.create_run(self.experiment, s.start_time, tags, s.name)

    def _id_of(self, other: str) -> str | None:
        """Of the run with that fingerprint. It is created if it has not been sent yet."""
        if runs := self.run.tracker.runs(other):
            return RunSync(self.client, runs[-1]).id
        return next((run.info.run_id for run in self._tagged(FINGERPRINT, other)), None)

    def _set_tags(self, tags: Mapping[str, str]) -> None:
        wanted = (RunTag(key, value[:LONGEST_TAG]) for key, value in tags.items())
        if changed := [tag for tag in wanted if self.stored.data.tags.get(tag.key) != tag.value]:
            self.client.log_batch(self.id, tags=changed)

    def _owner(self) -> None:
        s = self.state
        if not s.owner or self.receipt.get("revision", [0])[0] == s.version:
            return
        parent = s.parent and self._id_of(s.parent)
        self._set_tags(
            {OWNER: s.owner, LOCKED_AT: str(s.locked_at)} | ({PARENT: parent} if parent else {})
        )
        if str(self.stored.info.run_name).endswith(SUPERSEDED):
            self.client.update_run(self.id, name=s.name)
        for earlier in [] if s.parent else self._earlier_runs():
            if earlier.info.status == "RUNNING":  # its command was killed, perhaps on another node
                if "outcome" in earlier.data.tags:
                    self.client.set_tag(earlier.info.run_id, "outcome", "interrupted")
                self.client.set_terminated(earlier.info.run_id, "KILLED", s.locked_at)

    def _earlier_runs(self) -> list[entities.Run]:
        """Those of commands that held this run's lock before."""
        runs = self._tagged(OWNER, str(self.state.owner))
        return [run for run in runs if int(run.data.tags.get(LOCKED_AT, 0)) < self.state.locked_at]

    def _settings(self) -> None:
        s, known = self.state, self.stored.data.params
        if params := [Param(key, value) for key, value in s.params.items() if key not in known]:
            self.client.log_batch(self.id, params=params)
        self._set_tags(s.tags)
        if s.dataset and not (self.stored.inputs and self.stored.inputs.dataset_inputs):
            name, digest, uri = (s.dataset[key] for key in ("name", "digest", "uri"))
            kind = "s3" if uri.startswith("s3://") else "local"
            dataset = Dataset(name, digest, kind, json.dumps({"uri": uri}))
            self.client.log_inputs(self.id, [DatasetInput(dataset)])

    def _curves(self) -> None:
        """A resumed training repeats the steps since its checkpoint; they are logged once."""
        points, self.receipt["offset"] = self.run.curves(self.receipt.get("offset", 0))
        if points and min(points) <= self.stored.data.metrics.get(LAST_STEP, -1):
            for metric in self.client.get_metric_history(self.id, LAST_STEP):
                points.pop(metric.step, None)
        metrics: list[Metric] = []
        for step, (moment, values) in points.items():
            metrics += [Metric(k, v, moment, step) for k, v in (*values.items(), (LAST_STEP, step))]
            if self.run.sheet(step).is_file():
                with Image.open(self.run.sheet(step)) as sheet:
                    self.client.log_image(
                        self.id, sheet, key="samples", step=step, timestamp=moment, synchronous=True
                    )
                self.client.log_batch(self.id, metrics)  # now, or a retry would repeat the sheet
                metrics = []
        if metrics:
            self.client.log_batch(self.id, metrics)

    def _scores(self) -> None:
        for prefix, scores in self.state.scores.items():
            stored = {
                k: v for k, v in self.stored.data.metrics.items() if k.startswith(f"{prefix}/")
            }
            values = {f"{prefix}/{key}": value for key, value in scores["values"].items()}
            if values != {key: value for key, value in stored.items() if not math.isnan(value)}:
                # MLflow cannot delete a score, and one from other settings must not stay.
                values = dict.fromkeys(stored, math.nan) | values
                metrics = [Metric(k, v, scores["time"], scores["step"]) for k, v in values.items()]
                self.client.log_batch(self.id, metrics)

    def _artifacts(self) -> None:
        uploaded = json.loads(self.stored.data.tags.get(UPLOADED, "{}"))
        for under, listed in self.state.artifacts.items():
            if uploaded.get(under) != fingerprint(listed) and self._upload(under, listed):
                uploaded[under] = fingerprint(listed)
                self._set_tags({UPLOADED: json.dumps(uploaded)})
            for digest, _ in listed.values():
                (self.run.folder / FILES / digest).unlink(missing_ok=True)

    def _upload(self, under: str, listed: dict[str, list[str]]) -> bool:
        """False if the files are gone."""
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, MODEL)
            for name, entry in listed.items():
                if not (file := self.run.file(*entry)):
                    return False
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, folder / name)
            if under == MODEL:
                save_model(folder, folder := Path(scratch, "packaged"))
            self.client.log_artifacts(self.id, str(folder), under or None)
        return True

    def _summary(self) -> None:
        """Links to a comparison of a sweep's trials, and marks the runs that it no longer has."""
        if not (summary := self.state.summary):
            return
        compared = [*filter(None, map(self._id_of, summary["compared"]))]
        lists = {"runs": compared, "experiments": [self.experiment]}
        query = urlencode({k: json.dumps(v, separators=(",", ":")) for k, v in lists.items()})
        self._set_tags({NOTE: f"[Compare the trials](#/compare-runs?{query})\n\n{summary['note']}"})
        current = set(summary["current"])
        for earlier in self._earlier_runs():
            name = str(earlier.info.run_name)
            if earlier.data.tags.get(FINGERPRINT) not in current and not name.endswith(SUPERSEDED):
                self.client.update_run(earlier.info.run_id, name=name + SUPERSEDED)

    def _status(self) -> None:
        s, info = self.state, self.stored.info
        if s.status == "RUNNING" and info.status != s.status:
            self.client.update_run(self.id, status=s.status)
        elif s.end_time and (info.status, info.end_time) != (s.status, s.end_time):
            self.client.set_terminated(self.id, s.status, s.end_time)
