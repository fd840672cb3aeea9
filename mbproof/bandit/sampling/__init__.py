"""Sampling rules: which arm to pull next."""
