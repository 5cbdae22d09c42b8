"""Storage of the images that a rendered document refers to."""

import base64
import contextlib
import hashlib
from pathlib import Path
from typing import Literal

from explainer.files import write_atomically

ImageFormat = Literal["png", "jpeg", "svg"]


def to_data_url(image: bytes, image_format: ImageFormat) -> str:
    """Return a data URL that contains `image`."""
    subtype = "svg+xml" if image_format == "svg" else image_format
    return f"data:image/{subtype};base64,{base64.b64encode(image).decode()}"


def write_image(directory: Path, image: bytes, image_format: ImageFormat) -> str:
    """Write `image` into `directory` and return its path relative to the parent directory."""
    # A content hash as the name avoids overwriting an image that an older file links to.
    file_name = f"figure-{hashlib.sha256(image).hexdigest()[:10]}.{image_format}"
    with contextlib.suppress(OSError):  # the write below reports the error
        directory.mkdir()
    write_atomically(directory / file_name, image)
    return f"{directory.name}/{file_name}"
