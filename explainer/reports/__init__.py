"""Builders of the Documents that report derivations, training steps and outcomes."""
