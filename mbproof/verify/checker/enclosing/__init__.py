"""Rigorous bounds over boxes: intervals, the family, its tails, and whole formulas."""
