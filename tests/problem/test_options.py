import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from explainer import InputError
from explainer.problem.option_types import OPTION_TYPES
from explainer.problem.options import (
    FIELDS,
    format_option_value,
    format_shell_options,
    make_problem,
    parse_option,
    update_problem,
)

PARSE_CASES = [
    ("features", "size,rooms", ("size", "rooms")),
    ("features", "max(a,b), c", ("max(a,b)", "c")),
    ("features", '`a, b`^2,"Price, net"', ("`a, b`^2", "Price, net")),
    ("features", "[size, rooms]", ("size", "rooms")),
    ("features", "Size (m², net)", ("Size (m², net)",)),
    ("features", ["Price, net"], ("Price, net",)),
    ("columns", [2023, "`a b`"], ("2023", "a b")),
    ("start", "θ₀=1,theta1=2", {"θ₀": 1, "theta1": 2}),
    ("start", "{ a = −1/4 b = 2e3 }", {"a": -0.25, "b": 2000}),
    ("start", "Random", "random"),
    ("predict", "hours studied=4, town=Ashby", ({"hours studied": 4, "town": "Ashby"},)),
    ("predict", "size=1\nsize=2", ({"size": 1}, {"size": 2})),
    ("predict", {"size": 1100}, ({"size": 1100},)),
    ("test", "0.2", 0.2),
    ("test", "20%", 0.2),
    ("test", "5", (5,)),
    ("test", 1, (1,)),
    ("test", "5, 2 5", (2, 5)),
    ("test", 0, None),
    ("rate", "1e-7", 1e-7),
    ("rate", "0,001", 0.001),
    ("rate", "2×10⁻³", 0.002),
    ("start", "−3", {"*": -3}),
    ("start", 3, {"*": 3}),
    ("predict", "5\nAshby", ({"*": 5}, {"*": "Ashby"})),
    ("predict", [5, 6.5], ({"*": 5}, {"*": 6.5})),
    ("steps", "1 500", 1500),
    ("rate", 1, 1.0),
    ("rate", "AUTO", "auto"),
    ("steps", "1,500", 1500),
    ("steps", 1e4, 10_000),
    ("show", "0, 1,Last", (0, 1, "last")),
    ("show", '[0, "last"]', (0, "last")),
    ("predict", "[{ a = 1, b = 2 }, { a = 3 }]", ({"a": 1, "b": 2}, {"a": 3})),
    ("show", 3, (3,)),
    ("scale", "Z-Score", "zscore"),
    ("scale", "mean_range", "mean-range"),
    ("cost", "Log_Loss", "log-loss"),
    ("cost", "mean((Y - yhat)^2)", "mean((Y - yhat)^2)"),
    ("model", "Logistic", "logistic"),
    ("model", ["z = w*x", "y = tanh(z)"], "z = w*x\ny = tanh(z)"),
    ("shuffle", "yes", True),
]


@pytest.mark.parametrize(("key", "raw_value", "value"), PARSE_CASES)
def test_parse_option_accepts_common_notations(key, raw_value, value):
    assert parse_option(key, raw_value) == value


@pytest.mark.parametrize(("key", "value"), [(key, value) for key, _, value in PARSE_CASES if value])
def test_format_option_value_round_trips(key, value):
    assert parse_option(key, format_option_value(value)) == value


@pytest.mark.parametrize(
    ("key", "raw_value", "message"),
    [
        ("rate", "-0.1", "rate must be a number above 0"),
        ("rate", "nan", "finite"),
        ("rate", float("inf"), "finite"),
        ("rate", True, "rate must be"),
        ("rate", "1,500", "decimal point"),
        ("rate", "0.1,0.01", "decimal point"),
        ("predict", "1,100", "size=1100"),
        ("fixed", "3", "w=1,b=2"),
        ("rate", "1/0", "rate must be"),
        ("start", "a=1e999", "finite"),
        ("start", "a=1,a=2", "a is given twice"),
        ("start", "1,two", "w=1,b=2"),
        ("predict", "size=1,100", "thousands separators"),
        ("predict", "size=NaN", "finite"),
        ("predict", {"size": float("nan")}, "finite"),
        ("steps", "2.5", "whole number"),
        ("steps", "1.000", "whole number"),
        ("steps", 10**9, "100,000,000"),
        ("test", "1.5", "fraction below 1"),
        ("test", "0,2", "row numbers from 1"),
        ("scale", "zscor", "Did you mean zscore?"),
        ("batch", 0, "1 or more"),
        ("model", "", "not empty"),
        ("target", ["a", "b"], "one column"),
    ],
)
def test_parse_option_error_names_key_and_expected_format(key, raw_value, message):
    with pytest.raises(InputError) as error:
        parse_option(key, raw_value)
    assert str(error.value).startswith(key)
    assert message in str(error.value)


ARBITRARY_VALUES = st.recursive(
    st.text("ab=,;.1-e/%`\"'([{}]) \n") | st.floats() | st.integers() | st.booleans(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab"), inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.sampled_from(list(FIELDS)), ARBITRARY_VALUES)
def test_parse_option_is_idempotent_or_raises_input_error(key, value):
    try:
        parsed = parse_option(key, value)
    except InputError as error:
        assert str(error).startswith(f"{key} must be")
    else:
        assert parsed is None or parse_option(key, parsed) == parsed


def test_option_types_cover_every_key():
    assert list(OPTION_TYPES) == list(FIELDS)


@pytest.mark.parametrize(
    ("unknown_key", "expected_key"), [("stepz", "steps"), ("learning_rate", "rate")]
)
def test_unknown_key_error_suggests_closest_key(unknown_key, expected_key):
    with pytest.raises(InputError, match=f"{unknown_key}. Did you mean {expected_key}"):
        make_problem({unknown_key: 3})


@pytest.mark.parametrize(
    ("initial_options", "changes"),
    [
        ({"table": "x,y\n1,2"}, {"data": "a.csv"}),
        ({"data": "a.csv"}, {"table": "x,y\n1,2"}),
        ({"epochs": 2}, {"steps": 3}),
        ({"steps": 2}, {"epochs": 3}),
        ({"objective": "x^2"}, {"model": "y = w*x"}),
        ({"table": "x,y\n1,2", "cost": "mae"}, {"objective": "x^2"}),
    ],
)
def test_exclusive_keys_are_reset_on_update_and_rejected_together(initial_options, changes):
    assert update_problem(make_problem(initial_options), changes) == make_problem(changes)
    with pytest.raises(InputError, match="not both"):
        make_problem(initial_options | changes)


def test_update_problem_resets_key_given_none():
    assert update_problem(make_problem({"rate": 2, "l2": 1}), {"rate": None}) == make_problem(
        {"l2": 1}
    )


def test_format_shell_options_quotes_arguments():
    changes = {"rate": 1e-7, "shuffle": True, "features": ("x", "x^2"), "steps": None}
    changes["predict"] = ({"a b": 1.0}, {"a b": 2.5})
    assert shlex.split(format_shell_options(changes)) == [
        *("--rate", "1e-7", "--shuffle", "--features", "x,x^2"),
        *("--predict", "a b=1", "--predict", "a b=2.5"),
    ]
