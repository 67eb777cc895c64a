"""`python -m styledial` is the `styledial` command, for a checkout that is not installed."""

from styledial.stages.cli.main import entry_point

entry_point()
