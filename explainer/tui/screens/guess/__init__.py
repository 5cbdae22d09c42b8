"""The guess screen, for setting parameters manually before gradient descent."""
