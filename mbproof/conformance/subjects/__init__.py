"""The code under test: a Python callable, a program, or a file of results."""
