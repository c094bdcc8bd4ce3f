"""The choice of algorithm.

The choices compare the estimates in ``_runtime/timing.py``. They depend on the data, the options
and the machine's memory, and never on a clock or on the number of threads. So a fit gives the same
bits every time.
"""

import enum
import functools
import math
from collections.abc import Callable
from typing import NamedTuple

from fastgd._data.sources.source import Source
from fastgd._objective.objective import Objective, Point
from fastgd._objective.penalty import Penalty
from fastgd._runtime import memory, timing
from fastgd._solvers import direct, dual_direct, forecasts, lasso
from fastgd._solvers.conjugate_gradients import conjugate_gradients
from fastgd._solvers.options import RunOptions
from fastgd._solvers.standardized import StandardizedProblem, Steps

# A fused pass over column-major X is slow once a strip of rows outgrows the L2 cache.
_STRIP_TOO_WIDE = 1500  # columns
_COLUMN_TOO_LONG = 16  # times n rows, beyond which a pass down the columns is no better

# The Krylov route.
_KRYLOV_EXTRA = 2  # passes beside those for its vectors: to check the data, and to confirm the end
_FEWEST_KEPT, _MOST_VECTORS = 15, 511  # in one space; with the following one, whole registers
_OPTIMISM = 1.15  # its forecast is for the best case, so it has to promise to win by this much
_EXPLORATION = 0.08  # the share of another route's time to spend before trusting a forecast
_OVERRUN = 1.2  # and the share after which to give up, whatever the forecast says
_MOST_OVERHEAD = 4  # times a pass; with more work beside each, fused steps finish a run sooner

# A run with tol is forecast to converge in some number of steps at best.
_LEAD_IN_MARGIN = 1.3  # times that number: the fused steps to begin with
_LIKELY_STEPS = 3  # times that number: the steps to plan for
_MOST_LIKELY_STEPS = 2000
_CHEAP_STEP = 0.05  # of the time for a Krylov vector

_NOTICEABLE = 0.02  # saving a smaller share of each pass is not worth compiling another loop

# Conjugate gradients are tried first if a direct solver would cost more passes than this:
_ALWAYS_TRY_FROM = 80
_TRY_FROM = 12  # or than this, if a sample of the rows forecasts that they will need fewer

_REFINEMENT_PASSES = 3  # that a float32 Gram matrix needs beside it, for statistics and gradients
_SINGLE_SHARE = 0.9  # of the float64 matrix's time; it has to save something, since it may fail

_LASSO_PASSES = 20  # that working sets cost, with their own matrices
_LARGEST_SET = 0.5  # of the columns; a few larger sets cost more than the whole Gram matrix
_HUBER_PASSES = 60  # that the Gram matrix may well spare
_RIDGE_PATH_PASSES = 200
_ALWAYS_BY_MATRIX = 200  # columns

_MATRIX_UP_TO = 600  # columns; so few always get exact eigenvalues
_PASSES_FOR_ONE, _PASSES_FOR_BOTH = 50, 200  # that Lanczos needs for the extreme eigenvalues


# With alpha.


class Route(enum.Enum):
    """A method, and whether it steps on the parameters or on a dual variable for each row."""

    FUSED = "fused", False
    GRAM = "gram", False
    KRYLOV = "krylov", False
    DUAL_FUSED = "fused", True
    DUAL_GRAM = "gram", True
    BATCHES = "batches", False

    def __init__(self, method: str, dual: bool) -> None:
        self.method = method
        self.dual = dual
        self.in_subspace = dual or method == "krylov"


# Whether the Krylov route should give up, given its passes so far and an interval that holds the
# eigenvalues that it has yet to find.
Forecast = Callable[[int, float, float], bool]


class Plan(NamedTuple):
    """The routes of a run. Each but the first takes over from wherever the run has got to."""

    route: Route
    lead_in: int = 0  # fused steps to take before it, since the run may converge within them
    fallback: Route | None = None  # for the Krylov route, whose passes are not known beforehand
    should_give_up: Forecast | None = None


def plan_descent(
    source: Source, objective: Objective, options: RunOptions, from_zero: bool
) -> Plan:
    """The fastest route that ``method`` allows."""
    method, iters, alpha = options.method, options.iters, options.alpha
    assert alpha is not None
    if options.stepping.batch_size:
        return Plan(Route.BATCHES)
    if objective.huber:
        return Plan(Route.FUSED)
    momentum = options.stepping.momentum
    linear = not objective.penalty.l1  # whether each step is, as the routes in a subspace need
    if method == "krylov":
        if not linear:
            raise ValueError(
                "method='krylov' cannot take the lasso's steps, which are not linear in θ. "
                "Use method='auto', or leave l1 out."
            )
        return Plan(Route.KRYLOV)
    if method != "fused" and source.gram_is_free:
        return Plan(Route.GRAM)  # the pass that checks the data gives the matrix anyway

    # Routes in a subspace have to work out each θ that they report.
    reports = iters / (options.record_every or (1 if options.callback else math.inf))
    # Under a penalty, the dual routes need unscaled slopes that are a combination of the rows.
    dual_later = linear and not objective.penalty.l2
    dual_now = dual_later or (
        from_zero and objective.has_plain_penalty and not objective.standardize
    )
    if momentum:  # a velocity can be carried neither into a subspace nor out of the dual one
        dual_now, dual_later = dual_now and options.tol is None, False
    route, total_ns = _fixed_route(source, objective, options, reports, dual_now)
    if method != "auto" or not linear or total_ns < timing.NOT_WORTH_PLANNING:
        return Plan(route)

    # The Krylov route is tried if it would win in the best case, and is watched from then on.
    plan = Plan(route)
    low, high = forecasts.plain_spectrum(source, objective)
    steps = math.inf  # to converge, in the best case
    spared = 0  # how many of iters the run is unlikely to need
    if options.tol:
        steps = forecasts.steps_to_converge(low, high, alpha, options.tol)
        spared = max(iters - math.ceil(min(_LIKELY_STEPS * steps, _MOST_LIKELY_STEPS)), 0)
    size = forecasts.krylov_size(low, high, alpha, iters - spared, momentum)
    vector_ns = _fused_ns(source) + timing.lanczos_step(source.n, source.k)
    total_ns -= _spared_ns(route, source, spared, vector_ns)
    reports_ns = reports * source.k * timing.dense_pass(size, source.n, 8)
    krylov_ns = (size + _KRYLOV_EXTRA) * vector_ns + reports_ns
    if _OPTIMISM * krylov_ns < total_ns:
        fallback, fallback_ns = _fixed_route(source, objective, options, reports, dual_later)
        fallback_ns -= _spared_ns(fallback, source, spared, vector_ns)
        give_up = functools.partial(
            _should_give_up, alpha, iters, momentum, fallback_ns / vector_ns
        )
        plan = Plan(Route.KRYLOV, fallback=fallback, should_give_up=give_up)

    # With tol, a few fused steps may be the whole run.
    may_follow = not plan.route.in_subspace if momentum else dual_later or not plan.route.dual
    if steps * _fused_ns(source) < krylov_ns and may_follow:
        short = options._replace(iters=math.ceil(_LEAD_IN_MARGIN * steps))
        if _fixed_route(source, objective, short, 0, dual_now)[0].method == "fused":
            plan = plan._replace(lead_in=short.iters)
    return plan


def route_after(route: Route, source: Source, method: str) -> Route:
    """The route for any steps that remain when one in a subspace has stopped too soon."""
    # The dual route's bound on the gradient is loose, so many steps may remain after it.
    many_remain = route is Route.DUAL_GRAM and method == "auto"
    overhead = timing.lanczos_step(source.n, source.k) / _fused_ns(source)
    return Route.KRYLOV if many_remain and overhead < _MOST_OVERHEAD else Route.FUSED


def _should_give_up(
    alpha: float, iters: int, momentum: float, budget: float, passes: int, low: float, high: float
) -> bool:
    """Whether the Krylov route's remaining passes would exceed the fallback's ``budget``."""
    if passes < max(2, _EXPLORATION * budget) or iters - passes < budget:
        return False
    return (
        passes > _OVERRUN * budget
        or forecasts.krylov_size(low, high, alpha, iters, momentum) - passes > budget
    )


def _spared_ns(route: Route, source: Source, steps: int, vector_ns: float) -> float:
    """The time to count on saving if a run ends so many steps early.

    That is none unless the route's steps are cheap, since a run that did go on would cost too much.
    """
    one_step = step_ns(route, source)
    cheap = route.method == "gram" and one_step < _CHEAP_STEP * vector_ns
    return steps * one_step if cheap else 0.0


def _fused_ns(source: Source) -> float:
    return source.k * timing.fused_step(source.pass_ns, source.n, source.nbytes)


def _fixed_route(
    source: Source, objective: Objective, options: RunOptions, reports: float, use_dual: bool
) -> tuple[Route, float]:
    """The best of the routes whose steps all cost the same, and its time for all of ``iters``."""
    method, iters = options.method, options.iters
    dual = source.dual() if use_dual else None
    one_pass = _fused_ns(source)
    fused_ns = (iters + 1) * one_pass

    if method != "fused":
        if dual and source.m < source.n:
            route, size = Route.DUAL_GRAM, source.m
            setup = dual.kernel_matrix_ns() + (3 + reports) * one_pass + timing.DUAL_SETUP
        else:
            route, size = Route.GRAM, source.n
            setup = source.gram_ns()
        gram_ns = setup + timing.gram_setup(size) + iters * step_ns(route, source)
        if method == "gram":
            memory.require_matrix(size)
            return route, gram_ns
        if gram_ns < fused_ns and memory.suits_matrix(size, source.nbytes):
            return route, gram_ns

    wide = source.n > max(_STRIP_TOO_WIDE, source.m / _COLUMN_TOO_LONG)
    supported = options.tol is None and not objective.standardize
    worthwhile = 4 * (1 + reports) < iters
    if dual and dual.column_major and wide and supported and worthwhile:
        return Route.DUAL_FUSED, fused_ns
    return Route.FUSED, fused_ns


def krylov_capacity(source: Source, steps: int) -> int:
    """The most Lanczos vectors to keep for each target, before starting a new space."""
    affordable = memory.basis_bytes(source.nbytes) // (8 * source.k * (1 + source.n))
    return min(max(affordable, _FEWEST_KEPT), _MOST_VECTORS, steps + 1, source.n + 1)


def step_ns(route: Route, source: Source) -> float:
    """Roughly the time of one step on one core. The first steps of the Krylov route are passes."""
    if route.method == "gram":
        return source.k * timing.gram_step(source.m if route.dual else source.n)
    return source.k * source.pass_ns


def compiles_pass(pass_ns: float, n: int) -> bool:
    """Whether the compiled loop should make each fused pass itself, without returning to Python."""
    return pass_ns <= min(timing.INTERRUPT_INTERVAL, timing.python_step(n) / _NOTICEABLE)


# Without alpha.


class Solver(NamedTuple):
    """An algorithm that finds the minimum, and the ``method`` under which it is reported."""

    method: str
    steps: Callable[[StandardizedProblem, Point], Steps]
    needs_covariance: bool = False


DIRECT = [
    Solver("gram", direct.by_cholesky, needs_covariance=True),
    Solver("gram", direct.by_svd),
]
_DUAL_DIRECT = [Solver("gram", dual_direct.by_cholesky), Solver("gram", dual_direct.by_svd)]


def plan_minimum(source: Source, penalty: Penalty, method: str, tol: float) -> list[Solver]:
    """The solvers for squared error with this penalty."""
    return (plan_lasso if penalty.l1 else plan_solution)(source, method, tol)


def plan_lasso(source: Source, method: str, tol: float) -> list[Solver]:
    """The solvers for a lasso."""
    if method in ("fused", "krylov"):
        return [Solver("fused", functools.partial(lasso.by_proximal_steps, tol=tol))]
    by_matrix = Solver("gram", lasso.on_gram_matrix, needs_covariance=True)
    if method == "gram":
        memory.require_matrix(source.n)
    if method == "gram" or _prefers_matrix(source, _LASSO_PASSES):
        return [by_matrix]
    by_sets = functools.partial(lasso.by_working_sets, tol=tol)
    tall_and_dense = source.n <= source.m <= source.nbytes / source.n
    if tall_and_dense and memory.suits_matrix(source.n, source.nbytes):
        most = _LARGEST_SET * source.n
        return [Solver("fused", functools.partial(by_sets, most=most)), by_matrix]
    return [Solver("fused", by_sets)]


def huber_by_matrix(source: Source, method: str) -> bool:
    """Whether the Gram matrix is worth its time as a preconditioner for Huber's loss."""
    return method == "auto" and _prefers_matrix(source, _HUBER_PASSES)


def _prefers_matrix(source: Source, passes: float) -> bool:
    """Whether the n × n Gram matrix fits, and is quicker than so many passes with Python's part."""
    if source.gram_is_free or source.n <= _ALWAYS_BY_MATRIX:
        return True
    matrix_ns = source.gram_ns() + timing.gram_setup(source.n)
    passes_ns = passes * (source.k * source.pass_ns + timing.python_step(source.n))
    return matrix_ns < passes_ns and memory.suits_matrix(source.n, source.nbytes)


def plan_solution(source: Source, method: str, tol: float) -> list[Solver]:
    """The solvers to try in turn, from the fastest to the most robust."""
    iterative = Solver(
        "krylov" if method == "krylov" else "fused", functools.partial(conjugate_gradients, tol=tol)
    )
    solvers, size, matrix_ns = DIRECT, source.n, source.gram_ns()
    if source.m < source.n and (dual := source.dual()):
        solvers, size, matrix_ns = list(_DUAL_DIRECT), source.m, dual.kernel_matrix_ns()
        if memory.suits_matrix(source.n, source.nbytes):
            solvers += DIRECT
        if method == "auto":
            solvers.append(iterative)

    if method == "gram":
        memory.require_matrix(size)
        return solvers
    if method != "auto" or matrix_ns == math.inf or not memory.suits_matrix(size, source.nbytes):
        return [iterative]
    if source.gram_is_free:
        return solvers

    single_ns = source.single_gram_ns() + _REFINEMENT_PASSES * source.k * source.pass_ns
    if solvers is DIRECT and single_ns < _SINGLE_SHARE * matrix_ns:
        solvers = [Solver("gram", direct.by_single_cholesky), *DIRECT]
        matrix_ns = single_ns

    step = source.k * source.pass_ns + timing.CONJUGATE_GRADIENT_STEP
    budget = (matrix_ns + timing.cholesky(size)) / step  # the passes that a direct solver costs
    if budget > _ALWAYS_TRY_FROM or (
        budget > _TRY_FROM and forecasts.likely_passes(source, tol) < budget
    ):
        trial = functools.partial(conjugate_gradients, tol=tol, budget=budget)
        return [Solver("fused", trial), *solvers]
    return solvers


# For cross-validation.


def validates_by_matrix(source: Source, folds: int, lassos: int) -> bool:
    """Whether an R factor for each fold beats passes, for a ridge path or for so many lassos."""
    n = source.n
    if n <= _ALWAYS_BY_MATRIX:
        return True
    if not (memory.suits_r_factor(n) and memory.fits_matrix(n * math.isqrt(folds + 1))):
        return False
    matrix_ns = source.gram_ns() / folds + timing.dense_gram(4 * n, n) + timing.eigenvalues(n)
    passes = _RIDGE_PATH_PASSES + lassos * _LASSO_PASSES
    return matrix_ns < passes * (source.pass_ns + timing.python_step(n))


# For the learning rate's limit.


def eigenvalues_by_matrix(source: Source, *, both: bool) -> bool:
    """Whether the Hessian itself beats Lanczos, for its largest eigenvalue or ``both`` extremes."""
    if source.n <= _MATRIX_UP_TO:
        return True
    matrix_ns = source.gram_ns() + timing.eigenvalues(source.n)
    lanczos_ns = (_PASSES_FOR_BOTH if both else _PASSES_FOR_ONE) * source.pass_ns
    return matrix_ns < lanczos_ns and memory.suits_matrix(source.n, source.nbytes)
