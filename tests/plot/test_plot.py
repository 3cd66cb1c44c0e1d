"""The pictures show the right things, and their words are whole and apart."""

import io
import pickle
import subprocess
import sys
from itertools import combinations

import dask.array
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.text import Text
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import kmeans_fast as kf
from kmeans_fast import plot
from kmeans_fast.plot._canvas import wrap_name

pytestmark = pytest.mark.usefixtures("scratch_folder")


def blobs(d, k=3, n=300):
    random = np.random.default_rng(d)
    return random.normal(0, 5, (k, d))[np.arange(n) % k] + random.normal(size=(n, d))


def fit_of(X, k=3, **options):
    return kf.kmeans(X, k, init="random", random_state=0, **options)


def dots(ax, layer=0):
    """Return positions and RGB colors in one table, sorted by position. Layer 1 is the centers."""
    drawn = ax.collections[layer]
    return in_order(drawn.get_offsets(), drawn.get_facecolor()[:, :3])


def in_order(places, colors):
    return np.column_stack([places, colors])[np.argsort(places[:, 0])]


def radii(ax):
    """Return the radii of each polygon's corners, from 0 at the hub to 1 at the rim."""
    polygons = [line.get_xydata()[1:] for line in ax.get_legend_handles_labels()[0]]
    return (np.linalg.norm(polygons, axis=2) - plot._radar.HUB) / (1 - plot._radar.HUB)


def test_colors_are_distinct():
    assert len(np.unique((plot.colors(200) * 255).round(), axis=0)) == 200


def test_scatter_draws_two_columns_as_they_are_by_name():
    frame = pd.DataFrame(blobs(2), columns=["a", "b"])
    fit, ax = fit_of(frame, scale="standard"), pyplot.gca()
    assert plot.scatter(fit, frame[["b", "a"]].assign(id="text"), ax=ax) is ax
    assert_array_equal(dots(ax), in_order(frame.to_numpy(), plot.colors(3)[fit.labels]))
    assert_array_equal(dots(ax, 1), in_order(fit.centers, plot.colors(3)))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("a", "b")


def test_scatter_labels_other_rows_afresh_and_keeps_limited_labels():
    X = blobs(2)
    fit = fit_of(X, 4, size_max=75)
    assert (fit.labels != fit.predict(X)).any()
    for rows, labels in (X, fit.labels), (X[::-1], fit.predict(X[::-1])):
        assert_array_equal(dots(plot.scatter(fit, rows)), in_order(rows, plot.colors(4)[labels]))


def test_scatter_of_many_rows_draws_every_one():
    X = blobs(2, n=9000)
    fit = fit_of(X)
    drawn = {tuple(line.get_color()): line.get_xydata() for line in plot.scatter(fit, X).lines}
    for j, color in enumerate(plot.colors(3)):
        assert_array_equal(drawn[tuple(color)], X[fit.members(j)])


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(("d", "form"), [(4, np.array), (40, np.array), (40, sparse.csr_matrix)])
def test_scatter_projects_as_the_metric_sees(d, form, metric):
    X = blobs(d) * np.geomspace(1, 1e4, d)
    points = X / X.std(axis=0)
    if metric == "cosine":
        points /= np.linalg.norm(points, axis=1, keepdims=True)
    u, s, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    ax = plot.scatter(fit_of(X, scale="standard", metric=metric), form(X))
    drawn = np.sort(np.abs(dots(ax)[:, :2]), axis=0)
    assert_allclose(drawn, np.sort(np.abs(u * s)[:, :2], axis=0), atol=1e-5)
    assert f"principal component 1 ({s[0] ** 2 / (s @ s):.0%}" in ax.get_xlabel()


@pytest.mark.parametrize("d", [2, 5])
def test_streamed_rows_give_the_same_picture(d):
    X = blobs(d)
    expected = dots(plot.scatter(fit_of(X), X))
    for rows in kf.Chunks(lambda: iter(np.split(X, 3))), dask.array.from_array(X, (100, d)):
        fit = kf.kmeans(rows, 3, init=fit_of(X).model)
        assert_allclose(dots(plot.scatter(fit, rows)), expected)


def test_scatter_suits_the_axes_that_it_is_given():
    X = blobs(3)
    assert plot.scatter(fit_of(X), X).get_zlabel() == "x2"
    assert "component 2" in plot.scatter(fit_of(X), X, ax=pyplot.subplots()[1]).get_ylabel()


def test_radar_spokes_are_percentiles_or_the_range_of_the_centers():
    skewed = np.geomspace(1, 1e9, 100)
    X = np.column_stack([skewed, np.arange(100) >= 50, np.ones(100)])
    model = kf.KMeansModel([[skewed[10], 0, 1], [skewed[60], 0.5, 1], [skewed[90], 1, 1]])
    expected = [[0.105, 0.25, 0.5], [0.605, 0.5, 0.5], [0.905, 0.75, 0.5]]
    assert_allclose(radii(plot.radar(model, X)), expected)
    ax = plot.radar(model, clusters=[2], ax=pyplot.figure().add_subplot(projection="polar"))
    assert_allclose(radii(ax), [[1, 1, 0.5]])
    assert_array_equal(ax.get_legend().get_lines()[0].get_color(), plot.colors(3)[2])


def test_radar_of_many_columns_keeps_those_that_differ():
    centers = np.zeros((2, 500))
    centers[1, 400] = 1
    ax = plot.radar(kf.KMeansModel(centers))
    assert "x400" in [text.get_text() for text in ax.texts]
    assert "48 of 500 columns" in ax.get_title()


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_boundaries_follow_the_metric_and_scale(metric):
    model = kf.KMeansModel([[1, 10], [4, 70], [-3, 30]], metric, scale=[1, 20])
    (image,) = plot.boundaries(model).images
    left, right, bottom, top = image.get_extent()
    shares = np.random.default_rng(0).random((500, 2))
    across, up = (shares * image.get_size()).astype(int).T
    labels = model.predict([left, bottom] + shares * [right - left, top - bottom])
    tints = 1 - plot._maps.TINT * (1 - plot.colors(3))
    assert np.isclose(image.get_array()[up, across], tints[labels]).all(axis=1).mean() > 0.98


def test_steps_color_each_panel_by_its_own_centers():
    X, steps = blobs(2) * [1, 100], []
    fit = fit_of(X, 5, scale="standard", n_init=2, callback=steps.append)
    run = steps[-steps[-1].iteration - 1 :]
    first, last = plot.steps(steps, X, model=fit, panels=2)
    for ax, step in (first, run[0]), (last, run[-1]):
        labels = kf.KMeansModel(step.centers, scale=fit.model.scale).predict(X)
        assert_array_equal(dots(ax), in_order(X, plot.colors(5)[labels]))
    assert_array_equal(last.collections[1].get_segments()[4], [step.centers[4] for step in run])


def test_panels_are_distinct_and_reach_both_ends():
    for count in range(2, 40):
        for most in range(2, 12):
            shown = plot._maps.spaced(count, most)
            assert (shown[0], shown[-1], len(set(shown))) == (0, count - 1, min(count, most))


def test_convergence_draws_the_history():
    fit = fit_of(blobs(2), 5)
    left, right = plot.convergence(fit).figure.axes
    inertia = np.array([record.inertia for record in fit.history])
    assert_array_equal(left.lines[0].get_ydata(), inertia)
    assert_array_equal(right.lines[0].get_ydata(), [record.shift for record in fit.history[1:]])
    assert_allclose(right.lines[1].get_ydata(), 1 - inertia[1:] / inertia[:-1])


def test_silhouette_uses_the_scale_and_samples_every_cluster():
    X = np.vstack([blobs(2), [[1e3, 1e3]] * 2]) * [1, 100]
    fit = kf.kmeans(X, 4, scale=[1, 100], random_state=0)
    values = kf.scores.silhouette_samples(X / [1, 100], fit.labels)
    ax = plot.silhouette(fit, X)
    for j, band in enumerate(ax.collections):
        assert_allclose(band.get_paths()[0].vertices[:, 0].max(), values[fit.members(j)].max())
        assert_array_equal(band.get_facecolor()[0, :3], plot.colors(4)[j])
    assert f"mean {values.mean():.2f}" in ax.get_xlabel()
    assert "from 32 of 302 rows" in plot.silhouette(fit, X, sample_size=30).get_xlabel()


def drawn_texts(figure, monkeypatch):
    """Return the words and the box of each text that reaches the picture."""
    found, draw = {}, Text.draw

    def note(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text():
            found[text] = text.get_text(), text.get_window_extent(renderer), text.get_rotation()

    monkeypatch.setattr(Text, "draw", note)
    figure.canvas.draw()
    return list(found.values())


@pytest.mark.parametrize(
    ("name", "d", "k"),
    [
        ("scatter", 2, 40),
        ("scatter", 3, 3),
        ("radar", 4, 3),
        ("radar", 10, 40),
        ("radar", 30, 3),
        ("steps", 2, 3),
        ("silhouette", 4, 40),
    ],
)
def test_words_are_plain_whole_and_apart(name, d, k, monkeypatch):
    names = [rf"SPEND_IN_$\bad{{$ OF THE WHOLE HOUSEHOLD, department {j}" for j in range(d)]
    X, steps = pd.DataFrame(blobs(d, k) * 1e4, columns=names), []
    fit = fit_of(X, k, callback=steps.append)
    figure = np.ravel(getattr(plot, name)(steps if name == "steps" else fit, X))[0].figure
    texts = drawn_texts(figure, monkeypatch)
    if name != "steps":
        assert {str(j) for j in range(k)} <= {words for words, _, _ in texts}
    for words, box, _ in texts:
        assert figure.bbox.count_contains(box.padded(-1).corners()) == 4, words
    # The box of a slanted text is far larger than its letters.
    level = [(words, box.padded(-1)) for words, box, angle in texts if angle % 90 == 0]
    assert [(a, b) for (a, one), (b, two) in combinations(level, 2) if one.overlaps(two)] == []


def test_long_names_keep_both_ends():
    assert wrap_name("CASH_ADVANCE_FREQUENCY", 14, 2) == "CASH_ADVANCE_\nFREQUENCY"
    assert wrap_name("a" * 50 + "xyz", 6, 2) == "aaaaaa\n…aaxyz"


def test_degenerate_fits_draw_and_figures_pickle():
    X = np.ones((5, 4))
    fit, flat = kf.kmeans(X, 1), kf.kmeans(X[:, :2], 1)
    ax = pyplot.figure().subplots(2, 2).ravel()
    plot.scatter(fit, X, ax=ax[0])
    plot.radar(fit, X, ax=ax[1])
    plot.boundaries(flat, ax=ax[2])
    plot.convergence(fit, ax=ax[3])
    pickle.loads(pickle.dumps(ax[0].figure)).savefig(file := io.StringIO(), format="svg")
    assert "principal component" in file.getvalue()
    assert len(pyplot.get_fignums()) == 2


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda fit, X: plot.scatter(X, fit), "expected a fit"),
        (lambda fit, X: plot.scatter(fit, X[:, :3]), "X has 3 columns"),
        (lambda fit, X: plot.scatter(fit, X[:0]), "no rows"),
        (lambda fit, X: plot.scatter(fit, X * np.nan), "NaN"),
        (lambda fit, X: plot.scatter(fit, X, ax=[1, 2]), "ax must be one"),
        (lambda fit, X: plot.boundaries(fit), "2 columns, but this has 4"),
        (lambda fit, X: plot.radar(fit, clusters=[3]), "no cluster 3"),
        (lambda fit, X: plot.steps(fit.history, X), "callback=steps.append"),
        (lambda fit, X: plot.convergence(fit.model), "with its history"),
    ],
)
def test_misuse_is_named_and_leaves_no_figure(call, cause):
    X = blobs(4)
    with pytest.raises((TypeError, ValueError), match=cause):
        call(fit_of(X), X)
    assert not pyplot.get_fignums()


def test_missing_matplotlib_names_the_extra():
    script = "import sys; sys.modules['matplotlib'] = None; import kmeans_fast as kf; kf.plot"
    assert (
        b"extra 'plot'"
        in subprocess.run([sys.executable, "-c", script], capture_output=True).stderr
    )
