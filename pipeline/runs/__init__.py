"""A project and its work: training runs, sweeps and the report."""
