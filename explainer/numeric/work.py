"""The work budget, counted in operations so that no result depends on a clock.

One operation is one addition or multiplication of one array element. Every limit on effort is a
fraction of `WORK_BUDGET`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

WORK_BUDGET = 3_750_000_000  # for one training run whose length the user has not given

NUMPY_CALL_OPERATIONS = 1000  # the overhead of one NumPy call, whatever the size of its arrays
PYTHON_FLOAT_OPERATIONS = 30  # one operator applied to Python floats
_TRANSCENDENTAL_OPERATIONS = 15
_TRANSCENDENTAL_FUNCTIONS = {"exp", "log", "log1p", "sin", "cos", "tan", "atan", "tanh", "pow"}
_BASE_GRADIENT_OPERATIONS = 200_000  # a more expensive gradient raises each limit in proportion

_active_meters: ContextVar[tuple[WorkMeter, ...]] = ContextVar("active_meters", default=())


class WorkMeter:
    """Counts the work of searches whose length is not known in advance."""

    def __init__(self, budget_fraction: float, gradient_operations: int = 0) -> None:
        size_factor = max(1, gradient_operations / _BASE_GRADIENT_OPERATIONS)
        self._remaining_operations = budget_fraction * WORK_BUDGET * size_factor

    @property
    def is_exhausted(self) -> bool:
        """Whether the measured work exceeds the limit, so that no further search should start."""
        return self._remaining_operations < 0

    @contextmanager
    def measure(self) -> Iterator[None]:
        """Count the operations that this thread passes to `record_work` within the context."""
        token = _active_meters.set((*_active_meters.get(), self))
        try:
            yield
        finally:
            _active_meters.reset(token)


def record_work(operations: float) -> None:
    """Add `operations` to every `WorkMeter` that is measuring."""
    for meter in _active_meters.get():
        meter._remaining_operations -= operations


def count_element_operations(function_name: str) -> int:
    """Return the operations that `function_name` takes for one array element."""
    return _TRANSCENDENTAL_OPERATIONS if function_name in _TRANSCENDENTAL_FUNCTIONS else 1
