"""Exceptions for invalid user input."""

_CONTEXT_WIDTH = 36  # characters of a formula printed on each side of the invalid span


class InputError(ValueError):
    """Invalid user input. The message names the cause and how to correct it."""


class AmbiguousDecimalError(InputError):
    """The data does not determine its decimal separator, so the UI can prompt for it."""

    def __init__(self, reason: str, interpretations: dict[str, float]) -> None:
        self.reason = reason
        self.interpretations = interpretations  # a sample number, by value of `decimal`
        first, second = interpretations
        super().__init__(
            f"{reason} Use --decimal {first} for the first, or --decimal {second} for the second."
        )


class FormulaError(InputError):
    """An error in `formula[start:end]`, which an editor can highlight."""

    def __init__(self, reason: str, formula: str, start: int = 0, end: int | None = None) -> None:
        self.reason = reason
        self.formula = formula
        self.start = start
        self.end = start + 1 if end is None else end
        super().__init__(f"{reason}\n{self._format_excerpt()}")

    def _format_excerpt(self) -> str:
        """Return an excerpt of the formula, with carets under the invalid span."""
        line_start = self.formula.rfind("\n", 0, self.start) + 1
        excerpt_start = max(line_start, self.start - _CONTEXT_WIDTH)
        caret_end = min(self.end, self.start + _CONTEXT_WIDTH)
        excerpt = self.formula[excerpt_start : caret_end + _CONTEXT_WIDTH].split("\n")[0]
        indent = " " * (self.start - excerpt_start)
        carets = "^" * max(caret_end - self.start, 1)
        return f"  {excerpt}\n  {indent}{carets}"
