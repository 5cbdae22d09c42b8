"""The tints and label positions of the class regions of a heatmap."""

from collections.abc import Iterator, Sequence

import numpy as np
from rich.color import Color, blend_rgb

from explainer.array_types import FloatArray
from explainer.document import Heatmap
from explainer.printing.characters import sanitize_text
from explainer.printing.palette import Palette
from explainer.text_format import truncate_text

_TINT_OPACITY = 0.16
_MAX_LABEL_LENGTH = 12


def compute_region_tint(index: int, palette: Palette) -> str:
    """Return the hex background color of the region at 0-based `index`."""
    colors = palette.paper, palette.branch_colours[index % len(palette.branch_colours)]
    paper, ink = (Color.parse(color).get_truecolor() for color in colors)
    return blend_rgb(paper, ink, _TINT_OPACITY).hex


def iter_region_labels(
    heatmap: Heatmap, points: Sequence[FloatArray], character_size: tuple[float, float]
) -> Iterator[tuple[str, float, float]]:
    """Yield the name and center of a label for each region that has space for one.

    A label avoids other regions and `points`, which are arrays of (x, y) rows. Coordinates and
    `character_size`, a width and a height, are fractions of the plot's size.
    """
    grid = np.stack(np.meshgrid(heatmap.x, heatmap.y), axis=-1)[::2, ::2].reshape(-1, 2)
    markers = np.concatenate([[[-1.0, -1.0]], *points])
    markers = markers[np.isfinite(markers).all(axis=1)]
    for name, level in zip(heatmap.regions, np.asarray(heatmap.level), strict=True):
        text = truncate_text(sanitize_text(name), _MAX_LABEL_LENGTH)
        half_size = np.multiply(character_size, (len(text) / 2 + 0.5, 0.6))
        is_inside = level[::2, ::2].ravel() > 0
        centers = grid[is_inside & (np.abs(grid - 0.5) <= 0.5 - half_size).all(axis=1)]
        obstacles = np.concatenate([markers, grid[~is_inside]])
        x_offsets, y_offsets = (
            np.abs(centers[:, axis, None] - obstacles[:, axis]) / half_size[axis] for axis in (0, 1)
        )
        clearances = np.maximum(x_offsets, y_offsets).min(axis=1)
        if len(centers) and clearances.max() >= 1:
            x, y = centers[clearances.argmax()]
            yield text, float(x), float(y)
