"""The layout of diagrams, and their geometry for the vector formats."""
