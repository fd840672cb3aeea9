"""The ways to compute a tail: exactly, in floats, or as a Fourier sum."""
