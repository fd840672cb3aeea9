"""Checking a log of pulls and rewards against Track-and-Stop."""
