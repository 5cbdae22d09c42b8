from pathlib import Path

import pytest

from explainer import InputError
from explainer.problem import problem_file
from explainer.problem.examples import load_examples
from explainer.problem.options import FIELDS, get_nondefault_options, make_problem
from explainer.problem.problem_file import load_problem, parse_problem, serialize_problem
from tests.support.commands import run_command

# Problem files as they have been saved. Every release must read them: add to these, never edit.
SAVED_PROBLEMS = [
    """
    title = "Größe"
    data = "homes.xlsx"
    sheet = "Prices"
    skip = 2
    decimal = "comma"
    missing = -999
    columns = ["size", "rooms", "price"]
    model = "logistic"
    target = "price"
    features = ["size", "size^2"]
    parameters = ["w1"]
    cost = "mse"
    l2 = 0.5
    seed = 3
    rate = 1e-07
    decay = 0.01
    epochs = 4
    tolerance = 1e-09
    scale = "mean-range"
    optimizer = "adam"
    beta = 0.8
    beta2 = 0.99
    eps = 1e-06
    multipliers = { w1 = 0.1 }
    batch = 2
    shuffle = true
    test = [2, 5]
    predict = [{ size = 1100.0, town = "Ashby" }]
    show = [0, "last"]
    notation = "wb"
    [fixed]
    b = 0.35
    [start]
    "θ₁" = -2.0
    """,
    'table = "x,y\\n1,2\\n"\nstart = "random"\ntest = 0.2\nsteps = 0',
    'objective = "x^2"',
    'data = "counts.csv"\nlikelihood = "poisson"\nl1 = 2',
    'objective = "x^T A x"\nshapes = { x = 2, A = "n x n" }\nfixed = { A = [[1, 2], [3, 4]] }',
]


@pytest.fixture(autouse=True)
def empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_saved_problems_parse_and_round_trip():
    problems = [parse_problem(text) for text in SAVED_PROBLEMS]
    assert {key for problem in problems for key in get_nondefault_options(problem)} == set(FIELDS)
    assert [parse_problem(serialize_problem(problem)) for problem in problems] == problems


def test_examples_list_introductory_first_and_have_descriptions():
    assert list(load_examples())[:6] == ["tiny", "houses", "prius", "two-houses", "homes", "rent"]
    for example in load_examples().values():
        assert example.description.endswith(".") and len(example.description) <= 72
        assert load_problem(example.name).title


def test_example_lookup_ignores_case_and_prefers_existing_file():
    assert load_problem("Two_Houses") == load_problem("two-houses")
    Path("houses").write_text("1 2\n")
    Path("rent").mkdir()
    assert load_problem("houses").data == "houses"
    assert load_problem("rent").test == (5,)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("hoses", "Did you mean houses?"),
        ("prices", "Did you mean prices.csv?"),
        ("prises.csv", "Did you mean prices.csv?"),
        ("zzz.toml", "The examples are tiny, houses"),
        ("no/such/file.csv", "no file or example called no/such/file.csv"),
        (".", "is a directory"),
    ],
)
def test_missing_source_error_suggests_closest_name(source, message):
    Path("prices.csv").touch()
    with pytest.raises(InputError, match=message):
        load_problem(source)


def test_data_path_is_relative_to_problem_file_unless_overridden():
    Path("class").mkdir()
    Path("class/p.TOML").write_text('data = "a.csv"')
    problem = load_problem("class/p.TOML")
    assert Path(problem.data) == Path("class/a.csv")
    assert load_problem("class/p.TOML", {"data": "b.csv"}).data == "b.csv"
    assert serialize_problem(problem, Path("elsewhere")) == 'data = "../class/a.csv"\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_load_problem_decodes_common_encodings(encoding):
    Path("p.toml").write_bytes('Title = "Größe"\r\nfeatures = "Fläche"\r\n'.encode(encoding))
    assert load_problem("p.toml") == make_problem({"title": "Größe", "features": ["Fläche"]})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"rate = 1\nmodel = y = w*x", "line 2.*straight quotes"),
        (b"rate = nan", "finite"),
        (b"data = { x = [1] }", "use table"),
        (b"show = " + b"[" * 5000, "p.toml"),
        (b"\x89PNG\x00\x01\x02\xff\x81", "p.toml"),
        (b"#" * 20_001, "the limit"),
    ],
)
def test_invalid_problem_file_error_names_cause(content, message, monkeypatch):
    monkeypatch.setattr(problem_file, "MAX_BYTES", 20_000)
    Path("p.toml").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_problem("p.toml")


def test_toml_syntax_error_quotes_line():
    with pytest.raises(InputError, match=r"line 2.*: rate = \.01\."):
        parse_problem("steps = 3\r\nrate = .01\r\n")


def test_start_of_overridden_model_is_refused_with_a_working_fix():
    command = 'run least-squares --model "y = X v + c" --cost mse --steps 1 --format json'
    assert "add --start random" in run_command(command).stderr
    assert run_command(f"{command} --start random").json["parameters"] == ["v", "c"]
