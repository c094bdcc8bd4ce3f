"""Pictures that compare runs."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import colors, pyplot

import fastgd
from fastgd import plot
from tests import reference
from tests.cases import assert_close, problem

matplotlib.use("agg")
X, Y = problem(40, 1)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def run(X=X, y=Y, iters=20, **options):
    return fastgd.fit(X, y, 0.1, iters, record_every=1, **options)


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def assert_levels(ax, cost):
    """Each contour joins points of the cost that it stands for."""
    contours = ax.collections[0]
    least = cost(ax.lines[-1].get_xydata()[0])
    for level, path in list(zip(contours.levels, contours.get_paths(), strict=True))[3::3]:
        assert len(path.vertices)
        assert_close(
            [cost(point) - least for point in path.vertices[::40]] / level,
            np.ones(len(path.vertices[::40])),
            0.03,
        )


@pytest.mark.parametrize("draw", [plot.history, plot.contours, plot.surface])
def test_each_run_has_a_colour_and_a_plain_label(draw):
    runs = {"_plain": run(), r"$\bad$": run(momentum=0.5)}
    ax = draw(runs, *([] if draw is plot.history else [X, Y]), lw=5)
    assert legend(ax)[:2] == list(runs)
    assert [line.get_linewidth() for line in ax.lines[:2]] == [5, 5]
    assert ax.lines[0].get_color() != ax.lines[1].get_color()
    ax.figure.draw_without_rendering()


def test_a_list_is_labelled_by_its_options_and_a_second_call_takes_other_colours():
    ax = plot.history([run(), run(batch_size=4)])
    plot.history(run(), ax=ax, label="again")
    assert legend(ax) == ["alpha=0.1", "alpha=0.1, batch_size=4", "again"]
    assert len({line.get_color() for line in ax.lines}) == 3


def test_a_bare_path():
    path, history = reference.descend(X, Y, 0.1, 20)
    line = plot.contours(list(path), X, Y).lines[0]
    assert_close(line.get_xydata(), path, scale=1)
    assert line.get_markevery() is None
    assert plot.contours(run(iters=200), X, Y).lines[0].get_markevery() == [0, -1]
    assert_close(plot.history(path, X, Y).lines[0].get_ydata()[1:], history)
    with pytest.raises(ValueError, match="Pass the data"):
        plot.history(path)


def test_held_out_costs_use_the_fits_own_levels_and_no_penalty():
    frame = pd.DataFrame({"x": X[:, 0], "town": list("abcd") * 10})
    result, held_out = run(frame, l2=0.5), frame["town"] > "b"
    ax = plot.history(result, frame[held_out], Y[held_out])
    errors = result.predict(frame[held_out]) - Y[held_out]
    assert_close(ax.lines[1].get_xydata()[-1], [20, np.mean(errors**2) / 2])
    assert legend(ax)[1] == "held out"


@pytest.mark.parametrize("options", [{"l2": 0.1}, {"l1": 0.2}, {"huber": 0.3}])
def test_any_two_parameters_with_the_others_at_their_best(options):
    X, y = problem(60, 3)
    frame = pd.DataFrame(X + 1, columns=list("abc"))
    result, best = run(frame, y, **options), fastgd.fit(frame, y, **options).theta
    ax = plot.contours(result, frame, y, parameters=("c", 0))
    assert_close(ax.lines[0].get_xydata(), result.path[:, [3, 0]], scale=1)
    assert_levels(ax, lambda p: fastgd.cost(frame, y, [p[1], *best[1:3], p[0]], **options))
    assert ax.get_xlabel() == "θ₃ (slope of c)"


def test_standardised_coordinates_give_a_round_bowl():
    raw, z = 100 + 20 * X, (X - X.mean()) / X.std()
    ax = plot.contours(run(raw, standardize=True), raw, Y, standardize=True)
    assert_close(ax.lines[0].get_xydata(), run(z).path, scale=1)
    assert_levels(ax, lambda point: fastgd.cost(z, Y, point))
    assert ax.get_aspect() == 1


def test_a_polynomials_curve_passes_between_the_rows():
    x = np.linspace(1, 3, 6)
    powers = x[:, None] ** np.arange(1, 6)
    result = fastgd.fit(powers, np.sin(5 * x))
    for against in (0, x):
        grid, curve = plot.fit(result, powers, np.sin(5 * x), against=against).lines[0].get_data()
        assert len(grid) > 100
        assert_close(curve, np.polynomial.polynomial.polyval(grid, result.theta), 1e-7, scale=1)
    waves = np.column_stack([X, np.sin(X)])
    result = fastgd.fit(waves, Y)
    curve = plot.fit(result, waves, Y, against=0).lines[0].get_ydata()
    assert_close(curve, result.predict(waves)[X[:, 0].argsort()])


def test_every_line_shows_on_a_dark_style():
    with pyplot.style.context("dark_background"):
        ax = plot.contours([run(), run(momentum=0.5)], X, Y)
    drawn = [*(line.get_color() for line in ax.lines), *ax.collections[0].get_edgecolor()]
    assert min(np.dot(colors.to_rgb(colour), [0.3, 0.6, 0.1]) for colour in drawn) > 0.3


def test_a_figure_that_a_notebook_displays_is_not_shown_again(monkeypatch):
    figure = plot.overview(run(), X, Y)
    figure._repr_mimebundle_(include=None, exclude=None)
    assert pyplot.get_fignums()
    monkeypatch.setattr(pyplot, "get_backend", lambda: "module://matplotlib_inline.backend_inline")
    figure._repr_mimebundle_(include=None, exclude=None)
    assert not pyplot.get_fignums()
