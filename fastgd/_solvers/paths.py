"""The minimum for each of a grid of penalties, for one target, with work shared along the way."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastgd._data.dataset import Data
from fastgd._data.linalg import dot, rescale
from fastgd._kernels.coordinate import OnMatrix
from fastgd._objective.objective import Objective
from fastgd._objective.penalty import NO_PENALTY, Penalty
from fastgd._objective.scaling import column_scales
from fastgd._runtime import memory
from fastgd._solvers import active_set
from fastgd._solvers.coordinate import path_on_matrix
from fastgd._solvers.lanczos import Lanczos
from fastgd._solvers.lasso import by_working_sets
from fastgd._solvers.planner import Solver, plan_solution
from fastgd._solvers.problem import Problem
from fastgd._solvers.solution import last_step
from fastgd._solvers.standardized import StandardizedProblem
from fastgd._types import Floats, Numbers

_TOL = 1e-7  # of the solvers that make passes: far below the noise in a held-out error
_MOST_PASSES = 3000  # for one penalty
_RESOLVED = 1e-7  # of the largest eigenvalue: a smaller one has fewer than nine digits


class Minima(NamedTuple):
    """The parameters for ``l1_values[i]`` and ``l2_values[j]``, of which one varies."""

    i: Any
    j: Any
    parameters: Floats
    converged: bool = True


class Paths:
    """A data set whose minima are wanted, from its Gram matrix or else by passes."""

    def __init__(self, data: Data, objective: Objective, *, by_matrix: bool) -> None:
        plain = objective._replace(penalty=NO_PENALTY, standardize=True)
        self.problem = Problem(data, plain, full=by_matrix)
        self._by_matrix = by_matrix
        self._plain = standardized = StandardizedProblem(self.problem)
        variance = self.problem.statistics.variance[1:]
        self._scales = (
            Penalty(0.0, 1.0).for_columns(variance, scaled=objective.scale_penalty).thresholds
        )
        self._variance = self.problem.scaling.variance * (standardized.inverse_scale > 0)
        self._gradient = standardized.gradient(standardized.constant_model)[0] * standardized.scale

    def largest_l1(self) -> float:
        """The least lasso penalty that makes every slope 0."""
        return float(np.abs(self._gradient / self._scales).max())

    def curvatures(self) -> Floats:
        """The variance of each column that has any, in the penalty's units."""
        return (self._variance / self._scales**2)[self._variance > 0]

    def minima(self, l1_values: Floats, l2_values: Floats) -> Iterator[Minima]:
        ridge = self._ridge_by_matrix if self._by_matrix else self._ridge_by_passes
        lasso = self._lasso_by_matrix if self._by_matrix else self._lasso_by_passes
        for i in np.flatnonzero(l1_values == 0):
            for columns, slopes, converged in ridge(l2_values):
                yield Minima(i, columns, self._with_intercepts(slopes), converged)
        if not l1_values.any():
            return
        order = np.argsort(-l1_values)[: np.count_nonzero(l1_values)]  # each starts from the last
        for j, l2 in enumerate(l2_values):
            for rows, slopes, converged in lasso(l1_values[order], float(l2)):
                yield Minima(order[rows], j, self._with_intercepts(slopes), converged)

    def _with_intercepts(self, slopes: Floats) -> Floats:
        plain = self._plain
        parameters = np.column_stack([np.zeros(len(slopes)), slopes])
        if plain.intercept:
            level = plain.constant_model.theta[0, 0] - plain.mean_residual(plain.constant_model)[0]
            parameters[:, 0] = level - np.einsum("tj,j->t", slopes, plain.shifted_mean)
        return parameters

    def _hessian(self, l2: float) -> tuple[Floats, Floats]:
        """The Hessian with ones on its diagonal, and what each column was multiplied by."""
        inverse_scale = column_scales(self._variance, l2 * self._scales**2)[1]
        return rescale(self.problem.covariance(), inverse_scale, 1.0), inverse_scale

    def _ridge_by_matrix(self, values: Floats) -> Iterator[tuple[Any, Floats, bool]]:
        """One eigendecomposition serves all the penalties that are well above its rounding."""
        units = (self._variance > 0) / self._scales
        hessian = rescale(self.problem.covariance(), units, self._variance * units**2)
        eigenvalues, vectors = np.linalg.eigh(hessian[units > 0][:, units > 0])
        least, most = eigenvalues.min(initial=np.inf), eigenvalues.max(initial=0)
        resolved = least + values > _RESOLVED * most
        if resolved.any():
            slopes = np.zeros((np.count_nonzero(resolved), len(units)))
            coordinates = (-self._gradient * units)[units > 0] @ vectors
            slopes[:, units > 0] = coordinates / (eigenvalues + values[resolved, None]) @ vectors.T
            yield np.flatnonzero(resolved), slopes * units, True
        for j in np.flatnonzero(~resolved):
            yield [j], *self._ridge_alone(float(values[j]))

    def _ridge_alone(self, l2: float) -> tuple[Floats, bool]:
        """The slopes that `fit` gives, and whether they converged."""
        problem = self.problem.with_penalty(Penalty(l2, 0.0, self._scales))
        standardized = StandardizedProblem(problem)
        solvers = plan_solution(problem.source, "auto", _TOL)
        step = last_step(standardized, standardized.constant_model, solvers)
        return step.theta[:, 1:], step.converged

    def _lasso_by_matrix(self, values: Floats, l2: float) -> Iterator[tuple[Any, Floats, bool]]:
        hessian, units = self._hessian(l2)
        size = float(self._plain.target_size[0])
        operand = OnMatrix(hessian, self._gradient * units)
        start = np.zeros(len(units))
        u, _, converged = path_on_matrix(
            operand, start, self._scales * units, values, size**2 / 2, size
        )
        for i, l1 in enumerate(values):
            thresholds = l1 * self._scales * units
            if active_set.is_in_doubt(hessian, u[i], thresholds, size):
                factor = self.problem.r_factor(np.arange(len(units)))
                assert factor is not None
                scaling = self._plain.intercept, units, l2 * self._scales**2
                A, b = active_set.least_squares_form(factor, 0, *scaling)
                u[i], reached = active_set.minimize(A, b, thresholds, u[max(i - 1, 0)])
                converged &= reached
        yield slice(None), u * units, converged

    def _ridge_by_passes(self, values: Floats) -> Iterator[tuple[Any, Floats, bool]]:
        plain = self._plain
        factors = plain.scale / self._scales * (plain.inverse_scale > 0)
        affordable = memory.basis_bytes(plain.source.nbytes) // (24 * len(factors)) + 1
        for j in np.flatnonzero(values == 0):  # there may be many minima
            yield [j], *self._ridge_alone(0.0)
        order = np.argsort(values)[np.count_nonzero(values == 0) :]
        for top in range(0, len(order), affordable):
            columns = order[top : top + affordable]
            least = values[columns[0]]

            def multiply(directions: Floats, least: float = least) -> tuple[Floats, Floats]:
                square, product = plain.hessian_product(directions * factors)
                square = square + least * dot(directions, directions)
                return square, product * factors + least * directions

            lanczos = Lanczos(multiply, -self._gradient[None] / self._scales)
            u, converged = _shifted_conjugate_gradients(lanczos, values[columns] - least)
            yield columns, u / self._scales, converged

    def _lasso_by_passes(self, values: Floats, l2: float) -> Iterator[tuple[Any, Floats, bool]]:
        point = self._plain.constant_model
        solver = Solver("fused", partial(by_working_sets, tol=_TOL))
        for i, l1 in enumerate(values):
            problem = self.problem.with_penalty(Penalty(l2, float(l1), self._scales))
            standardized = StandardizedProblem(problem)
            step = last_step(standardized, point, [solver], _MOST_PASSES)
            point = problem.evaluate(step.theta)
            yield [i], step.theta[:, 1:], step.converged


def _shifted_conjugate_gradients(lanczos: Lanczos, shifts: Floats) -> tuple[Floats, bool]:
    """Solve ``(A + shift * I) x = b`` for each of the rising shifts, and say whether all converged.

    The systems have the same Krylov space, so they share the passes. Each has its own LDLᵀ
    factorisation of the tridiagonal matrix, and those with larger shifts finish sooner.
    """
    solutions, directions = np.zeros((2, len(shifts), lanczos.vector.shape[1]))
    size = float(lanczos.residual[0])
    residuals: Numbers = np.full(len(shifts), size)
    pivots, coupling = np.ones(len(shifts)), 0.0
    for _ in range(_MOST_PASSES):
        unfinished = np.flatnonzero(np.abs(residuals) > _TOL * size)
        if not len(unfinished):
            return solutions, True
        active, vector = slice(1 + unfinished[-1]), lanczos.vector[0].copy()
        found = lanczos.advance()
        pivots[active] = found.diagonal[0] + shifts[active] - coupling * coupling / pivots[active]
        for s in range(active.stop):  # one at a time, so that each stays in the cache
            directions[s] = (vector - coupling * directions[s]) / pivots[s]
            solutions[s] += residuals[s] * directions[s]
        coupling = float(found.subdiagonal[0])
        residuals[active] *= -coupling / pivots[active]
    return solutions, False
