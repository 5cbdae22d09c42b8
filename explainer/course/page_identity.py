"""The keys by which stored progress recognizes a page after its lesson has been edited."""

import re
import zlib
from collections import Counter
from typing import NamedTuple

_PAGE_HEADING = re.compile(r"^ {0,3}##[ \t]+(.*?)(?:[ \t]+#+)?[ \t]*$", re.MULTILINE)
_FORMER_TITLE = re.compile(r"<!--\s*was:(.*?)-->", re.DOTALL)
_PROMPT = re.compile(r"^ {0,3}###[ \t].*", re.MULTILINE)
_ANSWER = re.compile(r"(?:\[x\]|\b(?:number|formula|goal):)[ \t].*", re.IGNORECASE)


class PageIdentity(NamedTuple):
    """A page's title, and `keys`, any one of which identifies the page."""

    title: str
    has_question: bool
    keys: frozenset[str]


def scan_pages(text: str) -> tuple[PageIdentity, ...]:
    """Return the identities of the pages in `text`, a lesson without its fenced blocks.

    The keys are the title, former titles, and checksums of the question's prompt and answer.
    Except for a title, a key that two pages share identifies neither.
    """
    _, *sections = _PAGE_HEADING.split(text)
    pages = []
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        keys = {title, *map(str.strip, _FORMER_TITLE.findall(body))}
        if prompt := _PROMPT.search(body):
            lines = [prompt[0], *_ANSWER.findall(body, prompt.end())[:1]]
            keys |= {f"#{zlib.crc32(' '.join(line.split()).encode()):08x}" for line in lines}
        pages.append(PageIdentity(title, bool(prompt), frozenset(keys)))
    counts = Counter(key for page in pages for key in page.keys)
    shared_keys = {key for key, count in counts.items() if count > 1}
    return tuple(page._replace(keys=page.keys - shared_keys | {page.title}) for page in pages)
