"""The papers' networks and losses. They need only torch, and use no file or process group."""
