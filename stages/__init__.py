"""One thin file for each DVC stage. `cli` has the parser and all other commands."""
