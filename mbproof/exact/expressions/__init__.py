"""The SymPy expressions that users receive."""
