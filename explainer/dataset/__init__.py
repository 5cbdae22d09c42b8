"""Features, labels, scaling and the train/test split."""
