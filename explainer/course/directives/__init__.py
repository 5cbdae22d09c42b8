"""The `Show:` directive, which embeds the engine's reports in a lesson page."""
