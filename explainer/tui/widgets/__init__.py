"""Widgets and dialogs that are shared between screens."""
