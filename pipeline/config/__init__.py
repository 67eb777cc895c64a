"""params.yaml as checked, frozen settings."""
