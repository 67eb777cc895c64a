"""Image metrics, and the pretrained networks that they use."""
