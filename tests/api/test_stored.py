"""What each release stored opens whole. ``tests/stored`` has samples of each format."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastgd
from fastgd._api.result import FittedOptions
from tests.cases import assert_close

STORED = Path(__file__).parents[1] / "stored"


def samples(kind):
    paths = sorted(STORED.glob(f"*/{kind}*.pickle"))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}/{p.stem}")


def opened(path):
    """The object, the same after it has been stored again, and the values that it should hold."""
    value = pickle.loads(path.read_bytes())
    expected = json.loads(path.with_name("expected.json").read_text())[path.stem]
    return (value, pickle.loads(pickle.dumps(value))), expected


@samples("result")
def test_a_result(path):
    results, expected = opened(path)
    for result in results:
        for name, value in expected.items():
            if name == "_objective":  # the fields that it has gained since have their defaults
                assert result._objective == FittedOptions(*value)
            else:
                np.testing.assert_array_equal(getattr(result, name), value, name)
        row = np.arange(1.0, 1 + len(result.coef))
        assert_close(result.predict([row]), [row @ expected["coef"] + expected["intercept"]])
        assert not result.theta.flags.writeable
        assert repr(result).startswith("FitResult")


@samples("moments")
def test_moments(path):
    versions, expected = opened(path)
    for moments in versions:
        assert moments.rows == expected["rows"]
        if expected["theta"] is not None:
            result = moments.fit()
            assert_close(result.theta, expected["theta"], 1e-12)
            assert result.feature_names == ("area", "rooms")
            assert result._objective.weighted == ("weighted" in path.stem)
            table = pd.DataFrame({"rooms": [1.0, 2], "area": [30.0, 70]})
            moments.update(table, result.predict(table))  # rows on the fit leave it as it is
            assert_close(moments.fit().theta, expected["theta"], 1e-5)


@samples("categories_moments")
def test_moments_with_categories(path):
    versions, expected = opened(path)
    for moments in versions:
        assert moments.rows == expected["rows"]
        result = moments.update(pd.DataFrame({"town": ["ash"], "x": [0]}), [1]).fit()
        assert_close(result.theta, expected["theta"])
        assert (result.levels, result.dropped_rows) == ({"town": ("ash", "elm")}, 1)


@samples("learning_rate")
def test_a_learning_rate(path):
    rates, expected = opened(path)
    assert [rate._asdict() for rate in rates] == [expected, expected]


@samples("divergence_error")
def test_a_divergence_error(path):
    errors, expected = opened(path)
    for error in errors:
        assert {"limit": error.limit, "n_iter": error.result.n_iter} == expected
        assert f"{error.limit:.4g}" in str(error)


def test_a_model_file():
    for path in (paths := sorted(STORED.glob("*/model*.json"))):
        result, expected = (
            fastgd.load(path),
            json.loads(path.with_name("expected.json").read_text()),
        )
        for name, value in expected[path.stem].items():
            np.testing.assert_array_equal(getattr(result, name), value, name)
        rows = pd.DataFrame({"town": ["elm", None], "x": [3, 3]})
        np.testing.assert_allclose(result.predict(rows), [12, np.nan])
    assert paths


@samples("fits")
def test_fits(path):
    versions, expected = opened(path)
    for fits in versions:
        for name, value in expected.items():
            np.testing.assert_array_equal(getattr(fits, name), value, name)
        assert_close(fits.predict([[1, 1]], expected["keys"][:1]), [sum(expected["theta"][0])])
        assert not fits.theta.flags.writeable


@samples("summary")
def test_a_summary(path):
    versions, expected = opened(path)
    for summary in versions:
        for name, value in expected.items():
            np.testing.assert_array_equal(getattr(summary, name), value, name)
        limits = summary.predict_interval(pd.DataFrame({"x": [0.0]}))
        assert_close(limits.mean(), expected["theta"][0])
        assert repr(summary).startswith("Summary: 4 rows")


@samples("cross_validation")
def test_a_cross_validation(path):
    versions, expected = opened(path)
    for validation in versions:
        for name, value in expected.items():
            np.testing.assert_array_equal(getattr(validation, name), value, name)
        assert validation.result._objective.l1 == expected["l1"]


def test_a_later_format_is_refused():
    for value in (fastgd.Moments(), fastgd.fit([1, 2], [3, 5]), fastgd.fit_rolling([1], [3], 1)):
        with pytest.raises(ValueError, match="later fastgd"):
            value.__setstate__(value.__getstate__() | {"format": 99})
