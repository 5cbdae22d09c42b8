"""The help screen and the command palette."""
