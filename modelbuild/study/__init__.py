"""One spec carried out: plan it against the data, reduce the rows, search, and record."""
