"""Files that several machines need: on a common disk or on S3, and checked by their hashes."""
