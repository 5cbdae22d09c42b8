"""Golden files. Run the tests with UPDATE_GOLDEN=1 to accept new text, then read the diff."""

import os


def assert_golden(path, text):
    """Assert that `text` equals the contents of the file at `path`."""
    if os.environ.get("UPDATE_GOLDEN"):
        path.write_text(text, encoding="utf-8")
    assert text == path.read_text(encoding="utf-8")
