"""The meaning of one word of a model: a column, a definition, a parameter or a product."""

import re
from collections.abc import Sequence
from itertools import pairwise

from lark import Token
from sympy import Expr

from explainer.document import Role
from explainer.errors import InputError
from explainer.names import GREEK_LETTERS, normalize_name
from explainer.problem.schema import Problem
from explainer.symbolic.expressions import (
    Variable,
    make_row_mean,
    mul,
)
from explainer.symbolic.model.array_detection import has_array_notation, has_array_options
from explainer.symbolic.model.builder import MODEL_ROW_COUNT
from explainer.symbolic.model.columns import ColumnResolver, make_column_variable
from explainer.symbolic.model.identity_matrix import parse_identity_matrix
from explainer.symbolic.parsing.function_names import find_operation
from explainer.symbolic.parsing.identifiers import (
    find_barred_name,
    split_array_product,
    split_product,
    strip_row_index,
)
from explainer.symbolic.parsing.lexer import (
    NO_ROW_INDEX_MESSAGE,
    ROW_MARK,
    parse_statements,
)
from explainer.symbolic.parsing.parser import CONSTANTS, Group
from explainer.symbolic.parsing.text_checks import check_no_optimization_prefix, check_no_typos
from explainer.symbolic.parsing.unsupported_notation import PARAMETER_ADVICE
from explainer.symbolic.parsing.word_checks import (
    reject_array_entry,
    reject_capital_x,
    reject_function_name,
    reject_mean_name,
)

MAX_DEFINITIONS = 500
_FEATURE = re.compile(r"x([1-9]\d{0,8})?")
_ROW_MARK = re.compile(ROW_MARK)
_POWER = r" *(?:\^|\*\*)"


class WordResolver:
    """Resolves the words of `text`. Without `columns`, names that start with x are inputs."""

    def __init__(
        self,
        text: str,
        problem: Problem,
        columns: ColumnResolver | None,
        requires_arrays: bool = False,
    ) -> None:
        self.text, self.problem, self.columns = text, problem, columns
        self.listed_names = {normalize_name(name) for name in problem.parameters or ()}
        self.fixed_names = {normalize_name(name) for name in problem.fixed or ()}
        known_names = [*(columns.by_name if columns else ()), *self.listed_names, *self.fixed_names]
        initialized_names = problem.start if isinstance(problem.start, dict) else ()
        self.declared_names = (
            self.listed_names | self.fixed_names | set(map(normalize_name, initialized_names))
        )
        if problem.objective is not None:
            check_no_optimization_prefix(text, self.declared_names)
        self.statements = parse_statements(text, known_names)
        check_no_typos(text, known_names)
        if len(self.statements) > MAX_DEFINITIONS:
            raise InputError(f"A model may have {MAX_DEFINITIONS} definitions at most.")
        self.words = {
            normalize_name(token)
            for statement in self.statements
            for token in statement.tokens
            if token.type == "WORD"
        }
        # If a column such as t has no index, the v_i of v_i + a*t is an initial value.
        self.has_row_indices = columns and not any(
            word == "x" or columns.find(word) for word in self._find_unindexed_words()
        )
        # After a, b, c and d, an e that is raised to no power is the next parameter.
        is_e_parameter = self.words >= set("abcde") and not re.search(rf"\b\w?e{_POWER}", text)
        self.constant_names = (
            CONSTANTS.keys() - self.declared_names - ({"e"} if is_e_parameter else set())
        )
        self.defined_variables: dict[str, Variable] = {}
        self.arguments: tuple[str, ...] = ()
        self.has_arrays = (
            requires_arrays
            or has_array_options(problem)
            or has_array_notation(
                text, self.statements, problem.objective is not None, self._is_known
            )
        )
        self.declared_names |= set(map(normalize_name, problem.shapes or ()))

    def _is_known(self, word: str) -> bool:
        """Return whether `word` is a column, or a name that an option or a statement declares."""
        name = normalize_name(word)
        is_listed_data = name == "X" and self.columns is None and bool(self.listed_names)
        return (
            name in self.declared_names
            or any(name == normalize_name(statement.name or "") for statement in self.statements)
            or bool(self.columns and self.columns.index.find_all(word))
            or (is_listed_data and self.problem.objective is None)
        )

    def _find_unindexed_words(self) -> set[str]:
        """Return the words that have no row index and are outside every mean(...)."""
        words = set()
        for statement in self.statements:
            depth = 0  # of brackets, relative to the enclosing mean(...)
            for previous, token in pairwise([Token("END", ";"), *statement.tokens]):
                if token.type == "OPEN" and (depth or find_operation(previous) == "mean"):
                    depth += 1
                elif token.type == "CLOSE" and depth:
                    depth -= 1
                is_indexed = _ROW_MARK.match(self.text, token.end_pos or 0)
                if token.type == "WORD" and not depth and not is_indexed:
                    words.add(normalize_name(token))
        return words

    def is_data(self, word: str) -> bool:
        """Return whether `word` names a column of the table or stands for a feature."""
        is_column = self.columns is not None and bool(self.columns.index.find_all(word))
        return is_column or (self.problem.objective is None and bool(_FEATURE.fullmatch(word)))

    def _find_data_variable(self, word: str) -> Variable | None:
        """Return the variable for the column or feature that `word` names, or None."""
        is_declared = normalize_name(word) in self.listed_names | self.fixed_names
        is_design_matrix = word == "X" and self.has_arrays and self.problem.objective is None
        if is_design_matrix and not is_declared and not (self.columns and self.columns.find(word)):
            return make_column_variable(word)
        if self.columns is None:
            is_data = self.problem.objective is None and self._is_default_input(word)
            return (
                make_column_variable(normalize_name(word)) if is_data and not is_declared else None
            )
        if is_declared and word not in self.columns.by_name:
            return None
        if self.has_row_indices and not self.columns.find(word):
            word = strip_row_index(word)
        if (column := self.columns.find(word)) is not None:
            return self.defined_variables.get(column) or make_column_variable(
                self.columns.require_numeric(column)
            )
        if not (feature_match := _FEATURE.fullmatch(normalize_name(word))):
            return None
        # If x is the only feature, the x1 and x2 of (x - x1)(x - x2) are parameters.
        feature_count = len(self.problem.features or ()) or len(self.columns.by_name) - 1
        is_parameter = (
            feature_match[1]
            and "x" in self.words
            and not 1 < int(feature_match[1]) <= feature_count
        )
        return None if is_parameter else make_column_variable(feature_match[0])

    def _is_default_input(self, word: str) -> bool:
        """Return whether `word` is an input of a model that has no table."""
        if word == "t":
            return not any("x" in other.lower() for other in self.words - {"exp", "max"})
        # Beside x itself, the x0 of x - x0 is a parameter, as it is with a table.
        is_offset = "x" in self.words and re.fullmatch(r"x\d+", normalize_name(word))
        return word.startswith("x") and not is_offset

    def _resolve_word(self, word: str) -> Expr:
        name = normalize_name(word)
        if name in self.arguments:
            return Variable(name)
        if (
            expr := self.defined_variables.get(name)
            or self._find_mean(word)
            or self._find_data_variable(word)
        ):
            if "\u0302" in word and isinstance(expr, Variable) and expr.role is Role.INPUT:
                raise InputError(f"There is no column {word}. Define it, or leave out the hat.")
            return expr
        if name in self.constant_names:
            return CONSTANTS[name]
        if name not in self.listed_names | self.fixed_names:
            reject_function_name(
                word, lambda suffix: suffix == "x" or self._find_data_variable(suffix)
            )
            if (
                self.has_arrays
                and not self._is_known(word)
                and (factors := self._split_arrays(word))
            ):
                return mul(*map(self._resolve_word, factors))
            if name not in self.declared_names:
                if self.has_arrays and (identity := parse_identity_matrix(word)):
                    return identity
                self._check_implicit_parameter(word)
            if name not in self.declared_names and (factors := self._split_factors(word)):
                return mul(*map(self._resolve_word, factors))
            if (
                self.columns
                and word == "y"
                and not self.defined_variables.keys() & self.columns.by_name
            ):
                raise InputError(
                    "A model cannot read the actual value y. End it at the prediction, and put the "
                    f"error in the cost. {PARAMETER_ADVICE}"
                )
            if self.columns and (
                self.columns.index.find_typo_match(word) or not name.isidentifier()
            ):
                raise InputError(f"{self.columns.make_missing_error(word)} {PARAMETER_ADVICE}")
        return Variable(name, Role.PARAMETER)

    def _find_mean(self, word: str) -> Expr | None:
        """Return mean(x) for x̄ or xbar, unless the word is a column or a declared parameter."""
        averaged_name = find_barred_name(word)
        if (
            not averaged_name
            or self.problem.objective is not None
            or normalize_name(word) in self.declared_names
        ):
            return None
        if self.is_data(word):
            return None
        variable = self.defined_variables.get(averaged_name) or self._find_data_variable(
            averaged_name
        )
        if variable is None and averaged_name == "y":
            variable = Variable("y", Role.TARGET, is_per_row=True)
        return variable and Group(make_row_mean(variable, MODEL_ROW_COUNT))

    def _check_implicit_parameter(self, word: str) -> None:
        """Raise InputError if the word is notation for data, and so must not be learned."""
        if self.has_arrays:
            reject_array_entry(word, self.words.__contains__)
        if self.problem.objective is not None or (self.columns is None and self.listed_names):
            return
        reject_mean_name(word, self.is_data)
        if not self.is_data("X") and "X" not in self.defined_variables:
            reject_capital_x(word)
        if normalize_name(word) == "x_i" and "x" in self.words - self.defined_variables.keys():
            raise InputError(f"Write x_i for every x of the model, or for none. {PARAMETER_ADVICE}")
        if word == "i" and re.search(rf"{ROW_MARK}|[xy]_i\b", self.text):
            raise InputError(f"{NO_ROW_INDEX_MESSAGE} {PARAMETER_ADVICE}")
        if word == "\N{CYRILLIC SMALL LETTER HA}":
            raise InputError(
                f"This {word} is a Cyrillic letter. Type a Latin x. {PARAMETER_ADVICE}"
            )

    def _split_arrays(self, word: str) -> Sequence[str]:
        """Return the factors of a word such as Xw or W1x, or () for a name such as Wq in X Wq."""
        if not (factors := split_array_product(word)):
            return ()
        prefix, suffix = factors[0], "".join(factors[1:])
        if all(map(self._is_known, factors)):
            return factors
        # In Wh h the suffix is a subscript, and so it is if it names the result: Q = X Wq.
        is_subscript = re.search(rf"\b{re.escape(word)} *[*@ ] *{factors[1]}\d*\b", self.text) or (
            prefix == "W"
            and suffix != "x"
            and not self._is_known(suffix)
            and suffix not in self.words
        )
        return factors if prefix[0].isupper() and not is_subscript else ()

    def _split_factors(self, word: str) -> Sequence[str]:
        """Return the factors that are concatenated in `word`, or () if it is a single name."""
        is_objective, word_pattern = self.problem.objective is not None, rf"\b{re.escape(word)}"
        if (
            normalize_name(word) in GREEK_LETTERS
            or not (factors := split_product(word))
            or factors[1][0] == "_"
        ):
            return ()
        prefix, suffix = factors
        is_input_name = _FEATURE.fullmatch(suffix) or re.fullmatch("[^d]t", word)  # wx or kt
        if self._find_data_variable(suffix) and (self.columns or is_input_name):
            # In wx*x, wx is the weight of x and not w times x.
            data_pattern = rf"\b(?i:{re.escape(suffix)})\b"
            operator_pattern = "[*·×@ ]" if self.has_arrays else "[*·×]"
            term_pattern = (
                rf"{word_pattern} ?{operator_pattern} ?{data_pattern}"
                rf"|{data_pattern}\*{word_pattern}\b"
            )
            return () if re.search(term_pattern, self.text) else factors
        numbered_factors = re.findall(r"[a-z]\d+", word)  # as in w3x1x2
        if (
            len(numbered_factors) > 1
            and "".join(numbered_factors) == word
            and (is_objective or any(map(self._find_data_variable, numbered_factors)))
        ):
            return numbered_factors
        power_pattern = rf"{word_pattern}{_POWER} *(?![\d.])[-−( {{]*(\w*)"
        power_match = (
            re.search(power_pattern, self.text) if len(suffix) == 1 and suffix.isalpha() else None
        )
        if (
            power_match
            and suffix != "e"
            and re.fullmatch("[a-z]{2}", word)
            and self._find_data_variable(power_match[1])
        ):
            raise InputError(f"For a product, write {prefix}*{suffix}. {PARAMETER_ADVICE}")
        # In an objective that has x, ax is a product, but vx is ambiguous.
        has_variable = (
            is_objective
            and suffix in ("x", "y", "z")
            and suffix in self.words | self.declared_names
        )
        is_coefficient = (
            prefix in ("a", "b", "c", "x", "y", "z") or prefix in self.words | self.declared_names
        )
        if has_variable and not is_coefficient:
            raise InputError(f"For a product, write {prefix}*{suffix}. {PARAMETER_ADVICE}")
        is_product = (
            (power_match and suffix == "e")  # ae^(bx)
            or has_variable
            or (suffix in self.defined_variables and prefix[-1].isdigit())  # w2h
            or (is_objective and (set(factors) <= self.words or re.fullmatch("[xyz]{2,3}", word)))
        )
        return factors if is_product else ()
