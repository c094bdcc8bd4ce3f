"""The loop, its update and stopping rules, and each gradient oracle."""

import numpy as np
import pytest

from fastgd._api.options import read_objective
from fastgd._data.conversion.matrices import read_data
from fastgd._kernels import krylov, loop
from fastgd._kernels.oracles import ByFusedPass, InPython
from fastgd._kernels.stopping import StoppingRule
from fastgd._kernels.update import PLAIN, GradientStep
from fastgd._objective.objective import Point
from fastgd._objective.penalty import Penalty
from fastgd._objective.scaling import Scaling
from fastgd._runtime.target import LANES
from fastgd._solvers.dual_oracles import DualGramOracle
from fastgd._solvers.oracles import FusedOracle, GramOracle
from fastgd._solvers.problem import Problem
from tests import reference
from tests.cases import assert_close, problem, weights


@pytest.fixture
def one_step(fenced):
    """Run the loop at step 1 of 2, on the given gradient, after a step 0 that cost 1."""

    def run(gradient, cost=1.0, l2=0.0):
        point = Point(*map(fenced, ([[1.0, 2.0, 3.0]], [cost], [gradient])))
        scaling = Scaling(1.0, *map(fenced, (np.zeros(2), np.zeros(2), [1.0, 100.0])))
        rule = StoppingRule(True, True, 0.01, fenced([4.0]), fenced([1.0]), scaling, fenced([]))
        record = loop.Record(0, fenced(np.ones((3, 1))), 1, fenced(np.zeros((2, 1, 3))))
        update = GradientStep(fenced([0.1, 0.0, 0.5]), None, PLAIN, fenced(np.zeros((1, 3))))
        status = loop.take_steps(None, InPython(), update, rule, Penalty(l2), record, point, 1, 2)
        return status, point, record

    return run


def test_the_update_rule_and_the_record(one_step):
    status, point, record = one_step([4.0, 5.0, 6.0], cost=0.25, l2=0.1)
    assert status == (loop.NEEDS_PASS, 2)
    assert_close(point.theta[0], [1 - 0.1 * 4, 2, 3 - 0.5 * (6 + 0.1 * 3)])
    assert_close(record.history[1, 0], 0.25 + 0.1 / 2 * (2**2 + 3**2))
    assert record.path[0].tolist() == [[1, 2, 3]]


@pytest.mark.parametrize(
    ("gradient", "cost", "status"),
    [
        ([0.0, 0.0, 0.19], 1.0, loop.CONVERGED),  # the goal is 0.02, on a column of scale 10
        ([0.0, 0.0, 0.21], 1.0, loop.NEEDS_PASS),
        ([0.021, 0.0, 0.0], 1.0, loop.NEEDS_PASS),
        ([1.0, 1.0, 1.0], 1 + 1e-12, loop.NEEDS_PASS),
        ([1.0, 1.0, 1.0], 1 + 1e-8, loop.COST_ROSE),
        ([1.0, 1.0, 1.0], np.nan, loop.COST_ROSE),
    ],
)
def test_the_stopping_rule(one_step, gradient, cost, status):
    assert one_step(gradient, cost)[0][0] == status


def fenced_problem(fenced, m, n):
    (X, y), w = problem(m, n), weights(m)
    data = read_data(fenced(X), fenced(y), fenced(w), 1)
    return Problem(data, read_objective(True, 0.3), full=True), X, y, w


@pytest.mark.parametrize("n", [LANES - 1, 2 * LANES + 1])
@pytest.mark.parametrize("kind", ["fused", "gram"])
def test_the_oracles_give_the_cost_and_gradient(fenced, kind, n):
    posed, X, y, w = fenced_problem(fenced, 21, n)
    origin = Point(*map(fenced, posed.constant_model()[0]))
    oracle = FusedOracle(posed, origin) if kind == "fused" else GramOracle(posed, origin, None)
    assert isinstance(oracle.compiled, ByFusedPass) == (kind == "fused")
    oracle.point.theta[0] = theta = np.linspace(-1, 1, 1 + n)
    assert oracle.call(loop.evaluate, oracle.point)
    cost, gradient = reference.cost_and_gradient(reference.design(X), y, theta, w)
    assert_close(oracle.point.cost, [cost], 1e-12)
    assert_close(oracle.point.gradient, [gradient], 1e-12, scale=1)


def test_the_dual_oracle_gives_the_cost_and_a_bound_on_the_gradient(fenced):
    posed, X, y, w = fenced_problem(fenced, LANES + 1, 30)
    oracle = DualGramOracle(posed, np.zeros((1, 31)), with_bound=True)
    point = Point(*map(fenced, oracle.point))
    point.theta[0, 0], point.theta[0, 2:] = 0.5, np.linspace(-0.1, 0.1, len(X))
    assert oracle.call(loop.evaluate, point)

    theta, A = np.append(0.5, point.theta[0, 2:] @ X), reference.design(X)
    cost, gradient = reference.cost_and_gradient(A, y, theta, w, reference.penalties(A, 0.3, True))
    assert_close(point.cost, [cost], 1e-12)
    assert_close([point.gradient[0, 0], *point.gradient[0, 2:] @ X], gradient, 1e-12, scale=1)
    assert 0 < point.gradient[0, 1] <= np.linalg.norm(reference.z_scores(X, w).T @ gradient)


def test_the_krylov_oracle_asks_for_a_vector_when_the_gradient_leaves_its_space(fenced):
    T = np.diag([2.0, 3.0]) + np.diag([0.5], 1) + np.diag([0.5], -1)
    c, start = np.array([0.1, -0.2]), np.array([1.0, 0.0])
    for coupling, need in [(0.0, krylov.NOTHING), (1e-9, krylov.VECTOR)]:
        rows = [2, 3, 0], [0, 0.5, coupling], [1, 0, 0], [1, 1, 0], [*c, 0], [0, 0, 0]
        *matrices, state, gradient = (fenced([[0.0, 0.0, *row]]) for row in rows)
        targets = krylov.Targets(
            *(fenced([value]) for value in (5.0, 0.0, 1.0, 5.0, 1.0, -1.0, 0.0))
        )
        oracle = krylov.ByTridiagonal(2, *matrices, targets, 0.1, 3.0, fenced(np.zeros(1, np.intp)))
        point = Point(state, fenced([0.0]), gradient)
        assert loop.evaluate(None, oracle, point) == (need == krylov.NOTHING)
        assert oracle.need[0] == need
        g = start + T @ c
        assert_close(point.gradient[0, 1:4], [abs(g.sum()), *g], 1e-14)
        assert_close(point.cost, [5 + c @ (start + g) / 2], 1e-14)
