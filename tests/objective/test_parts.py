"""The loss, the penalty and the layout of theta, each by itself."""

import numpy as np
import pytest

from fastgd._objective.layout import Layout
from fastgd._objective.loss import SQUARED_ERROR
from fastgd._objective.penalty import Penalty
from tests.cases import assert_close

POINTS, STEP = np.array([-3.0, 0.5, 2.0]), 1e-6


def slope(function):
    return (function(POINTS + STEP) - function(POINTS - STEP)) / (2 * STEP)


def test_the_loss_agrees_with_its_derivative():
    derivative = SQUARED_ERROR.evaluate(POINTS, 0.7)[1]
    assert_close(slope(lambda r: SQUARED_ERROR.evaluate(r, 0.7)[0] / 2), derivative, 1e-8)


def test_the_penalty_agrees_with_its_derivatives():
    penalty = Penalty(0.3)
    assert_close(slope(penalty.value), penalty.gradient(POINTS), 1e-8)
    assert_close(slope(penalty.gradient), np.full(3, penalty.curvature), 1e-8)


@pytest.mark.parametrize(
    ("fit_intercept", "ones", "theta", "parameters"),
    [
        (None, False, [1, 2, 3], [1, 2, 3]),
        (None, True, [1, 2], [1, 0, 2]),
        (True, True, [1, 2, 3], [1, 2, 3]),
        (False, True, [1, 2], [0, 1, 2]),
    ],
)
def test_theta_converts_both_ways(fit_intercept, ones, theta, parameters):
    layout = Layout.of(2, 1, True, fit_intercept, ones)
    assert layout.to_parameters(np.array(theta), "theta").tolist() == [parameters]
    assert layout.to_theta(np.array([parameters])).tolist() == theta
