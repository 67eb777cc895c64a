"""Turns a dataset on disk into labelled, split records, and those into shards."""
