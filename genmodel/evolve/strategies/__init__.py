"""The searches that the evolution loop can run."""
