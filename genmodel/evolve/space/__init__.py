"""The search space: the training rows, the trees that are allowed on them, and their values."""
