"""`python -m stages` is the `styledial` command, for a checkout that is not installed."""

from stages.cli import entry_point

entry_point()
