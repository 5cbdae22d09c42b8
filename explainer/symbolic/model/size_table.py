"""Unification of array sizes, some of which are unknown or symbolic."""

from collections.abc import Container, Iterable
from itertools import chain, count

from explainer.symbolic.shapes import ROW_AXIS, UNIT_AXIS, Dimension, Shape

_UNKNOWN_PREFIX = "?"
_unique_indices = count()


def make_unique_unknown_size() -> str:
    """Return an unknown size that differs from every other one, in any `SizeTable`."""
    return f"{_UNKNOWN_PREFIX}unique{next(_unique_indices)}"


def is_unknown_size(size: Dimension) -> bool:
    """Return whether `size` is a placeholder that unification may bind to any size."""
    return isinstance(size, str) and size.startswith(_UNKNOWN_PREFIX)


def is_symbolic_size(size: Dimension) -> bool:
    """Return whether `size` is a letter or an unknown, and so has no value."""
    return isinstance(size, str) and size not in (ROW_AXIS, UNIT_AXIS)


class SizeTable:
    """A union-find structure over sizes. A letter may take a value, but no other letter."""

    def __init__(self) -> None:
        self._bindings: dict[Dimension, Dimension] = {}
        self._unknown_count = 0

    def make_unknown(self, rank: int = 1) -> Shape:
        """Return a shape of `rank` new unknown sizes."""
        first_index, self._unknown_count = self._unknown_count, self._unknown_count + rank
        return tuple(f"{_UNKNOWN_PREFIX}{first_index + offset}" for offset in range(rank))

    def find_size(self, size: Dimension) -> Dimension:
        """Return the most specific size that `size` is known to equal."""
        while size in self._bindings:
            size = self._bindings[size]
        return size

    def find_shape(self, shape: Shape) -> Shape:
        """Return `shape` with `find_size` applied to each size."""
        return tuple(map(self.find_size, shape))

    def unify_shapes(self, left: Shape, right: Shape) -> bool:
        """Make the two shapes equal and return True, or change nothing and return False."""
        previous_bindings = dict(self._bindings)
        if len(left) == len(right) and all(map(self._unify_sizes, left, right, strict=True)):
            return True
        self._bindings = previous_bindings
        return False

    def _unify_sizes(self, left: Dimension, right: Dimension) -> bool:
        left, right = self.find_size(left), self.find_size(right)
        if left == right or UNIT_AXIS in (left, right):
            return left == right
        for size, other in ((left, right), (right, left)):
            if is_unknown_size(size) or (is_symbolic_size(size) and not is_symbolic_size(other)):
                self._bindings[size] = other
                return True
        return False

    def name_unknowns(
        self, sizes: Iterable[Dimension], letters: str, used_names: Container[str] = ()
    ) -> None:
        """Bind each unknown among `sizes` to the next of `letters` that is not in use."""
        sizes = list(sizes)
        used_sizes = {*self._bindings, *self._bindings.values(), *sizes}
        candidates = chain(letters, (f"{letters[-1]}{number}" for number in count(1)))
        names = (name for name in candidates if name not in used_names and name not in used_sizes)
        for size in map(self.find_size, sizes):
            if is_unknown_size(size):
                self._bindings[size] = next(names)
