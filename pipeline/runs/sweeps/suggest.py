"""The next point of a random or an Optuna search.

The point depends only on the trial's number and the results so far. No sampler state is kept, so a
search that is resumed needs only its trials' records.
"""

from typing import get_type_hints

import numpy as np
import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from styledial.pipeline.config.sweep_design import Point, SweepDesign
from styledial.pipeline.config.sweeps import Range

DIGITS = 3  # so that a point can be read and typed
STARTUP_TRIALS = 5

optuna.logging.set_verbosity(optuna.logging.ERROR)


def suggest(design: SweepDesign, number: int, results: list[tuple[Point, float]]) -> Point:
    """`results` holds the earlier points, each with its objective."""
    space = design.space
    distributions = {dotted: _distribution(design, dotted) for dotted in space}
    seed = int(np.random.SeedSequence([design.settings.seed, number]).generate_state(1)[0])
    sampler: optuna.samplers.BaseSampler = optuna.samplers.RandomSampler(seed)
    if design.settings.search == "optuna":
        sampler = optuna.samplers.TPESampler(n_startup_trials=STARTUP_TRIALS, seed=seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for point, objective in results:
        params = {
            dotted: point[dotted] if isinstance(values, Range) else values.index(point[dotted])
            for dotted, values in space.items()
        }
        trial = optuna.create_trial(params=params, distributions=distributions, value=objective)
        study.add_trial(trial)
    point = {}
    for dotted, drawn in study.ask(distributions).params.items():
        if not isinstance(values := space[dotted], Range):
            point[dotted] = values[drawn]
        elif isinstance(drawn, int):
            point[dotted] = drawn
        else:
            point[dotted] = float(min(max(float(f"{drawn:.{DIGITS}g}"), values.low), values.high))
    return {dotted: point[dotted] for dotted in space}


def _distribution(design: SweepDesign, dotted: str) -> BaseDistribution:
    """Whole numbers where the setting takes only those, however the range is written."""
    if not isinstance(values := design.space[dotted], Range):
        return CategoricalDistribution(range(len(values)))  # Optuna takes no lists or mappings
    section, _, name = dotted.partition(".")
    if get_type_hints(type(getattr(design.base, section)))[name] in (int, int | None):
        return IntDistribution(int(values.low), int(values.high), values.log)
    return FloatDistribution(values.low, values.high, values.log)
