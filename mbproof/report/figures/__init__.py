"""Figures, drawn from plain numbers in one style."""
