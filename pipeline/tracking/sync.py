"""Brings one MLflow run up to date with its folder. Repeating that changes nothing."""

import json
import math
import shutil
import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path

# First, since it turns off MLflow's telemetry.
from styledial.pipeline.tracking import logged_models  # isort: skip

from mlflow import MlflowClient, entities
from mlflow.entities import Dataset, DatasetInput, Metric, Param, RunTag
from PIL import Image

from styledial.pipeline.core.files import fingerprint, write_json
from styledial.pipeline.tracking import ARTIFACTS, is_served, views
from styledial.pipeline.tracking.runs import FILES, MODEL, SENT, SHEETS, Run, load_call

FINGERPRINT, OWNER, LOCKED_AT = "styledial.fingerprint", "styledial.owner", "styledial.locked_at"
UPLOADED, LAST_STEP = "styledial.uploaded", "progress/step"
PARENT, NOTE, SUPERSEDED = "mlflow.parentRunId", "mlflow.note.content", " (superseded)"
CURRENT, OUR_NOTE = "styledial.current", "styledial.note"
LATEST_SHEET = "samples.png"
LONGEST_TAG, LONGEST_NOTE = 5000, 700  # escaping can make a note five times as long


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
            parts += [self._model, self._supersede, self._description, self._status]
        else:  # a sweep logs its best trial's model after that trial has ended
            parts.append(self._model)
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
            kind = {"mlflow.experimentKind": "custom_model_development"}  # not language models
            return self.client.create_experiment(name, artifacts, kind)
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
            {OWNER: s.owner, LOCKED_AT: str(s.locked_at)}
            | ({PARENT: parent, CURRENT: "true"} if parent else {})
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
                        self.id, sheet, None, views.SAMPLES, step, moment, synchronous=True
                    )
                    # The Artifacts tab shows a file at full size, which a chart's card does not.
                    self.client.log_image(self.id, sheet, LATEST_SHEET)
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
            if under == MODEL:
                continue
            with tempfile.TemporaryDirectory() as scratch:
                if uploaded.get(under) != fingerprint(listed) and self._copy(listed, Path(scratch)):
                    self.client.log_artifacts(self.id, scratch, under or None)
                    uploaded[under] = fingerprint(listed)
                    self._set_tags({UPLOADED: json.dumps(uploaded)})
            self._drop_copies(listed)

    def _model(self) -> None:
        if not (listed := self.state.artifacts.get(MODEL)):
            return
        copy_files = partial(self._copy, listed)
        model = logged_models.log_model(self.client, self.stored, fingerprint(listed), copy_files)
        self.receipt["has_model"] = model is not None
        self._drop_copies(listed)
        for prefix, scores in self.state.scores.items():
            # After `validate.keep` changes, the run's scores are still those of the earlier model.
            if model and scores.get("model") in [digest[:16] for digest, _ in listed.values()]:
                logged_models.log_model_scores(self.client, model, prefix, scores)

    def _copy(self, listed: dict[str, list[str]], folder: Path) -> bool:
        """False if the files are gone."""
        for name, entry in listed.items():
            if not (file := self.run.file(*entry)):
                return False
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, folder / name)
        return True

    def _drop_copies(self, listed: dict[str, list[str]]) -> None:
        for digest, _ in listed.values():
            (self.run.folder / FILES / digest).unlink(missing_ok=True)

    def _supersede(self) -> None:
        """Marks the runs that a sweep no longer has."""
        if not self.state.summary:
            return
        current = set(self.state.summary["current"])
        for earlier in self._earlier_runs():
            id, name = earlier.info.run_id, str(earlier.info.run_name)
            if earlier.data.tags.get(FINGERPRINT) not in current and not name.endswith(SUPERSEDED):
                self.client.set_tag(id, CURRENT, "false")
                self.client.update_run(id, name=name + SUPERSEDED)

    def _description(self) -> None:
        """Links to what is worth seeing. A description that a user has edited is left alone."""
        s, tags, links = self.state, self.stored.data.tags, {}
        if view := s.view and views.View(**s.view):
            id, what = self._save_view(view), "trials" if view.of_trials else "runs"
            links[f"Compare the {what}"] = views.runs_page(self.experiment, id)
            links["Their sheets and charts"] = views.runs_page(self.experiment, id, charts=True)
        sheets = {"Latest samples": LATEST_SHEET} if (self.run.folder / SHEETS).is_dir() else {}
        for title, path in (sheets | s.links).items():
            links[title] = views.artifact_page(self.experiment, self.id, path)
        lines = [" · ".join(f"[{title}]({page})" for title, page in links.items())]
        if self.receipt.get("has_model"):
            lines.append(f"`{load_call(self.id)}`")
        if s.summary:
            lines.append(views.as_text(s.summary["note"][:LONGEST_NOTE]))
        note = "\n\n".join(filter(None, lines))
        if note and (not tags.get(NOTE) or fingerprint(tags[NOTE]) == tags.get(OUR_NOTE)):
            self._set_tags({NOTE: note, OUR_NOTE: fingerprint(note)})

    def _save_view(self, view: views.View) -> str:
        """Returns its id. One that exists is not written again: a user may have changed it."""
        id, query = views.MAIN_VIEW, ""
        if view.of_trials:
            id = fingerprint([self.id, self.state.view])
            query = f"tags.`{PARENT}` = '{self.id}' AND tags.`{CURRENT}` = 'true'"
        if (tag := views.VIEW_TAG.format(id)) not in self.client.get_experiment(
            self.experiment
        ).tags:
            value = views.saved_view(view, query, self.state.start_time)
            self.client.set_experiment_tag(self.experiment, tag, value)
        return id

    def _status(self) -> None:
        s, info = self.state, self.stored.info
        if s.status == "RUNNING" and info.status != s.status:
            self.client.update_run(self.id, status=s.status)
        elif s.end_time and (info.status, info.end_time) != (s.status, s.end_time):
            self.client.set_terminated(self.id, s.status, s.end_time)
