"""Selection: what a term must earn, and which terms a formula takes in or lets go."""
