"""Size limits for a client of `explainer serve`, which shares the host's memory and processors."""

from collections.abc import Mapping
from typing import Literal

from explainer.errors import InputError

Resource = Literal["columns", "cells", "parameters", "array entries", "steps"]
ClientLimits = Mapping[Resource, int]

DEFAULT_CLIENT_LIMITS: ClientLimits = {
    "columns": 100,
    "cells": 100_000,
    "parameters": 100,
    "array entries": 2_000_000,  # of one computed array, over all the rows
    "steps": 1_000_000,
}

_active_limits: dict[Resource, int] = {}  # empty except in a client's process


def set_client_limits(limits: ClientLimits) -> None:
    """Apply `limits` to every thread of this process."""
    _active_limits.update(limits)


def is_client_process() -> bool:
    """Return whether this process serves a client, who has no shell and no files."""
    return bool(_active_limits)


def check_client_limit(resource: Resource, count: int) -> None:
    """Raise InputError if this is a client's process and `count` exceeds its limit."""
    if count > (limit := _active_limits.get(resource, count)):
        raise InputError(
            f"That is over the limit of {limit:,} {resource} for a visitor in a browser. "
            f"Use fewer {resource}."
        )
