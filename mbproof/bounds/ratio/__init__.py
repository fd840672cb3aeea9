"""Enclosing the largest ratio of two entries of v_θ, over all θ."""
