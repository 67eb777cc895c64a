"""`python -m stages` is the `styledial` command too, from a checkout's own folder."""

from styledial.stages.cli.main import entry_point

entry_point()
