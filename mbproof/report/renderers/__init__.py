"""Blocks as text for the terminal, as LaTeX, and as Markdown for notebooks."""
