"""The prefactor and the rate of each tail bound, in balls at the working precision."""
