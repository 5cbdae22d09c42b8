"""Random and corrupted tables: the reader returns the original numbers or raises InputError."""

import contextlib
import random

import numpy as np
import pytest

from explainer.data.readers import text as text_reader
from explainer.errors import InputError
from tests.support.seeds import list_seeds
from tests.support.tables import get_contents, join_notes, read_table

FRAGMENTS = [
    *'0123456789,,,;;\t\t  \n\n\n\n""..-+e%$()#|xyK\r\0\x01é€−',
    "Total",
    "NA",
    "1.186",
    "1,2\n",
]
STYLES = [
    (",", "{:.2f}".format),
    (",", '"${:,.2f}"'.format),
    (",", "{:.8e}".format),
    (";", lambda value: f"{value:,.2f}".translate(str.maketrans(",.", ".,"))),
    ("\t", lambda value: f"{value:.2f}".replace(".", ",")),
    ("\t", lambda value: f"{value:,.2f}".replace(",", " ")),
    ("  ", "{:12.2f}".format),
    (" ", "{:.2f}".format),
]


def generate_table_text(rng):
    """Return a randomly formatted table as text, and its expected columns."""
    row_count, column_count = rng.randint(4, 12), rng.randint(2, 5)
    values = [
        [round(rng.uniform(-1, 9) * 10 ** (column + 1), 2) for column in range(column_count)]
        for _ in range(row_count)
    ]
    delimiter, format_value = rng.choice(STYLES)
    has_labels = rng.random() < 0.4

    def format_line(label, cells):
        return delimiter.join([label] * has_labels + list(cells))

    names = [f"c{column}" for column in range(column_count)]
    lines = [format_line(f"r{i}", map(format_value, row)) for i, row in enumerate(values)]
    if rng.random() < 0.3:
        lines.insert(rng.randint(1, row_count - 1), rng.choice(["", "# a remark"]))
    if rng.random() < 0.3:
        lines += [""] * rng.randint(0, 1) + [
            format_line("Total", map(format_value, np.sum(values, axis=0)))
        ]
    preamble = rng.choice([[], ["Report"], ["# by me", "Results for 2024", ""]])
    footer = rng.choice([[], ["", "Source: the 2020 census"]])
    text = rng.choice(["\n", "\r\n"]).join([*preamble, format_line("name", names), *lines, *footer])
    return text, dict(zip(names, np.transpose(values).tolist(), strict=True))


def corrupt_text(rng, text):
    for _ in range(rng.randint(1, 6)):
        offset = rng.randint(0, len(text))
        text = text[:offset] + rng.choice([*FRAGMENTS, ""]) + text[offset + rng.randint(0, 9) :]
    return text


def assert_read_or_rejected(text):
    with contextlib.suppress(InputError), np.errstate(all="raise", under="ignore"):
        table = read_table(text)
        names = [column.name for column in table.columns]
        assert len(table) > 0
        assert len(set(names)) == len(names) > 0
        assert all(names)
        assert (" ".join(names) + join_notes(table)).isprintable()
        for column in table.columns:
            assert len(column.values) == len(table)
            assert not np.isinf(column.values).any()


def test_reader_recovers_randomly_formatted_tables():
    for seed in list_seeds(60):
        text, expected = generate_table_text(random.Random(seed))
        actual = get_contents(read_table(text))
        actual.pop("name", None)
        assert actual == expected, text


def test_reader_never_crashes_on_corrupted_text():
    for seed in list_seeds(60):
        rng = random.Random(seed)
        assert_read_or_rejected(corrupt_text(rng, generate_table_text(rng)[0]))
        assert_read_or_rejected("".join(rng.choices(FRAGMENTS, k=rng.randint(0, 40))))


@pytest.mark.parametrize(
    "footer", ["", "\n\n", "\n7,8,9\n", "5,,6\n", "1,inf,2\n", "1,nan,2\n", "1,1_0,2\n", "SUMS"]
)
def test_numeric_fast_path_matches_general_path(footer, monkeypatch):
    values = np.random.default_rng(0).uniform(0, 99, (1100, 3)).round(3)
    values[:, 0] = range(1100)
    rows = [*values, values.sum(axis=0)] if footer == "SUMS" else values
    text = "Title\nid,x,y\n" + "".join("{:g},{:.3f},{:.3f}\n".format(*row) for row in rows)
    text += footer.removeprefix("SUMS")
    fast_table = read_table(text)
    monkeypatch.setattr(text_reader, "_FAST_PATH_MIN_LINES", 10**9)
    general_table = read_table(text)
    assert get_contents(fast_table) == get_contents(general_table)
    assert fast_table.line_numbers.tolist() == general_table.line_numbers.tolist()
    assert join_notes(fast_table) == join_notes(general_table)
    assert fast_table.columns[0].is_index == general_table.columns[0].is_index
