"""The `styledial` command: its parser, and the commands that are not DVC stages."""
