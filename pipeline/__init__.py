"""Machinery that knows no paper: data, the training loop, scores, tracking and Ray."""

import os

# Huge pages for large tensors, whose page faults otherwise take a fifth of a step on a CPU.
# torch reads this at its first allocation.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
# By default OpenMP's threads spin for long while they wait for each other. Beside any busy process
# that makes a step several times slower. OpenMP reads this when torch is imported.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
