"""A family's formulas, proved, checked as printed, and written up."""
