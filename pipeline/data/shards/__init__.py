"""WebDataset tars with a manifest: writing them, and drawing batches from them."""
