"""Conversion of rendered terminal lines to plain text."""


def get_line_text(line):
    return "".join(segment.text for segment in line)


def get_line_texts(rendered):
    return [get_line_text(line) for line in rendered.lines]
