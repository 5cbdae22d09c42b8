"""Reports on a table before training: its summary, and the selection of columns."""
