"""The bundled examples. Each is a problem file whose first line is a comment that describes it."""

from pathlib import Path
from typing import NamedTuple

_PACKAGE_DIRECTORY = Path(__file__).parent.parent
# The lessons are inside the package in a wheel, and next to it in a source checkout.
LESSONS_DIRECTORY = (
    _PACKAGE_DIRECTORY / "_lessons"
    if (_PACKAGE_DIRECTORY / "_lessons").is_dir()
    else _PACKAGE_DIRECTORY.parent / "lessons"
)
_INTRODUCTORY_EXAMPLES = ("tiny", "houses", "prius", "two-houses", "homes", "rent")
_ARRAY_EXAMPLES = ("least-squares", "flowers", "xor")


class Example(NamedTuple):
    """A bundled problem file."""

    name: str
    description: str
    path: Path


def load_examples() -> dict[str, Example]:
    """Return the examples by name: the introductory ones first, and those with arrays last."""
    paths = {path.stem: path for path in sorted((LESSONS_DIRECTORY / "examples").glob("*.toml"))}
    scalar_names = (name for name in paths if name not in _ARRAY_EXAMPLES)
    names = (*_INTRODUCTORY_EXAMPLES, *scalar_names, *_ARRAY_EXAMPLES)
    return {name: _read_example(paths[name]) for name in names}


def _read_example(path: Path) -> Example:
    first_line = path.read_text().partition("\n")[0]
    return Example(path.stem, first_line.removeprefix("# "), path)
