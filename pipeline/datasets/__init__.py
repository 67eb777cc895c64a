"""From a dataset as it lies on disk to labelled, split records."""
