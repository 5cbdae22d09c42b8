"""The answer-checking and practice screens."""
