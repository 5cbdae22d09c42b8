"""Memoization keyed by a weak reference, so that a cache never keeps a large table alive."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast
from weakref import WeakKeyDictionary

import numpy as np

_MAX_ENTRIES = 24


def memoize_weakly[F: Callable[..., Any]](function: F) -> F:
    """Return `function` with its results cached for the lifetime of its first argument.

    A result must not reference that argument.
    """
    cache: WeakKeyDictionary[Any, dict[Any, Any]] = WeakKeyDictionary()

    @wraps(function)
    def call_cached(owner: Any, *arguments: Any) -> Any:
        results = cache.setdefault(owner, {})
        if (result := results.get(arguments)) is None:
            if len(results) >= _MAX_ENTRIES:
                results.clear()
            with np.errstate(all="ignore"):
                result = results[arguments] = function(owner, *arguments)
        return result

    return cast(F, call_cached)
