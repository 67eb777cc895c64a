"""Metrics that rest on pretrained networks, and those networks' weights."""
