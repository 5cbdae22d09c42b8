"""Minimizes the cost along a path. Exported scripts copy these functions, which need only NumPy."""

from collections.abc import Callable

import numpy as np


def refine_minimum(measure: Callable, low: tuple, high: tuple) -> tuple:
    """Return the trial between `low` and `high` at which the derivative changes sign.

    A trial is (rate, cost, derivative), as `measure(rate)` returns it.
    """
    previous, latest, scale = low, high, abs(low[2])
    for iteration in range(100):
        change = latest[2] - previous[2]
        rate = latest[0] - latest[2] * (latest[0] - previous[0]) / change if change else np.nan
        is_settled = abs(rate - latest[0]) <= 1e-12 * latest[0] and abs(latest[2]) <= 1e-6 * scale
        if is_settled and latest[1] <= low[1] + 1e-12 * abs(low[1]):
            return latest
        if high[0] - low[0] <= 1e-13 * high[0]:
            break
        if iteration >= 20 or not low[0] < rate < high[0]:  # the secant method fails, so bisect
            rate = (low[0] + high[0]) / 2
        previous, latest = latest, measure(rate)
        low, high = (latest, high) if is_descending(latest, low[1]) else (low, latest)
    return high if high[1] < low[1] else low


def is_descending(trial: tuple, earlier_cost: float) -> bool:
    """Return whether the cost is decreasing at `trial`, and has not increased before it."""
    return bool(trial[2] < 0 and trial[1] <= earlier_cost + 1e-12 * abs(earlier_cost))


def minimize_along_path(
    measure: Callable, compute_costs: Callable, initial_cost: float
) -> tuple | None:
    """Return the trial with the least cost, or None if no rate lowers `initial_cost`.

    `measure(rate)` returns (rate, cost, derivative), and `compute_costs(rates)` many costs at once.
    If the cost falls without end, the result is the trial at rate 1.
    """
    first = low = high = measure(1.0)
    if is_descending(first, initial_cost):
        while is_descending(high, low[1]):
            if high[0] > 1e30:
                return first
            low, high = high, measure(4 * high[0])
        if high[1] == -np.inf:
            return first
    else:
        while not is_descending(low, initial_cost):
            if low[0] < 1e-60:
                return None
            low, high = measure(low[0] / 4), low
    best = refine_minimum(measure, low, high)
    # A cost that is not convex may have a lower minimum elsewhere on the path.
    rates = best[0] * 2 ** (np.arange(-40, 41) / 4)
    costs = compute_costs(rates)
    is_dip = costs[1:-1] < np.minimum(costs[:-2], costs[2:]) - 1e-9 * np.abs(costs[1:-1])
    dips = [index for index in 1 + np.flatnonzero(is_dip) if index != 40]
    for index in sorted(dips, key=lambda index: costs[index])[:3]:
        middle = measure(rates[index])
        other = measure(rates[index + 1 if middle[2] < 0 else index - 1])
        candidate = refine_minimum(measure, *sorted([middle, other]))
        if candidate[1] < best[1] - 1e-12 * abs(best[1]):
            best = candidate
    # Once the cost has rounded to 0, the derivative is rounding error too.
    return None if best[1] == initial_cost == 0 else best


def make_path(move: Callable, theta: np.ndarray) -> tuple[Callable, Callable]:
    """Return the parameters, and their derivative, as functions of the rate.

    `move(rate)` returns the updated `theta`. The path is straight unless a soft threshold or a
    custom rule makes it nonlinear.
    """
    direction = (move(2.0**30) - theta) / 2.0**30  # a long move does not round away
    tolerance = 1e-14 * (np.abs(theta) + np.abs(direction))
    if (np.abs(move(1.0) - theta - direction) <= tolerance).all():
        return lambda rate: theta + rate * direction, lambda rate: direction
    return move, lambda rate: (move(rate) - move(0.999 * rate)) / (0.001 * rate)
