"""Screens for editing a problem, comparing branches, predicting and saving."""
