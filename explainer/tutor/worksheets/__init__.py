"""Worksheets: seeded exercise variants, rendered as sheets, an answer key and JSON."""
