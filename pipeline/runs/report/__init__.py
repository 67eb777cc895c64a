"""The report: tables and pictures of all experiments and sweeps. It needs no torch."""
