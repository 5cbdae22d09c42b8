"""A web server that runs the terminal UI in a browser, with one process per client."""
