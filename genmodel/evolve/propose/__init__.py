"""Variation: crossover, random mutation, and mutations that the residual directs."""
