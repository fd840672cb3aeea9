"""Inference about chains whose transition matrices are unknown."""
