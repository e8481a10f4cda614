"""Reading numbers back from a picture."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.path import Path


def new_axes(projection=None):
    return Figure(layout="constrained").add_subplot(projection=projection)


def named(ax, label):
    return [artist for artist in ax.collections if artist.get_label() == label]


def levels(ax, label):
    """The vertices of contour lines, by level."""
    return {
        float(level): path.vertices[path.codes != Path.CLOSEPOLY]
        for lines in named(ax, label)
        for level, path in zip(lines.levels, lines.get_paths(), strict=True)
    }


def points(ax, label):
    return np.concatenate([np.empty((0, 2)), *(dots.get_offsets() for dots in named(ax, label))]).tolist()


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def ticks(axis):
    return [text.get_text() for text in axis.get_ticklabels()]
