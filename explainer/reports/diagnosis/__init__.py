"""Reports of a run's outcome, its cause and fix, and its automatic settings."""
