"""The terminal UI: screens and widgets grouped by feature. No other package imports Textual."""
