"""Stopping rules, and the checks run before an answer is reported."""
