"""Measurements for the docs. They need neither Ray nor MLflow, and use a GPU if there is one."""
