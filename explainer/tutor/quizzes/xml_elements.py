"""Construction and serialization of the XML that both quiz formats use."""

import hashlib
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>'


def make_element(tag: str, *content: Element | str, **attributes: str) -> Element:
    """Return an element whose `content` is one string, or its children."""
    element = Element(tag, attributes)
    for item in content:
        if isinstance(item, str):
            element.text = item
        else:
            element.append(item)
    return element


def serialize_xml(root: Element) -> bytes:
    """Return `root` as a UTF-8 file."""
    return f"{_DECLARATION}\n{ElementTree.tostring(root, encoding='unicode')}\n".encode()


def format_xml_number(value: float) -> str:
    """Return `value` without floating-point noise or separators."""
    return f"{value + 0.0:.13g}"


class ImageStore(dict[str, bytes]):
    """PNG images by file name, whose URLs start with `url_prefix`."""

    def __init__(self, url_prefix: str) -> None:
        self._url_prefix = url_prefix

    def add_image(self, image: bytes) -> str:
        """Store `image` under a name that its content determines, and return its URL."""
        name = f"figure-{hashlib.sha256(image).hexdigest()[:12]}.png"
        self[name] = image
        return self._url_prefix + name
