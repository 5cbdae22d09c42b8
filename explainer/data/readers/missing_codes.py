"""Missing-value codes: numbers such as -999 that stand for an unknown value."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from explainer.array_types import FloatArray, IntArray
from explainer.data.readers.message_formatting import format_line_numbers
from explainer.data.table import Column, Table
from explainer.text_format import format_list

_NINES = (99, 999, 9_999, 99_999, 999_999, 9_999_999)
_FRACTIONS = ("", ".9", ".99", ".999", ".25")
_STANDARD_CODES = [-float(f"{nines}{fraction}") for nines in _NINES for fraction in _FRACTIONS]
_MIN_OTHER_COUNT = 3  # other values that a code is compared with
_MIN_GAP_RATIO = 4  # distance to the other values, over the median distance between them
_MIN_RELATIVE_GAP = 1 / 8  # distance to the other values, over their range

type _Action = Literal["drop_named", "drop", "refuse", "keep"]
_MESSAGES: dict[_Action, str] = {
    "drop_named": "In {name}, {codes} ({lines}) counts as missing.",
    "drop": (
        "In {name}, {codes} ({lines}) is far from the rest, and counts as missing. "
        "If it is real, use --missing none."
    ),
    "refuse": (
        "In {name}, {codes} ({lines}) is repeated far from the other values, and may be a code. "
        'If it means "not known", use --missing {code:.12g}; if it is real, use --missing none.'
    ),
    "keep": (
        "In {name}, {codes} ({lines}) is read as a number. "
        'If it means "not known", use --missing {code:.12g}.'
    ),
}


class _Candidate(NamedTuple):
    codes: list[float]  # ascending
    action: _Action


def mask_missing_codes(table: Table, missing: float | str | None) -> Table:
    """Return `table` with NaN for the number `missing`, or by default for unmistakable codes.

    A column with a likely but unconfirmed code gets an `error`, so that it cannot be fitted.
    """
    if missing == "none":
        return table
    numeric_columns = [column for column in table.columns if column.kind == "number"]
    candidates = {
        column: candidate
        for column in numeric_columns
        if (candidate := _find_candidate(column.values))
    }
    if missing is None:
        candidates |= _confirm_shared_codes(numeric_columns, candidates)
    else:
        candidates = {
            column: candidate._replace(action="keep") for column, candidate in candidates.items()
        }
        explicit_candidate = _Candidate([float(missing)], "drop_named")
        candidates |= {
            column: explicit_candidate
            for column in numeric_columns
            if (column.values == missing).any()
        }
    columns = (
        _apply_candidate(column, candidates[column], table.line_numbers)
        if column in candidates
        else column
        for column in table.columns
    )
    return replace(table, columns=tuple(columns))


def _find_candidate(values: FloatArray) -> _Candidate | None:
    minimum, maximum = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    candidate = _classify_standard_codes(values, minimum) if minimum in _STANDARD_CODES else None
    if candidate and candidate.action == "drop":
        return candidate
    if minimum < 0 and minimum.is_integer() and _is_repeated_outlier(values, minimum):
        return _Candidate([minimum], "refuse")
    if maximum in _NINES and _is_repeated_outlier(values, maximum):
        return _Candidate([maximum], "refuse")
    return candidate


def _classify_standard_codes(values: FloatArray, minimum: float) -> _Candidate | None:
    # -99 is too common a value to be grouped with -999.
    is_code = np.isin(values, _STANDARD_CODES) & (values <= max(-999, minimum))
    codes, other_values = np.unique(values[is_code]).tolist(), values[~is_code & ~np.isnan(values)]
    if not len(other_values) or other_values.min() < codes[-1] / 2:
        return None
    if len(other_values) < _MIN_OTHER_COUNT:
        return _Candidate(codes, "keep")
    gap, spread = other_values.min() - codes[-1], np.ptp(other_values)
    is_far = other_values.min() > codes[-1] / 4 and gap > spread
    if not is_far and codes[-1] <= -999 and other_values.min() >= 0:
        spacing = np.median(np.diff(np.unique(other_values)))
        is_far = is_code.sum() > 1 or gap > min(spread / 2, _MIN_GAP_RATIO * spacing)
    return _Candidate(codes, "drop" if is_far else "keep")


def _is_repeated_outlier(values: FloatArray, extreme: float) -> bool:
    # The first rows usually show a value near `extreme`, which saves sorting a long column.
    distances = abs(values[:1000] - extreme)
    distances = distances[distances > 0]
    if len(distances) and distances.min() <= _MIN_RELATIVE_GAP * np.ptp(distances):
        return False
    if np.count_nonzero(values == extreme) < 2:
        return False
    unique_values, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    other_values = unique_values[unique_values != extreme]
    # An experiment with replicates repeats every level equally often.
    if len(other_values) <= _MIN_OTHER_COUNT or not np.ptp(counts):
        return False
    gap, spread = abs(other_values - extreme).min(), np.ptp(other_values)
    if extreme < 0 <= other_values[0]:
        return bool(
            gap > max(_MIN_RELATIVE_GAP * spread, _MIN_GAP_RATIO * np.median(np.diff(other_values)))
        )
    return bool(gap > 2 * spread)


def _confirm_shared_codes(
    columns: list[Column], candidates: dict[Column, _Candidate]
) -> dict[Column, _Candidate]:
    """Return a candidate to drop wherever a code that several columns repeat is the extreme."""
    suspected_codes = [
        candidate.codes[-1] for candidate in candidates.values() if candidate.action == "refuse"
    ]
    shared_codes = {code for code in suspected_codes if suspected_codes.count(code) > 1}
    return {
        column: _Candidate([code], "drop")
        for code in shared_codes
        for column in columns
        if candidates.get(column) == ([code], "refuse")
        or (code < 0 and np.unique(column.values[column.values < 0]).tolist() == [code])
    }


def _apply_candidate(column: Column, candidate: _Candidate, line_numbers: IntArray) -> Column:
    is_code = np.isin(column.values, candidate.codes)
    message = _MESSAGES[candidate.action].format(
        name=column.name,
        codes=format_list([f"{code:.12g}" for code in candidate.codes], conjunction="or"),
        code=candidate.codes[-1],
        lines=format_line_numbers(line_numbers[is_code]),
    )
    column = replace(column, notes=(*column.notes, message))
    if candidate.action == "keep":
        return column
    if candidate.action == "refuse":
        return replace(column, error=column.error or message)
    return replace(column, values=np.where(is_code, np.nan, column.values))
