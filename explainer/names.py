"""Normalization and fuzzy matching of user-typed names."""

import difflib
import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from itertools import chain

# fmt: off
GREEK_LETTERS = {
    "alpha": "α", "beta": "β", "gamma": "γ", "delta": "δ", "epsilon": "ε", "zeta": "ζ", "eta": "η",
    "theta": "θ", "kappa": "κ", "lambda": "λ", "mu": "μ", "nu": "ν", "xi": "ξ", "pi": "π",
    "rho": "ρ", "sigma": "σ", "tau": "τ", "phi": "φ", "chi": "χ", "psi": "ψ", "omega": "ω",
}
_COMMON_PARAMETER_NAMES = {
    *GREEK_LETTERS, "amp", "base", "bias", "coef", "const", "decay", "gain", "int", "intercept",
    "level", "mean", "offset", "peak", "phase", "rate", "scale", "shift", "slope", "start", "top",
    "weight", "width",
}
# fmt: on
# The hat of an estimate is dropped: β̂₁ is the parameter β₁.
_ACCENTS = {"ŷ": "yhat", "\u0302": "", "ȳ": "ybar", "\u0304": "bar", "\u0305": "bar"}
_ASCII_SPELLINGS = str.maketrans(
    {letter: word for word, letter in GREEK_LETTERS.items()} | _ACCENTS
)
_UNIT_SUFFIX = re.compile(r"\s*[(\[][^()\[\]]*[)\]]\s*$")
_MIN_FUZZY_LETTERS = 3  # shorter names are case-sensitive, as b and B are


@lru_cache(maxsize=2**14, typed=True)  # a lark Token also compares by its type
def normalize_name(name: str) -> str:
    """Return the normal form of `name`: theta1 for θ₁, θ1, theta_1, theta[1] and theta1."""
    if name.isascii() and name.isalnum():
        return str(name)
    normalized = unicodedata.normalize("NFKC", name.strip()).translate(_ASCII_SPELLINGS)
    normalized = re.sub(r"_\{([^\W\d]\w*)\}$", r"_\1", normalized)
    return re.sub(r"(?:_\{?(\d+|hat)\}?|(?:\^\{?)?\[(\d+)\]\}?)$", r"\1\2", normalized)


def _fold_name(name: str) -> str:
    """Return the normal form of `name` without case, accents, spaces and punctuation."""
    decomposed = unicodedata.normalize("NFKD", normalize_name(name)).casefold()
    return "".join(filter(str.isalnum, decomposed))


def _supports_fuzzy_match(name: str) -> bool:
    return sum(map(str.isalpha, name)) >= _MIN_FUZZY_LETTERS


def _strip_unit(name: str) -> str:
    stem = _UNIT_SUFFIX.sub("", name)
    return _fold_name(stem) if _supports_fuzzy_match(stem) else normalize_name(stem)


def _group_names(names: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(key(name), []).append(name)
    return groups


def _extract_words(name: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]{3,}", normalize_name(name).casefold()))


def _is_within_one_edit(first: str, second: str) -> bool:
    """Return whether the strings differ by at most one insertion, deletion, change or swap."""
    prefix_length = next(
        (index for index, letter in enumerate(first) if letter != second[index : index + 1]),
        len(first),
    )
    first, second = first[prefix_length:], second[prefix_length:]
    return second in (first[1:], first[1::-1] + first[2:]) or second[1:] in (first, first[1:])


def is_column_like_word(name: str) -> bool:
    """Return whether `name` is likelier a column than a parameter: time, but not k or slope."""
    return bool(re.fullmatch("[a-z]{4,}", name)) and name not in _COMMON_PARAMETER_NAMES


def is_common_parameter_name(name: str) -> bool:
    """Return whether `name` is a Greek letter or a common name for a parameter, such as slope."""
    return name in _COMMON_PARAMETER_NAMES


def format_suggestion(suggestion: str | None, fallback: str = "") -> str:
    """Return "Did you mean ...?" for `suggestion`, or `fallback` if there is none."""
    return f"Did you mean {suggestion}?" if suggestion else fallback


class NameIndex:
    """Looks up a name exactly, then ignoring case and spacing, then ignoring its unit suffix."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = list(names)
        self._name_set = set(self.names)

    @cached_property
    def _by_normalized_name(self) -> dict[str, list[str]]:
        return _group_names(self.names, normalize_name)

    @cached_property
    def _by_folded_name(self) -> dict[str, list[str]]:
        return _group_names(self.names, _fold_name)

    @cached_property
    def _by_unitless_name(self) -> dict[str, list[str]]:
        return _group_names(filter(_UNIT_SUFFIX.search, self.names), _strip_unit)

    @cached_property
    def _fuzzy_candidates(self) -> dict[str, str]:
        groups = self._by_unitless_name | self._by_folded_name
        return {key: names[0] for key, names in groups.items() if _supports_fuzzy_match(names[0])}

    def find_all(self, query: str) -> list[str]:
        """Return the names that match `query`. More than one means that it is ambiguous."""
        if not self.names:
            return []
        if query in self._name_set:
            return [query]
        if matches := self._by_normalized_name.get(normalize_name(query)):
            return matches
        if not _supports_fuzzy_match(query):
            return self._by_unitless_name.get(normalize_name(query), [])
        key = _fold_name(query)
        return self._by_folded_name.get(key) or self._by_unitless_name.get(key, [])

    def find(self, query: str) -> str | None:
        """Return the only name that matches `query`, or None if there are none or several."""
        matches = self.find_all(query)
        return matches[0] if len(matches) == 1 else None

    def find_close_match(self, query: str, cutoff: float = 0.75) -> str | None:
        """Return the name most similar to `query`, or None if the similarity is below `cutoff`."""
        if not _supports_fuzzy_match(query):
            return None
        close_matches = difflib.get_close_matches(
            _fold_name(query), self._fuzzy_candidates, n=1, cutoff=cutoff
        )
        return self._fuzzy_candidates[close_matches[0]] if close_matches else None

    def find_typo_match(self, query: str) -> str | None:
        """Return a name within one edit of `query` that has the same first letter, or None.

        This is stricter than `find_close_match`: weight is no typo for height, nor temp0 for temp.
        """
        if not _supports_fuzzy_match(query):
            return None
        key, candidates = _fold_name(query), self._fuzzy_candidates
        segments = re.split(r"_|(?=\d+$)", normalize_name(query), maxsplit=1)
        if key in _COMMON_PARAMETER_NAMES or candidates.keys() & map(_fold_name, segments):
            return None
        for candidate_key, name in candidates.items():
            if candidate_key[:1] == key[:1] and _is_within_one_edit(key, candidate_key):
                return name
        return None

    def find_similar(self, query: str) -> str | None:
        """Return a name that differs by case, shares a word or is a close match, or None."""
        folded_matches = self._by_folded_name.get(_fold_name(query), [])
        word_matches = (name for name in self.names if _extract_words(name) & _extract_words(query))
        return next(chain(folded_matches, word_matches), None) or self.find_close_match(query)

    def expand_abbreviation(self, query: str) -> str | None:
        """Return the name that `query` abbreviates, as slp does sleep, or None."""
        key = _fold_name(query)
        if len(key) < 2 or not key.isalpha() or key in _COMMON_PARAMETER_NAMES:
            return None
        pattern = re.compile("".join(f"(?>.*?{letter})" for letter in key))
        for candidate_key, name in self._fuzzy_candidates.items():
            if candidate_key[0] == key[0] and pattern.match(candidate_key):
                return name
        return None

    def format_advice(self, query: str, plural_noun: str, max_count: int = 12) -> str:
        """Return advice for an unresolved `query`: a suggestion, or up to `max_count` names."""
        if len(matches := self.find_all(query)) > 1:
            return f"It could mean {' or '.join(matches)}: type one of them exactly."
        suffix = f" and {len(self.names) - max_count} more" if len(self.names) > max_count else ""
        listing = f"The {plural_noun} are {', '.join(self.names[:max_count])}{suffix}."
        return format_suggestion(self.find_close_match(query, cutoff=0.6), listing)
