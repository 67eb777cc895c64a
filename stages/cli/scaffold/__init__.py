"""What `styledial init` writes into a new project."""
