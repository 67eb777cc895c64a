"""The model folder, and translating photos with it."""
