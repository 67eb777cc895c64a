"""Machinery that knows no paper: data, the training loop, scores, tracking and Ray."""

import os

# Huge pages for large tensors, whose page faults otherwise take a fifth of a step on a CPU.
# torch reads this at its first allocation.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
