"""The home screen, which lists lessons, examples and entry points for custom problems."""
