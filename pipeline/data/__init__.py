"""From a dataset as it lies on disk to labelled, split records, and on to shards."""
