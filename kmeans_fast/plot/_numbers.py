"""The artist that writes each cluster's number beside its center, clear of the others."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.text import Text
from matplotlib.transforms import IdentityTransform
from mpl_toolkits.mplot3d.proj3d import proj_transform  # type: ignore[import-untyped]

from kmeans_fast._base.types import Floats

FONT_SIZE = 9
# These sizes of a digit and of a center's marker are in points, like the offsets below.
DIGIT_WIDTH, HEIGHT, MARKER = 6.5, 10.0, 7.0
# A number goes to the first free place on rings around its center, nearest ring first.
RADII = np.arange(11, 70, 6)
ANGLES = np.radians(45 + 22.5 * np.arange(16))
OFFSETS = (RADII[:, None, None] * np.c_[np.cos(ANGLES), np.sin(ANGLES)]).reshape(-1, 2)


class Numbers(Artist):
    """The numbers are placed when drawn, so they stay apart at any size, zoom or rotation."""

    zorder = 10

    def __init__(self, ax: Axes, centers: Floats) -> None:
        super().__init__()
        self.ax, self.centers = ax, centers
        self.set_in_layout(False)

    def on_screen(self) -> Floats:
        """Return the positions of the centers, in pixels."""
        flat = self.centers
        if flat.shape[1] == 3:
            ax: Any = self.ax
            flat = np.column_stack(proj_transform(*flat.T, ax.get_proj())[:2])
        return self.ax.transData.transform(flat)

    def places(self, point: float) -> Iterator[tuple[int, Floats, Floats]]:
        """Yield each number that finds room, with the pixel positions of its center and itself.

        `point` is the number of pixels in a typographic point.
        """
        centers, frame = self.on_screen(), self.ax.bbox
        taken, sizes = centers, np.full(centers.shape, MARKER * point)
        for j, center in enumerate(centers):
            size = np.array([DIGIT_WIDTH * len(str(j)) + 2, HEIGHT]) * point
            spots = center + OFFSETS * point
            free = (np.abs(spots[:, None] - taken) >= (size + sizes) / 2).any(axis=2).all(axis=1)
            free &= ((spots - size / 2 >= frame.min) & (spots + size / 2 <= frame.max)).all(axis=1)
            if free.any() and frame.contains(*center):
                spot = spots[free.argmax()]
                taken, sizes = np.vstack([taken, spot]), np.vstack([sizes, size])
                yield j, center, spot

    def draw(self, renderer: RendererBase) -> None:
        if not self.get_visible():
            return
        point = self.ax.figure.dpi / 72
        parts: list[Artist] = []
        for j, center, spot in self.places(point):
            # A number beyond the nearest ring is joined to its center by a line.
            if (length := np.hypot(*(spot - center)) / point) > RADII[0] + 1:
                tip = spot + (center - spot) * HEIGHT / 2 / length
                parts.insert(0, Line2D(*np.c_[center, tip], color="black", linewidth=0.5))
            number = Text(spot[0], spot[1], str(j), ha="center", va="center_baseline")
            halo = withStroke(linewidth=2.5, foreground="white")
            number.set(color="black", fontsize=FONT_SIZE, fontweight="bold", path_effects=[halo])
            parts.append(number)
        for part in parts:
            part.set(figure=self.ax.figure, transform=IdentityTransform())
            part.draw(renderer)
