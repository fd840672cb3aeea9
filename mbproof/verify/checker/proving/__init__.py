"""Showing that a formula has a sign, or is zero, throughout a region."""
