"""What is set for a GPU's sake, as far as a CPU can show it."""

import json
from functools import partial

import torch

from styledial.pipeline.cluster.session import _runtime_env
from styledial.pipeline.evaluation.scorer import Scorer, Scoring
from styledial.pipeline.evaluation.settings import EvaluateSettings
from styledial.pipeline.storage.artifact import Artifact
from styledial.pipeline.storage.cache import Cache
from styledial.pipeline.training.loop import Trainer
from styledial.pipeline.training.settings import LoopSettings
from tests import tiny
from tests.pipeline.known import CPU


def test_training_and_scoring_turn_tf32_off(heads, tmp_path):
    scoring = Scoring(Artifact.of(heads.folder), "test", EvaluateSettings(), Cache(tmp_path, None))
    for begin in (
        partial(Trainer, partial(tiny.DOSGAN.build, tiny.TASK), LoopSettings()),
        partial(Scorer, scoring),
    ):
        torch.backends.cudnn.allow_tf32 = True
        begin(CPU)
        assert torch.backends.cudnn.conv.fp32_precision != "tf32"


def test_nccls_variables_reach_the_workers_unless_the_job_sets_them(monkeypatch):
    for name in ("NCCL_DEBUG", "NCCL_IB_HCA", "TORCH_NCCL_BLOCKING_WAIT", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "1")
    job = {"runtime_env": {"env_vars": {"NCCL_IB_HCA": "mlx5"}}}
    monkeypatch.setenv("RAY_JOB_CONFIG_JSON_ENV_VAR", json.dumps(job))
    passed = _runtime_env()["env_vars"].keys()
    assert passed >= {"NCCL_DEBUG", "TORCH_NCCL_BLOCKING_WAIT"}
    assert not passed & {"NCCL_IB_HCA", "AWS_SECRET_ACCESS_KEY"}
