"""The minimum for each of a grid of penalties, for one target, with work shared along the way."""

import copy
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fastgd._data.dataset import Data
from fastgd._data.linalg import dot, rescale
from fastgd._kernels.coordinate import OnMatrix
from fastgd._objective.objective import Objective
from fastgd._objective.penalty import NO_PENALTY, Penalty
from fastgd._objective.scaling import column_scales
from fastgd._runtime import memory
from fastgd._solvers.coordinate import path_on_matrix
from fastgd._solvers.lanczos import Lanczos
from fastgd._solvers.lasso import by_working_sets
from fastgd._solvers.problem import Problem
from fastgd._solvers.standardized import StandardizedProblem
from fastgd._types import Floats, Numbers

_TOL = 1e-7  # of the solvers that make passes: far below the noise in a held-out error
_MOST_PASSES = 3000  # of conjugate gradients
_SINGULAR = 1e-13  # of the largest eigenvalue: a smaller one is only rounding
_LIKE_SCALES = 100  # the most by which columns' scales may differ, to share one factorisation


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
        order = np.argsort(-l1_values)[: np.count_nonzero(l1_values)]  # each starts from the last
        for j, l2 in enumerate(l2_values if len(order) else ()):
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
        curvatures = self.curvatures()
        if curvatures.max(initial=0) <= _LIKE_SCALES**2 * curvatures.min(initial=np.inf):
            units = (self._variance > 0) / self._scales
            hessian = rescale(self.problem.covariance(), units, self._variance * units**2)
            yield (
                slice(None),
                _solve_shifted(hessian, -self._gradient * units, values) * units,
                True,
            )
            return
        for j, l2 in enumerate(values):
            hessian, units = self._hessian(l2)
            yield [j], _solve_shifted(hessian, -self._gradient * units, np.zeros(1)) * units, True

    def _lasso_by_matrix(self, values: Floats, l2: float) -> Iterator[tuple[Any, Floats, bool]]:
        (hessian, units), size = self._hessian(l2), float(self._plain.target_size[0])
        operand, start = OnMatrix(hessian, self._gradient * units), np.zeros(len(units))
        u, _, converged = path_on_matrix(
            operand, start, self._scales * units, values, size**2 / 2, size
        )
        yield slice(None), u * units, converged

    def _ridge_by_passes(self, values: Floats) -> Iterator[tuple[Any, Floats, bool]]:
        plain = self._plain
        factors = plain.scale / self._scales * (plain.inverse_scale > 0)
        affordable = memory.basis_bytes(plain.source.nbytes) // (24 * len(factors)) + 1
        for columns in np.array_split(np.argsort(values), -(-len(values) // affordable)):
            least = values[columns[0]]

            def multiply(directions: Floats, least: float = least) -> tuple[Floats, Floats]:
                square, product = plain.hessian_product(directions * factors)
                return square + least * dot(
                    directions, directions
                ), product * factors + least * directions

            lanczos = Lanczos(multiply, -self._gradient[None] / self._scales)
            u, converged = _shifted_conjugate_gradients(lanczos, values[columns] - least)
            yield columns, u / self._scales, converged

    def _lasso_by_passes(self, values: Floats, l2: float) -> Iterator[tuple[Any, Floats, bool]]:
        problem, point = copy.copy(self.problem), self._plain.constant_model
        for i, l1 in enumerate(values):
            problem.penalty = Penalty(l2, float(l1), self._scales)
            for count, step in enumerate(
                by_working_sets(StandardizedProblem(problem), point, _TOL)
            ):
                if step.converged or count == _MOST_PASSES:
                    break
            point = problem.evaluate(step.theta)
            yield [i], step.theta[:, 1:], step.converged


def _solve_shifted(matrix: Floats, vector: Floats, shifts: Floats) -> Floats:
    """``np.linalg.pinv(matrix + shift * I) @ vector`` for each shift."""
    values, vectors = np.linalg.eigh(matrix)
    null = values <= _SINGULAR * values[-1]  # the vector has no part along these
    coordinates = vector @ vectors[:, ~null] / (values[~null] + shifts[:, None])
    return coordinates @ vectors[:, ~null].T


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
