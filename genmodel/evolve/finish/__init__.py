"""From the best trees to the formulas that are printed: rounding, clauses and the front."""
