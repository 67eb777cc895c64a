"""The optimised iteration, as the real loop runs it, against the plain one."""

from dataclasses import replace

import pytest

from styledial.models.settings import Task
from tests import tiny
from tests.models.compare import assert_equals_plain

# No two weights alike, so that a term with another's weight shows.
WEIGHTED = replace(
    tiny.LSCGAN,
    lambda_r1=0.7,
    r1_every=2,
    lambda_sty=1.3,
    lambda_cyc=2.1,
    lambda_ds=0.6,
    ds_steps=3,
    lambda_cdc=1.7,
    lambda_tam=0.4,
    lambda_ccc=2.9,
    margin=2.5,
)
CASES = {name: (settings, tiny.TASK) for name, settings in tiny.LSCGAN_VARIANTS.items()}
CASES["weighted-and-oblong"] = (WEIGHTED, Task(24, 16, 3))
OURS = replace(WEIGHTED, lambda_domain=0.3, lambda_keep=1.1, lambda_own=3.7)
CASES |= {f"all-terms-in-{n}": (replace(OURS, updates=n), Task(16, 16, 2)) for n in (2, 4)}
CASES["quick-stargan2"] = (replace(tiny.STARGAN2, **tiny.QUICK), tiny.TASK)


@pytest.mark.parametrize("case", CASES)
def test_losses_and_gradients_equal_the_plain_version(case, any_width):
    assert_equals_plain(*CASES[case], steps=2)
