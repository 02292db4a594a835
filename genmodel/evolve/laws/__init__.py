"""The stage for tables that may follow a law. Its individuals are whole formulas, with real exponents."""
