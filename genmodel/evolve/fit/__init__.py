"""Fitting: likelihoods, the weights of a sum of terms, and the constants inside them."""
