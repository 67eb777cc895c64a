"""One thin file for each DVC stage and command: parse, wire, return."""
