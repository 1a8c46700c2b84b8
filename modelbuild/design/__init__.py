"""From formulas to terms, and from terms to columns of numbers."""
