"""Reports of one step with substituted values, and traces of its quantities."""
