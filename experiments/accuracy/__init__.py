"""Benchmarks of ranking and of the verdict, beside the peers."""
