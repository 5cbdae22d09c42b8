"""The problem specification, from a file, command-line options or Python keywords."""
