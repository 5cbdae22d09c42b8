"""Renderers of a Document, one per output format."""
