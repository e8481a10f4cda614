import numpy as np
import pandas as pd
import pytest
from drawn import legend, new_axes, points

from mercer import plot

Z = np.random.default_rng(0).normal(size=(60, 4))
LABELS = np.array(["b", "a", "c"] * 20)


def test_classes_in_the_plane():
    ax = plot.embedding(Z, pd.Series(LABELS, name="$_$"), ax=new_axes())
    ax.figure.draw_without_rendering()
    assert legend(ax) == ["a", "b", "c"]
    assert points(ax, "a") == Z[1::3, :2].tolist()
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("component 1", "component 2")


def test_three_dimensions():
    ax = plot.embedding(Z, view="3d", ax=new_axes("3d"))
    assert ax.get_zlabel() == "component 3"
    np.testing.assert_array_equal(np.transpose(ax.collections[0]._offsets3d), Z[:, :3])


def test_every_pair():
    ax = plot.embedding(Z, LABELS, view="pairs", ax=new_axes())
    pairs = [(0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 3)]
    assert [points(cell, "b") for cell in ax.child_axes] == [Z[::3, pair].tolist() for pair in pairs]
    assert legend(ax) == ["a", "b", "c"]


def test_one_component_is_drawn_against_the_row():
    ax = plot.embedding(Z[:, :1], ax=new_axes())
    np.testing.assert_array_equal(ax.collections[0].get_offsets(), np.column_stack([Z[:, 0], range(60)]))


def test_numbers_get_a_scale_and_no_row_is_lost():
    values = np.append(np.nan, Z[1:, 3])
    unknown, known = plot.embedding(Z, values, ax=new_axes()).collections
    np.testing.assert_array_equal(known.get_array(), values[1:])
    assert known.colorbar
    assert unknown.get_offsets().tolist() == [Z[0, :2].tolist()]


@pytest.mark.parametrize("labels", [[1.0, np.nan, 2.0], ["a", None, 3], ["", "a", "b"]])
def test_missing_labels_are_a_class(labels):
    ax = plot.embedding(Z, labels * 20, ax=new_axes())
    assert [len(dots.get_offsets()) for dots in ax.collections] == [20, 20, 20]


def test_many_classes_look_different_and_the_legend_stays_short():
    ax = plot.embedding(Z, np.arange(60) % 30, ax=new_axes())
    looks = {(dots.get_facecolor().tobytes(), dots.get_paths()[0].vertices.tobytes()) for dots in ax.collections}
    assert len(looks) == 30
    assert legend(ax)[-2:] == ["15", "and 14 more"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"view": "4d"}, "one of '2d'"),
        ({"view": "3d"}, "projection"),
        ({"coordinates": Z[:, :1], "view": "pairs"}, "2 or more coordinates"),
        ({"labels": [1, 2]}, "each of the 60 rows"),
    ],
)
def test_bad_input_is_named(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        plot.embedding(**{"coordinates": Z} | arguments, ax=new_axes())


def test_a_label_for_each_row_needs_few_artists():
    ax = plot.embedding(np.arange(10_000.0).reshape(-1, 2), np.arange(5000), ax=new_axes())
    assert len(ax.collections) < 100
    assert sum(len(dots.get_offsets()) for dots in ax.collections) == 5000
    assert legend(ax)[-2:] == ["15", "and 4,984 more"]
