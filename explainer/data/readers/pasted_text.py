"""Conversion of tables pasted from program output, source code or web pages to delimited text."""

import re

from explainer.errors import InputError

_MAX_PASTE_LENGTH = 200_000  # characters; longer text is assumed to be a file
_BOX_DRAWING_TRANSLATION = str.maketrans("│┃┆║，", "||||,")
# Border and prompt lines. They are emptied, not removed, to preserve line numbers.
_BORDER_LINE = re.compile(
    r"^ *(?:[┌├╞└┏┡╔╠╚].*|>(?: ?| [a-z][\w.]*(?:\(.*\))?)|shape: \(\d+, \d+\)"
    r"|(?:\| --- +)+\||(?:\| (?:[iuf]\d\d|str) +)+\|"
    r"|import \w+ as \w+|\w+ =|\{\| .*|\|[-}])$",
    re.MULTILINE,
)
_SCALE_FACTOR = re.compile(r"^ *(1\.0e[-+]\d+) \*$", re.MULTILINE)
_TRUNCATION_MARKER = re.compile(
    r"^ *\.\.\.?(?: +\.\.\.)+ *$|^# . [\d,]+ more rows?\b", re.MULTILINE
)
# The prefix that a serial monitor adds to each line.
_TIMESTAMP = re.compile(r"^\d\d:\d\d:[\d.]{2,6} -> ", re.MULTILINE)
_KEY_VALUE = re.compile(
    r"([^\W\d][\w ()/°%]{0,40}?) *[:=] *((?:[-+]?\.?\d|nan)[^:=,;|\t]{0,40}?)"
    r"(?:[,;|\t]\s*| +(?=\w+ ?[:=])|$)"
)
_BRACKETED_RECORD = re.compile(r"[({]([^(){}\n]+)[)}] *[,;]? *\n?")
# R quotes each row name, and writes no header cell for that column.
_ROW_NAMES = re.compile(r'("[^"\n]+"([ ,;\t])(?:"[^"\n]+"\2)*"[^"\n]+")\n("\d+"\2(?!").*)')
_OUTPUT_PREFIX = re.compile(r"^(?:##|#>) ?", re.MULTILINE)  # R Markdown
_BULLET = re.compile(r"^ *(?:[-*•]|\d+\)|\[\d+,\]) +(?=[-−]?\d)", re.MULTILINE)
_LATEX = re.compile(
    r"\\(?:begin|end|caption|label|cline)\b.*|\\(?:hline|\w+rule|centering|text\w*|math\w+)\b"
    r"|\\\\|\\,|(?<!\\)[${}]|\\(?=[%$_#]|times)"
)
_NUMBERS = r"[-+−]?[.\d][-+−\d.eE,;\s]*"
# Bracketed numbers, optionally named: (1, 2), x = [1, 2, 3], x <- c(1, 2) or 'x': [1, 2].
_BRACKETED_NUMBERS = re.compile(rf"[(\[{{]\s*({_NUMBERS})[)\]}}]")
_ASSIGNMENT_PREFIX = re.compile(r"""([^\W\d][^,;\t=:<'"\n{]*)['"]? *(?:=|<-|:) *[\w.]*\(?$""")
_GROUP_DELIMITER = re.compile(r"(?:[\w.]+ *=)?(?:[\s,;()\[\]{}']|(?:np\.)?array|tensor)*")
# A name and its values with no brackets: x: 1, 2, 3, or Hours worked 1 2 3 4.
_NAMED_LIST = re.compile(
    rf"([^\W\d][^,;\t=:<]*)(?:=|<-|:) *({_NUMBERS})|([^\W\d][^,;|\t]*[^-\d\s.,;|]) +({_NUMBERS})"
)


def strip_decoration(text: str, source: str) -> str:
    """Return `text` without borders, prompts, timestamps, bullets and LaTeX markup.

    Raise InputError if it is a truncated printout or has a common scale factor.
    """
    if len(text) > _MAX_PASTE_LENGTH:
        return text
    if scale := _SCALE_FACTOR.search(text):
        raise InputError(
            f"The numbers in {source} are printed to the scale {scale[1]}. "
            "Print them in full (format long g), or save them as CSV."
        )
    # On long text, a substring test is much faster than the regular expression.
    if (".." in text or "more row" in text) and _TRUNCATION_MARKER.search(text):
        raise InputError(f"Rows are left out of the printout in {source}. Save the table as CSV.")
    if " -> " in text:
        text = _TIMESTAMP.sub("", text)
    if "\u3000" in text or "\xa0" in text:
        text = re.sub(r"\u3000|\xa0(?=[\xa0 ])|(?<=[\xa0 ])\xa0", " ", text)
    if match := _ROW_NAMES.match(text):
        names, delimiter, row = (re.sub('"[^"]*"', "_", group) for group in match.groups())
        if row.strip(delimiter).count(delimiter) == names.count(delimiter) + 1:
            text = f'""{delimiter}{text}'
    if re.search(r"^[^,;\t\n]*&.*\\\\", text, re.MULTILINE):
        text = _LATEX.sub("", text).replace("&", "\t")
    if all(map(_OUTPUT_PREFIX.match, filter(None, text.split("\n")))):
        text = _OUTPUT_PREFIX.sub("", text)
    rows = [line for line in text.split("\n")[1:] if re.search(r"\d", line)]
    if rows and all(map(_BULLET.match, rows)):
        text = re.sub(r"\[,\d+\]", "", _BULLET.sub("", text))
    translated = text.translate(_BOX_DRAWING_TRANSLATION)
    return _BORDER_LINE.sub(
        "", text if re.search(r"[,;\t]", text) and "│" not in text else translated
    )


def convert_log(text: str) -> str:
    """Return key-value lines such as "t=1, v=2" as tab-separated text, or "" for other text."""
    if len(text) > 10 * _MAX_PASTE_LENGTH:
        return ""
    if text.lstrip("[ \n").startswith(("(", "{")):
        text = _BRACKETED_RECORD.sub(r"\1\n", text.strip("[] \n"))
    names = [name for name, _ in _KEY_VALUE.findall(text[:1000].partition("\n")[0])]
    if len(names) < 2:
        return ""
    rows = [names]
    for line in map(str.strip, text.split("\n")):
        segments = _KEY_VALUE.split(line)
        if line and (segments[1::3] != names or any(segments[::3])):
            return ""
        rows.append(segments[2::3])
    return "\n".join(map("\t".join, rows))


def convert_bracketed_rows(text: str) -> str:
    """Return bracketed points or a matrix as delimited rows; other `text` is unchanged."""
    if len(text) > 10 * _MAX_PASTE_LENGTH or not _BRACKETED_NUMBERS.search(text[:1000]):
        return text
    first_line, _, remainder = text.partition("\n")
    header, body = (
        (first_line + "\n", remainder)
        if not re.search(r"=|[(\[{] *[-−.\d]", first_line)
        else ("", text)
    )
    segments = _BRACKETED_NUMBERS.split(body)
    if len(segments) == 1 or not all(map(_GROUP_DELIMITER.fullmatch, segments[::2])):
        return text
    rows = segments[1::2] if len(segments) > 3 else re.split("[;\n]+", segments[1].strip(";\n "))
    if "=" in "".join(segments[2::2]) or len(_split_values(rows[0])) < 2:
        return text
    delimiter = next((candidate for candidate in ";,\t " if candidate in header), "\t")
    delimiter = (
        "\t"
        if any(delimiter in value for row in rows for value in _split_values(row))
        else delimiter
    )
    return header + "".join(delimiter.join(_split_values(row)) + "\n" for row in rows)


def convert_column_lists(text: str) -> str:
    """Return one-list-per-column `text` as tab-separated rows, or "" for other text."""
    if len(text) > _MAX_PASTE_LENGTH:
        return ""
    columns = _parse_bracketed_lists(text) or _parse_bare_lists(text)
    has_named_rows = len(columns) >= max(map(len, columns), default=0)
    if has_named_rows or not 1 < len(columns) == len({column[0] for column in columns}):
        return ""
    if len(lengths := {len(column) - 1 for column in columns}) > 1:
        raise InputError(
            f"The lists have from {min(lengths)} to {max(lengths)} values. "
            "Give each of them one value for every row."
        )
    return "".join("\t".join(row) + "\n" for row in zip(*columns, strict=True))


def _parse_bracketed_lists(text: str) -> list[list[str]]:
    *segments, remainder = _BRACKETED_NUMBERS.split(text)
    columns = []
    for prefix, values in zip(segments[::2], segments[1::2], strict=True):
        name_match = _ASSIGNMENT_PREFIX.search(prefix[-200:])
        if not name_match or re.search(r"\d", prefix[: -len(name_match[0])]):
            return []
        columns.append([name_match[1].strip(), *_split_values(values)])
    return [] if re.search(r"\d", remainder) else columns


def _parse_bare_lists(text: str) -> list[list[str]]:
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    if len(lines) > 50 or not all(matches := [_NAMED_LIST.fullmatch(line) for line in lines]):
        return []
    columns = [
        [(match[1] or match[3]).strip(), *_split_values(match[2] or match[4])]
        for match in matches
        if match
    ]
    is_wide = len(columns) <= 6 and all(
        len(column) == len(columns[0]) > len(columns) + 1 for column in columns
    )
    return (
        columns
        if (is_wide and any(" " in column[0] for column in columns))
        or all(match and match[1] for match in matches)
        else []
    )


def _split_values(text: str) -> list[str]:
    """Return the values in `text`. With semicolons or spaces, a comma is part of a number."""
    text = " ".join(text.split()).strip(",; ")
    delimiter = ";" if ";" in text else "," if ", " in text or " " not in text else " "
    return [value.strip() for value in text.split(delimiter)]
