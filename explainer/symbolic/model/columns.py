"""Resolution of column names, and selection of a model's features and target."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from sympy import Expr

from explainer.array_types import FloatArray
from explainer.document import Role
from explainer.errors import InputError
from explainer.names import NameIndex, normalize_name
from explainer.symbolic.expressions import Variable, find_variables
from explainer.symbolic.model.array_limits import MAX_CLASSES
from explainer.symbolic.model.definition import Feature
from explainer.symbolic.parsing.function_names import find_operation
from explainer.symbolic.parsing.parser import CONSTANTS, FormulaParser, parse_single_formula
from explainer.text_format import format_truncated_list, truncate_text

MAX_CATEGORIES = 50
_OPERATOR = re.compile(r"[^\w\s`]|[²³⁴-⁹]")
_NON_NUMERIC_MESSAGES = {
    "category": "The column {name} holds categories, not numbers. Name it in --features of the "
    "linear or logistic model, to get a 0-or-1 column for each.",
    "date": "The column {name} holds dates, not numbers. "
    "Add a column of years or of days since the start.",
    "empty": "The column {name} is empty, not numbers. Choose another column.",
    "text": "The column {name} holds text such as {example!r}, not numbers. "
    "Choose another, or retype it.",
}


class NeedsArraysError(InputError):
    """The data fit no scalar reading of the model, but may fit one with arrays."""


class ColumnLike(Protocol):
    """The attributes of a table column that model construction reads."""

    @property
    def name(self) -> str:
        """The column's header."""

    @property
    def kind(self) -> str:
        """The inferred type: number, yes-no, category, date, text or empty."""

    @property
    def levels(self) -> tuple[str, ...]:
        """The distinct values of a non-numeric column."""

    @property
    def is_index(self) -> bool:
        """Whether the column only labels the rows."""

    @property
    def values(self) -> FloatArray | tuple[float, ...]:
        """The value in each row, as a float."""

    @property
    def error(self) -> str:
        """The message to raise if the column is used, or "" if it is valid."""


@dataclass(frozen=True)
class PlaceholderColumn:
    """A column that the problem names although it has no data."""

    name: str
    kind: str = "number"
    levels: tuple[str, ...] = ()
    is_index: bool = False
    values: tuple[float, ...] = ()
    error: str = ""


def make_column_variable(name: str) -> Variable:
    """Return the per-row input variable for the column `name`."""
    return Variable(name, Role.INPUT, is_per_row=True)


def _is_binary(column: ColumnLike) -> bool:
    return column.kind == "yes-no" or (column.kind == "category" and len(column.levels) == 2)


def _is_numeric(column: ColumnLike) -> bool:
    """Return whether `column` is numeric, or all failed formulas, which must raise an error."""
    return column.kind == "number" or (column.kind == "empty" and bool(column.error))


def has_fractions(column: ColumnLike) -> bool:
    """Return whether `column` has a value that is not an integer."""
    return bool(np.any(np.asarray(column.values, float) % 1 > 0))


def _is_constant(column: ColumnLike) -> bool:
    """Return whether `column` has several rows, and the same value wherever it has one."""
    values = np.asarray(column.values)
    if column.error or len(values) < 2 or abs(values[0] - values[-1]) > 0:
        return False
    return bool(np.fmin.reduce(values) == np.fmax.reduce(values))


def list_classes(column: ColumnLike) -> dict[str, float]:
    """Return the sorted class labels of `column`, each with its value in `column.values`."""
    values = np.unique(np.asarray(column.values, float))
    values = values[~np.isnan(values)]
    if not 2 <= len(values) <= MAX_CLASSES:
        raise InputError(
            f"{column.name} has {len(values):,} distinct values, and a target can have from 2 to "
            f"{MAX_CLASSES} classes. Choose another --target."
        )
    if not column.levels:
        return {f"{value + 0:.15g}": value for value in values.tolist()}
    classes = {column.levels[int(value)]: value for value in values.tolist()}
    try:
        labels = sorted(classes, key=float)
    except ValueError:
        labels = sorted(classes, key=lambda label: (label.casefold(), label))
    return {label: classes[label] for label in labels}


def describe_unused_column(column: ColumnLike) -> str:
    """Return the name of an unused `column` with the reason: id (row labels)."""
    kinds = {"date": "dates", "category": "categories", "empty": "empty"}
    kind = "constant" if column.kind in ("number", "yes-no") else kinds.get(column.kind, "text")
    return f"{column.name} ({'row labels' if column.is_index else kind})"


class ColumnResolver:
    """Resolves user-typed column names, targets and features against a table's columns."""

    def __init__(self, columns: Sequence[ColumnLike]) -> None:
        self.by_name = {column.name: column for column in columns}
        self.index = NameIndex(self.by_name)
        self.row_count = max((len(column.values) for column in columns), default=0)

    def find(self, query: str) -> str | None:
        """Return the column name that matches `query`, or None. Raise InputError if ambiguous."""
        matches = self.index.find_all(query)
        if len(matches) > 1:
            raise InputError(f"{query} is ambiguous. {self.index.format_advice(query, 'columns')}")
        return matches[0] if matches else None

    def make_missing_error(self, query: str) -> InputError:
        """Return the error for a `query` that matches no column."""
        return InputError(
            f"There is no column {query}. {self.index.format_advice(query, 'columns')}"
        )

    def find_by_category(self, word: str) -> str | None:
        """Return the name of the categorical column that has `word` as a level, or None."""
        return self._columns_by_category.get(word.casefold()) if len(word) > 2 else None

    @cached_property
    def _columns_by_category(self) -> dict[str, str]:
        columns = (
            column for column in reversed(self.by_name.values()) if column.kind == "category"
        )
        return {level.casefold(): column.name for column in columns for level in column.levels}

    def require_numeric(self, name: str) -> str:
        """Return `name`. Raise InputError unless that column is numeric or binary."""
        column = self.by_name[name]
        if column.error:
            raise InputError(column.error)
        if column.kind == "number" or _is_binary(column):
            return name
        template = _NON_NUMERIC_MESSAGES.get(column.kind, _NON_NUMERIC_MESSAGES["text"])
        example = truncate_text("".join(column.levels[:1]), 30)
        raise InputError(template.format(name=name, example=example))

    def is_multiclass(self, name: str) -> bool:
        """Return whether the column `name` is text with three or more categories."""
        column = self.by_name[name]
        return column.kind in ("category", "text") and len(column.levels) > 2

    def has_class_labels(self, name: str) -> bool:
        """Return whether the column `name` has three or more labels that rows share."""
        column = self.by_name[name]
        has_repeated_words = 2 * len(column.levels) <= self.row_count and not any(
            label.lstrip("-")[:1].isdigit() for label in column.levels
        )
        return self.is_multiclass(name) and (column.kind == "category" or has_repeated_words)

    def require_target(self, name: str, allows_classes: bool) -> str:
        """Return `name`. Raise InputError unless that column can be predicted."""
        column = self.by_name[name]
        if self.is_multiclass(name) and not column.error:
            if allows_classes:
                return name
            if self.has_class_labels(name):
                raise NeedsArraysError(
                    f"{name} has {len(column.levels)} categories, but this model predicts one "
                    "number. Use --model softmax, or add a yes-or-no column for one category."
                )
        return self.require_numeric(name)

    def select_target(
        self,
        requested: str | None,
        input_columns: Collection[str],
        is_classification: bool,
        allows_classes: bool = False,
    ) -> str:
        """Return the target column: `requested`, else y, else the last non-constant one."""
        if requested is not None:
            if (name := self.find(requested)) is None:
                raise self.make_missing_error(requested)
            return self.require_target(name, allows_classes)
        candidates = [
            column
            for column in self.by_name.values()
            if column.name not in input_columns and not column.is_index
        ]
        class_columns = [column for column in candidates if column.kind in ("category", "yes-no")]
        needs_classes = allows_classes and is_classification and class_columns
        if needs_classes:  # a y with fractions is a coordinate, not a label
            candidates = [column for column in candidates if not has_fractions(column)]
        for default_name in ("y", "Y"):
            if any(column.name == default_name for column in candidates):
                return self.require_target(default_name, allows_classes)
        if needs_classes:
            return self.require_target(class_columns[-1].name, allows_classes)
        nonconstant_columns = [
            column
            for column in candidates
            if (_is_numeric(column) or _is_binary(column)) and not _is_constant(column)
        ]
        if nonconstant_columns and len(nonconstant_columns) + len(input_columns) >= 2:
            candidates = nonconstant_columns
        eligible_columns = [column for column in candidates if _is_numeric(column)]
        if is_classification or len(eligible_columns) + len(input_columns) < 2:
            eligible_columns = [
                column for column in candidates if _is_numeric(column) or _is_binary(column)
            ]
        if not eligible_columns:
            raise InputError(
                "No column of numbers is left to predict. Name one with --target. "
                f"{self.index.format_advice('', 'columns')}"
            )
        return self.require_numeric(eligible_columns[-1].name)

    def select_default_features(self, targets: Collection[str]) -> list[Feature]:
        """Return a feature for each numeric or yes-no column that is not in `targets`.

        Constant and index columns are used only if there are no others.
        """
        candidates = [
            column
            for column in self.by_name.values()
            if (_is_numeric(column) or column.kind == "yes-no") and column.name not in targets
        ]
        nonconstant_columns = [
            column for column in candidates if not _is_constant(column)
        ] or candidates
        selected_columns = [
            column for column in nonconstant_columns if not column.is_index
        ] or nonconstant_columns
        if not selected_columns:
            others = [column for name, column in self.by_name.items() if name not in targets]
            descriptions = format_truncated_list(list(map(describe_unused_column, others)))
            raise InputError(
                f"There is no column of numbers to predict {', '.join(targets)} from"
                f"{f', only {descriptions}' if others else ''}. Write one as plain numbers, or "
                "name a column of categories with --features."
            )
        return [
            Feature(make_column_variable(self.require_numeric(column.name)), label=column.name)
            for column in selected_columns
        ]

    def parse_features(self, texts: Sequence[str]) -> list[Feature]:
        """Return the features for `texts`, each a column name or a formula of columns.

        A categorical column gives one indicator for each level but the first.
        """
        if len(texts) == 1 and not self.find(texts[0]):
            first, *others = texts[0].split()
            if others and self.find(first) and self.find(re.split(r"[\^*²]", others[0])[0] or "?"):
                raise InputError(
                    f"Put commas between features, as in {first},{others[0]}. "
                    f"For a product, write {first}*{others[0]}."
                )
        return [*self._parse_feature(text.strip()) for text in texts]

    def _parse_feature(self, text: str) -> list[Feature]:
        name = self.find(text.strip("`"))
        if name is None:
            return [Feature(self._parse_formula(text), label=text)]
        # Name lookup ignores punctuation, but log(age) must not match the column log_age.
        if _OPERATOR.findall(text) not in ([], _OPERATOR.findall(name)):
            with suppress(InputError):
                return [Feature(self._parse_formula(text), label=text)]
        column = self.by_name[name]
        if column.kind != "category" or _is_binary(column) or column.error:
            return [Feature(make_column_variable(self.require_numeric(name)), label=name)]
        if not 2 <= len(column.levels) <= MAX_CATEGORIES:
            raise InputError(
                f"The column {name} has {len(column.levels)} distinct values, and a feature can "
                f"have from 2 to {MAX_CATEGORIES}. Leave it out of --features."
            )
        # The first level is the reference level, which the intercept represents.
        levels = list(enumerate(column.levels))[1:]
        return [
            Feature(make_column_variable(name), code, f"{name} = {level}") for code, level in levels
        ]

    def _parse_formula(self, text: str) -> Expr:
        def resolve_word(word: str) -> Expr:
            if (name := self.find(word)) is not None:
                return make_column_variable(self.require_numeric(name))
            if normalize_name(word) in CONSTANTS:
                return CONSTANTS[normalize_name(word)]
            raise self.make_missing_error(word)

        words = text.split()
        are_all_known = all(self.find(word) or find_operation(word) for word in words)
        if len(words) > 1 and "".join(words).isalpha() and not are_all_known:
            raise self.make_missing_error(text)
        formula = parse_single_formula(FormulaParser(text, resolve_word), self.by_name)
        if not find_input_columns([Feature(formula)]):
            raise InputError(f"The feature {text} reads no column. Name a column of the table.")
        return formula


def find_input_columns(features: Sequence[Feature]) -> set[str]:
    """Return the names of the columns that `features` read."""
    variables = (*find_variables(feature.formula) for feature in features)
    return {variable.name for variable in variables if variable.role is Role.INPUT}
