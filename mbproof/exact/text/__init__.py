"""Formulas as plain text and as LaTeX."""
