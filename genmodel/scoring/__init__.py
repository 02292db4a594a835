"""Applying a model record to rows in memory, or to a file of any length."""
