"""What the pictures hold."""

import dataclasses
import errno
import io
import warnings
from pathlib import Path
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from PIL import Image

import fastgd
from fastgd import plot
from fastgd.plot._style import _font_with
from tests import reference
from tests.cases import assert_close, problem, table, weights

X, Y = problem(40, 1)
X, Y = X + 3, Y + 50  # an intercept far from the slope, so that swapped axes would show


@pytest.fixture(scope="module")
def run():
    return fastgd.fit(X, Y, 0.05, 200, record_every=1)


@pytest.fixture(autouse=True)
def leave_no_trace():
    mpl.use("agg")
    before = dict(mpl.rcParams)
    yield
    pyplot.close("all")
    assert dict(mpl.rcParams) == before


def test_the_line_is_the_fit_and_the_dots_are_the_data(run):
    given = pyplot.subplots()[1]
    assert plot.fit(run, X, Y, ax=given) is given
    x, y = given.lines[0].get_data()
    assert_close(y, run.predict(x))
    for ax in (given, plot.scatter(X, Y)):
        assert_close(ax.collections[0].get_offsets(), np.column_stack([X, Y]))


def test_several_features_give_predictions_and_residuals():
    X, y = problem(40, 3)
    result = fastgd.fit(X, y, 0.1, 50)
    predicted = result.predict(X)
    fit, _, residuals = plot.overview(result, X, y).axes
    assert_close(fit.collections[0].get_offsets().T, [y, predicted])
    for ax in (residuals, plot.residuals(result, X, y)):
        assert_close(ax.collections[0].get_offsets().T, [predicted, y - predicted])
    with pytest.raises(ValueError, match="two different entries"):
        plot.contours(result, X, y, parameters=(1, 4))


def test_the_history_starts_at_step_one(run):
    assert_close(plot.history(run).lines[0].get_data(), [np.arange(1, 201), run.cost_history])


def test_a_diverging_rate_is_marked_and_does_not_set_the_scale():
    ax = plot.rates(X, Y, [0.01, 5], 500)
    assert [line.get_label() for line in ax.lines] == ["α = 0.01", "α = 5 (diverges)"]
    assert_close(ax.lines[0].get_ydata()[1:], reference.descend(X, Y, 0.01, 500)[1])
    assert ax.get_ylim()[1] < 10 * fastgd.cost(X, Y, [0, 0])
    ax.figure.savefig(io.BytesIO())
    assert ["diverges" in line.get_label() for line in plot.rates(X, Y).lines] == [0, 0, 0, 0, 1]


@pytest.mark.parametrize("offset", [0, 2000])
@pytest.mark.parametrize("options", [{}, {"l2": 0.5, "sample_weight": weights(40)}])
def test_each_contour_has_one_cost_with_the_intercept_across(offset, options):
    result = fastgd.fit(X + offset, Y, 0.3, 50, standardize=True, record_every=50, **options)
    ax = plot.contours(result, X + offset, Y, sample_weight=options.get("sample_weight"))
    best = reference.least_squares(X + offset, Y, **options)
    least = fastgd.cost(X + offset, Y, best, **options)
    rings = ax.collections[0]
    for level, ring in zip(rings.levels, rings.get_paths(), strict=True):
        costs = [fastgd.cost(X + offset, Y, theta, **options) for theta in ring.vertices[::40]]
        assert np.subtract(costs, least) == pytest.approx(level, rel=0.01)
    path, minimum = (line.get_xydata() for line in ax.lines)
    assert_close(path, result.path)
    assert_close(minimum[0], best)
    assert "intercept" in ax.get_xlabel()
    for values, (low, high) in zip(path.T, (ax.get_xlim(), ax.get_ylim()), strict=True):
        assert low < values.min() < values.max() < high


@pytest.mark.parametrize("picture", [plot.contours, plot.surface, plot.overview])
@pytest.mark.parametrize("cut", [None, 20])
def test_weights_that_are_needed_and_absent_are_an_error(picture, cut):
    w = np.repeat([1.0, 5], 20)  # equal within each half
    result = fastgd.fit(X, Y, sample_weight=w)
    if cut:
        halves = fastgd.Moments().update(X[:cut], Y[:cut]).update(X[cut:], Y[cut:], w[cut:])
        result = halves.fit()
    with pytest.raises(ValueError, match=r"had weights.* sample_weight"):
        picture(result, X, Y)


def test_a_column_of_ones_that_was_penalised_is_drawn_so():
    A, options = reference.design(X), {"fit_intercept": False, "l2": 2}
    ax = plot.contours(fastgd.fit(A, Y, sample_weight=np.full(40, 3), **options), A, Y)
    assert_close(ax.lines[-1].get_xydata()[0], reference.least_squares(A, Y, **options))


def test_a_stored_result_that_does_not_know_its_penalty_asks_for_it():
    def stored(**options):
        return dataclasses.replace(fastgd.fit(X, Y, **options), _objective=None)

    with pytest.raises(ValueError, match="Pass its l2"):
        plot.contours(stored(l2=1), X, Y)
    for ax, l2 in (plot.contours(stored(l2=1), X, Y, l2=1), 1), (plot.contours(stored(), X, Y), 0):
        assert_close(ax.lines[-1].get_xydata()[0], reference.least_squares(X, Y, l2=l2))


def test_the_legend_has_the_digits_that_timestamps_need():
    seconds = 1.7e9 + np.arange(40)
    result = fastgd.fit(seconds, Y)
    _, _, intercept, sign, slope, _ = plot.fit(result, seconds, Y).lines[0].get_label().split()
    slope = float(slope) * (1 if sign == "+" else -1)
    assert_close(float(intercept) + slope * seconds, result.predict(seconds), 1e-5)


def test_the_surface_is_the_cost_with_the_intercept_first(run, monkeypatch):
    ax, drawn = pyplot.figure().add_subplot(projection="3d"), []
    monkeypatch.setattr(ax, "plot_surface", lambda *grids, **_: drawn.extend(grids))
    plot.surface(run, X, Y, ax=ax)
    for first, second, cost in (
        np.array(drawn)[:, 3, 30],
        np.array(ax.lines[0].get_data_3d())[:, 5],
    ):
        assert cost == pytest.approx(fastgd.cost(X, Y, [first, second]))


def test_snapshots(run):
    lines = plot.snapshots(run, X, Y, every=75).lines
    assert [line.get_label() for line in lines] == ["step 0", "step 75", "step 150", "step 200"]
    x, y = lines[1].get_data()
    assert_close(y, run.path[75, 0] + run.path[75, 1] * x)
    with pytest.raises(ValueError, match="record_every"):
        plot.snapshots(fastgd.fit(X, Y), X, Y)


def test_the_animation_saves_and_plays(tmp_path):
    result = fastgd.fit(X, Y, 0.05, 3, record_every=1)
    animation = plot.animate(result, X, Y)
    animation.save(tmp_path / "descent.gif", dpi=20)
    with Image.open(tmp_path / "descent.gif") as gif:
        assert gif.n_frames == 4
    assert_close(animation.figure.axes[1].lines[-1].get_xydata(), result.path)
    animation.figure.set_dpi(20)
    assert "<script" in animation._repr_html_()


@pytest.mark.parametrize(
    ("given", "options"),
    [
        (X, {}),
        (reference.design(X), {"alpha": 0.05, "iters": 20, "record_every": 5}),
        (X, {"alpha": 9, "iters": 500, "record_every": 1, "on_divergence": "continue"}),
    ],
)
def test_the_overview_renders(given, options):
    figure = plot.overview(fastgd.fit(given, Y, **options), given, Y)
    assert [ax.name for ax in figure.axes] == ["rectilinear"] * 3 + ["3d"]
    figure.savefig(io.BytesIO(), dpi=30)


@pytest.mark.parametrize("names", [(r"cost in $\oops{ and $", "_pay"), ("工龄", "薪水")])
def test_names_stay_text(names):
    if not (names[0].isascii() or _font_with("工")):
        pytest.skip("no CJK font is installed")
    x, y = pd.DataFrame({names[0]: X[:, 0]}), pd.Series(Y, name=names[1])
    figure = plot.overview(fastgd.fit(x, y), x, y)
    assert (figure.axes[0].get_xlabel(), figure.axes[0].get_ylabel()) == names
    figure.savefig(io.BytesIO(), dpi=30)  # a missing glyph would warn, and mathematics would raise


def test_control_characters_in_names_leave_an_svg_valid():
    x = pd.DataFrame({"a\x1b[2J\x00<b>": X[:, 0]})
    plot.scatter(x, Y).figure.savefig(svg := io.BytesIO(), format="svg")
    ElementTree.fromstring(svg.getvalue())
    assert rb"a\x1b[2J\x00" in svg.getvalue()


def test_an_animation_that_fails_to_save_keeps_the_older_file(tmp_path, monkeypatch):
    def fill_the_disk(writer):
        Path(writer.outfile).write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("matplotlib.animation.PillowWriter.finish", fill_the_disk)
    (gif := tmp_path / "descent.gif").write_text("older")
    with pytest.raises(OSError, match="No space"):
        plot.animate(fastgd.fit(X, Y, 0.05, 1, record_every=1), X, Y).save(gif, dpi=10)
    assert gif.read_text() == "older"


@pytest.mark.parametrize("n", [1, 30])
def test_a_sample_holds_the_extremes(n):
    X, y = problem(200_000, n, noise=0.01)
    y[np.argsort(y)[[99_000, 101_000]]] += [1, -1]  # far from the fit, but ordinary values of y
    result = fastgd.fit(X, y)
    residuals = np.sort(y - result.predict(X))
    drawn = np.sort(plot.residuals(result, X, y).collections[0].get_offsets()[:, 1])
    assert_close(drawn[[0, 1, -2, -1]], residuals[[0, 1, -2, -1]])
    actual = plot.fit(result, X, y).collections[0].get_offsets()[:, int(n == 1)]
    assert (actual.min(), actual.max()) == (y.min(), y.max())


def test_many_rows_are_sampled_and_the_title_says_so():
    X, y = problem(200_000, 1)
    ax = plot.fit(fastgd.fit(X, y), X, y)
    assert len(ax.collections[0].get_offsets()) == 5000
    assert "5,000 of 200,000 rows" in ax.get_title("left")


def test_a_large_table_with_categories_and_gaps():
    frame, y = table(6000, towns=40)
    frame.loc[3, "x"] = np.nan
    result = fastgd.fit(frame, y, missing="drop")
    ax = plot.residuals(result, frame, y)
    assert "5,000 of 5,999 rows" in ax.get_title("left")
    assert ax.collections[0].get_offsets()[:, 1].max() == pytest.approx(
        np.nanmax(y - result.predict(frame))
    )


def test_the_contours_of_a_lasso_mark_its_own_minimum():
    X, y = problem(50, 1)
    result = fastgd.fit(X, y, l1=0.3)
    marks = plot.contours(result, X, y).lines[-1]
    assert_close(marks.get_xydata()[0], result.theta)
    assert f"{result.cost:.4g}" in marks.get_label()


def test_coefficients_with_their_intervals():
    X, y = problem(50, 2)
    summary = fastgd.summary(pd.DataFrame({"$a^$": X[:, 0], "b": X[:, 1], "zero": 0.0}), y)
    ax = plot.coefficients(summary)
    ax.figure.canvas.draw()
    assert [text.get_text() for text in ax.get_yticklabels()] == ["$a^$", "b", "zero"]
    assert_close(ax.lines[1].get_xdata(), summary.interval[1])
    assert ax.texts[0].get_text() == "not identified"


@pytest.mark.parametrize("grids", [{"l1": "auto", "l2": 0}, {"l2": [0, 1e-9, 1e3]}])
def test_cross_validation(grids):
    X, y = problem(50, 2)
    with warnings.catch_warnings(action="ignore"):
        chosen = fastgd.cross_validate(pd.DataFrame(X, columns=["_a", "$b^$"]), y, **grids)
    figure = plot.cross_validation(chosen)
    figure.canvas.draw()
    errors, path = figure.axes
    assert errors.lines[0].get_ydata().min() == pytest.approx(chosen.errors.mean(axis=-1).min())
    best = np.argmax(path.lines[0].get_xdata() == (chosen.l1 or chosen.l2))
    sizes = sorted(line.get_ydata()[best] for line in path.lines[:2])
    assert_close(sizes, np.sort(chosen.result.coef * X.std(axis=0)))
    assert {text.get_text() for text in path.get_legend().get_texts()} == {"_a", "$b^$"}
