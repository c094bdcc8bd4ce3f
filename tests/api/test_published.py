"""Answers that others have published, on their data."""

import re

import numpy as np
import pytest

import fastgd
from tests import reference
from tests.cases import every_method

NIST = ["Filip", "Longley", "NoInt1", "NoInt2", "Norris", "Pontius"]
NIST += [f"Wampler{number}" for number in range(1, 6)]


def table(path, **options):
    columns = np.loadtxt(path, delimiter=",", **options)
    return columns[:, :-1], columns[:, -1]


@every_method
def test_ng_one_feature(published, method):
    X, y = table(published / "ng_ex1/ex1data1.txt")
    result = fastgd.fit(X, y, 0.01, 1500, method=method)
    assert result.theta == pytest.approx([-3.630291, 1.166362], abs=5e-7)
    assert result.predict(3.5) == pytest.approx(0.4519767868, abs=5e-11)
    assert fastgd.cost(X, y, [0, 0]) == pytest.approx(32.07, abs=0.005)
    assert fastgd.cost(X, y, [-1, 2]) == pytest.approx(54.24, abs=0.005)


@every_method
def test_ng_two_features(published, method):
    X, y = table(published / "ng_ex1/ex1data2.txt")
    descent = fastgd.fit((X - X.mean(0)) / X.std(0, ddof=1), y, 0.01, 400, method=method)
    assert descent.theta == pytest.approx([334302.063993, 100087.116006, 3673.548451], abs=5e-7)
    solution = fastgd.fit(X, y, method=method)
    assert solution.theta == pytest.approx([89597.909542, 139.210674, -8738.019112], abs=1e-6)
    assert solution.predict([1650, 3]) == pytest.approx(293081.464335, abs=5e-7)


@every_method
def test_nedrich(published, method):
    result = fastgd.fit(*table(published / "nedrich/data.csv"), 0.0002, 1000, method=method)
    assert result.theta == pytest.approx([0.08893651993741346, 1.4777440851894448], rel=1e-11)
    assert 2 * result.cost == pytest.approx(112.61481011613473, rel=1e-11)


@every_method
def test_salaries(published, method):
    result = fastgd.fit(*table(published / "salary/Salary_Data.csv", skiprows=1), method=method)
    assert result.theta == pytest.approx([25792.20019867, 9449.96232146], abs=1e-8)


def nist_digits(path):
    """The correct digits of the worst parameter: fastgd's, and numpy.linalg.lstsq's."""
    lines = path.read_text().splitlines()
    certified = dict(re.findall(r"^\s*B(\d+)\s+(\S+)", "\n".join(lines[30:60]), re.MULTILINE))
    intercept, expected = "0" in certified, np.array(list(certified.values()), float)
    columns = np.loadtxt(lines[60:])
    X, y = columns[:, 1:], columns[:, 0]
    if X.shape[1] == 1:
        X = X ** np.arange(1, len(expected) - intercept + 1)
    result = fastgd.fit(X, y, fit_intercept=intercept)
    assert result.converged
    answers = result.theta, np.linalg.lstsq(reference.design(X, intercept), y)[0]
    return [-np.log10(max(np.abs(theta / expected - 1).max(), 1e-15)) for theta in answers]


@pytest.mark.parametrize("name", NIST)
def test_nist(published, name):
    ours, lstsq = nist_digits(published / "nist" / f"{name}.dat")
    assert ours >= max(lstsq - 0.5, 7 if name == "Filip" else 13)
