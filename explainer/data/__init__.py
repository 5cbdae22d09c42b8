"""Loading, summarizing, editing and writing tables."""
