"""Cards: formulas with one line for each column, and a few interactions and derived variables."""
