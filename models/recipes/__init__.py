"""Parts of our own recipes, which the methods of both papers can train with."""
