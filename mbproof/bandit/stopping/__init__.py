"""Stopping rules: Z against a threshold for a known family, and intervals for unknown chains."""
