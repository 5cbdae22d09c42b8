"""Formatting of counts, lists and labels in English text."""

from collections.abc import Sequence
from typing import Any


def format_count(count: int, noun: str) -> str:
    """Return `count` with `noun` in the singular or the regular plural: 1 row, 1,200 rows."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def format_list(items: Sequence[str], omitted_count: int = 0, conjunction: str = "and") -> str:
    """Return "a, b and c", or "a, b and 7 more" if `omitted_count` is 7."""
    *leading_items, last_item = [*items, f"{omitted_count:,} more"] if omitted_count > 0 else items
    return f"{', '.join(leading_items)} {conjunction} {last_item}" if leading_items else last_item


def format_truncated_list(items: Any, max_count: int = 12) -> str:
    """Return the first `max_count` items of a list or array, and the count of the others."""
    return format_list([str(item) for item in items[:max_count]], len(items) - max_count)


def truncate_text(text: str, max_length: int) -> str:
    """Return `text` with at most `max_length` characters, ending in an ellipsis if truncated."""
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def capitalize_first(text: str) -> str:
    """Return `text` with its first letter in upper case and the other letters unchanged."""
    return text[:1].upper() + text[1:]
