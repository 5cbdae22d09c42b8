"""Table parsers: split a file into cells, locate the table, and infer each column's type."""
