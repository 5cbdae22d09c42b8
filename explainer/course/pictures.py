"""Loading of a lesson's pictures.

Each is decoded and encoded again as a bitmap, so no script, link or metadata reaches the output.
"""

import io
import os
import re
import warnings
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

lazy import typst
lazy from PIL import Image, ImageOps

from explainer.document import Picture, Text
from explainer.errors import InputError
from explainer.files import read_limited_bytes
lazy from explainer.rendering.png import rasterize_svg

MAX_PICTURE_BYTES = 5_000_000
MAX_PICTURE_PIXELS = 25_000_000

_MAX_STORED_SIZE = (1600, 1600)  # pixels
_BITMAP_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
_URL_PREFIX = re.compile(r"[a-z][a-z0-9+.-]+:|//", re.IGNORECASE)
_INTERNAL_REFERENCE = re.compile(r"#|data:image/(png|jpe?g|gif|webp)[;,]")


def resolve_picture_path(target: str, lesson_path: Path) -> Path:
    """Return the real path of the image `target`. Raise InputError unless it is a local file."""
    name = unquote(target)
    if _URL_PREFIX.match(name):
        raise InputError("A picture cannot be a URL. Save it beside the lesson, and name the file.")
    directory = Path(os.path.realpath(lesson_path.parent))
    path = Path(os.path.realpath(directory / name.replace("\0", "?")))
    if not path.is_relative_to(directory):
        raise InputError(
            f"The picture {name} is outside the lesson's directory. Copy it beside the lesson."
        )
    if not os.path.isfile(path):
        raise InputError(f"There is no picture file {name} in {lesson_path.parent.absolute()}.")
    return path


def load_picture(target: str, caption: Text, lesson_path: Path) -> Picture:
    """Return the picture in the file `target`, which is relative to `lesson_path`."""
    path, name = resolve_picture_path(target, lesson_path), unquote(target)
    size_limit_message = (
        f"The picture {name} is larger than {MAX_PICTURE_BYTES // 10**6} MB. Save a smaller copy."
    )
    content = read_limited_bytes(path, MAX_PICTURE_BYTES, size_limit_message)
    convert = _convert_svg if path.suffix.lower() == ".svg" else _convert_bitmap
    return Picture(caption, *convert(content, name))


@lru_cache(maxsize=8)
def _convert_bitmap(content: bytes, name: str) -> tuple[bytes, int, int]:
    """Return `content` as a JPEG if it is one or else as a PNG, and its width and height."""
    pixel_limit_error = InputError(
        f"The picture {name} has more than {MAX_PICTURE_PIXELS // 10**6} million pixels. "
        "Save a smaller copy."
    )
    try:
        with warnings.catch_warnings(action="ignore"):  # the stricter limit below applies
            source = Image.open(io.BytesIO(content), formats=_BITMAP_FORMATS)
        if source.width * source.height > MAX_PICTURE_PIXELS:
            raise pixel_limit_error
        is_jpeg = source.format in ("JPEG", "MPO")
        image = ImageOps.exif_transpose(source).convert("RGB" if is_jpeg else "RGBA")
    except Image.DecompressionBombError:
        raise pixel_limit_error from None
    except InputError:
        raise
    except OSError, ValueError, SyntaxError:
        raise InputError(
            f"The picture {name} is not a valid PNG, JPEG, GIF, WebP or SVG file."
        ) from None
    image.thumbnail(_MAX_STORED_SIZE)
    image.info.clear()
    image.save(output := io.BytesIO(), "JPEG" if is_jpeg else "PNG", quality=90)
    return output.getvalue(), image.width, image.height


@lru_cache(maxsize=8)
def _convert_svg(content: bytes, name: str) -> tuple[bytes, int, int]:
    """Return the SVG `content` as a PNG, and its width and height in CSS pixels."""
    try:
        root = ElementTree.fromstring(content)
        for element in root.iter():
            for key, value in element.items():
                is_resource = key.endswith("href") and element.tag.rpartition("}")[2] != "a"
                if is_resource and not _INTERNAL_REFERENCE.match(value):
                    raise InputError(
                        f"The picture {name} links to another file, {value[:60]}. "
                        "Embed that in it as PNG or JPEG, or save the whole picture as PNG."
                    )
        return rasterize_svg(ElementTree.tostring(root, "unicode"))
    except InputError:
        raise
    except (ElementTree.ParseError, typst.TypstError, LookupError, ValueError) as error:
        raise InputError(f"The picture {name} is not valid SVG: {error}.") from None
    except RecursionError:
        raise InputError(f"The picture {name} is nested too deeply. Save it as PNG.") from None
