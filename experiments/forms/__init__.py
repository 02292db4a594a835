"""Fitting given forms: NIST's reference problems, and the coverage of intervals."""
