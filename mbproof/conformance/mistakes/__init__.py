"""Known mistakes, and which of them explains a failure."""
