"""With alpha."""

import itertools
import statistics
import time
import timeit
from functools import partial

import fastgd
from benchmarks.compare import loops
from benchmarks.compare.tables import Ratio, Seconds, shape
from benchmarks.compare.timing import bare_read, fastest, race, same_as, versus
from benchmarks.tracked.workloads import LONG_RUN, STEPS, data, rate, rows, surface, words

_LEAD_IN = 5  # steps: enough for a fit to take the route that a long one would
_BLAS_REST = 0.3  # seconds for its threads to stop spinning
_MOST_FUSED = 50  # steps, beyond which that method is far behind
_AGREEMENT = {"float64": 1e-9, "float32": 0.3}  # PyTorch sums in float32, and can be 6% off


def _theta(X, y, iters, method="auto"):
    return fastgd.fit(X, y, rate(X), iters, method=method).theta


def _fused(X, y, iters):
    """Two calls whose times differ by ``iters`` steps, which leaves out the checks and set-up."""
    return {
        "fastgd": partial(_run, X, y, _LEAD_IN + iters),
        "set-up": partial(_run, X, y, _LEAD_IN),
    }


def _run(X, y, iters):
    _theta(X, y, iters, "fused")


def _step_times(X, y, iters):
    peers = {name: loop(X, y, rate(X), iters) for name, loop in loops.LOOPS.items()}
    agree = same_as(_theta(X, y, iters, "fused"), _AGREEMENT[X.dtype.name])
    seconds = race(_fused(X, y, iters) | peers, agree)
    seconds["fastgd"] -= seconds["set-up"]
    return {name: total / iters for name, total in seconds.items()}


def _over_bare_read(X, y):
    """The bandwidth drifts by the second, so take the median ratio of back-to-back runs."""
    contenders = [*_fused(X, y, STEPS).values(), partial(bare_read, X, y, times=STEPS)]
    runs = [[timeit.timeit(run, number=1) for run in contenders] for _ in range(9)]
    return statistics.median((ours - set_up) / read for ours, set_up, read in runs)


def _step_row(X, y, iters):
    seconds = _step_times(X, y, iters)
    ours, (peer, theirs) = seconds["fastgd"], fastest(seconds, loops.LOOPS)
    return {"step": Seconds(ours), "best loop": peer, "lead": Ratio(theirs / ours)}


def step(widths=(1, 7, 100, 3100), dtypes=_AGREEMENT, orders="CF"):
    for n, dtype, order in itertools.product(widths, dtypes, orders):
        if n > 1 or order == "C":
            X, y = data(rows(n, dtype) // 2 * 2, n, dtype, order)
            row = {"X": shape(X), "layout": f"{dtype} {order}", **_step_row(X, y, STEPS)}
            yield row | {
                "GB/s": round((X.nbytes + y.nbytes) / row["step"] / 1e9),
                "÷ bare read": Ratio(_over_bare_read(X, y)),
            }


def cached():
    for m, n in [(1000, 1), (1000, 20), (100_000, 20)]:
        X, y = data(m, n)
        yield {"X": shape(X), **_step_row(X, y, 300)}


def long_run(widths=(2, 100, 1000, 20_000)):
    for n in widths:
        X, y = data(max(rows(n), 2000), n)
        expert = {"expert": partial(loops.expert, X, y, rate(X), LONG_RUN)}
        ours, _, lead = versus(partial(_theta, X, y, LONG_RUN), expert, 1e-9)
        loop = LONG_RUN * fastest(_step_times(X, y, STEPS), loops.LOOPS)[1]
        yield {
            "X": shape(X),
            "whole call": ours,
            "lead over the best loop": Ratio(loop / ours),
            "over the expert": lead,
        }


def wide_run():
    for m, n, correlation in [(20_000, 1000, 0), (20_000, 1000, 0.9)]:
        X, y = data(m, n, correlation=correlation)
        alpha = fastgd.learning_rate(X).safe
        expert = {"expert": partial(loops.expert, X, y, alpha, LONG_RUN)}
        fit = partial(fastgd.fit, X, y, alpha, LONG_RUN)
        ours, peer, lead = versus(lambda fit=fit: fit().theta, expert, 1e-9)
        row = {"X": shape(X), "columns": "correlated" if correlation else "independent"}
        yield row | {"method": fit().method, "whole call": ours, "peer": peer, "lead": lead}

    X, y = words(200_000, 100_000)
    for standardize in (False, True):
        alpha = fastgd.learning_rate(X, standardize=standardize).safe
        fit = partial(fastgd.fit, X, y, alpha, standardize=standardize)
        loop = {"SciPy loop": partial(loops.scipy_loop, X, y, alpha, STEPS, standardize)}

        def long(fit=fit):
            fit(LONG_RUN)  # has no answer to compare with that of the short loop

        ours, peer, lead = versus(long, loop, 1e-9, fit(STEPS, method="krylov").theta)
        row = {"X": shape(X), "columns": "words, standardised" if standardize else "words"}
        row |= {"method": fit(LONG_RUN).method, "whole call": ours, "peer": peer}
        yield row | {"lead": Ratio(lead * LONG_RUN / STEPS)}


def grid():
    X, y = data(rows(1), 1)
    ours, _, lead = versus(partial(surface, X, y), {"read": partial(bare_read, X, y)}, 0)
    job = f"100 × 100 `cost_surface` of {shape(X)}"
    yield {"job": job, "whole call": ours, "ratio": f"{Ratio(1 / lead)} as long as a bare read"}


def auto():
    shapes = [(100, 1000), (3000, 300), (500, 10_000), (100_000, 60)]
    runs = {f"{iters} steps": {"iters": iters} for iters in (3, 30, 100, 1500)}
    runs["tol = 0.001"] = {"tol": 1e-3}
    for (m, n), correlation in itertools.product(shapes, (0, 0.9)):
        X, y = data(m, n, correlation=correlation)
        alpha = fastgd.learning_rate(X).safe
        time.sleep(_BLAS_REST)
        row = {"X": shape(X), "columns": "correlated" if correlation else "independent"}
        for name, options in runs.items():

            def theta(method, X=X, y=y, alpha=alpha, options=options):
                return fastgd.fit(X, y, alpha, method=method, **options).theta

            methods = ["gram", "krylov"]
            if fastgd.fit(X, y, alpha, **options).n_iter <= _MOST_FUSED:
                methods.append("fused")
            others = {method: partial(theta, method) for method in methods}
            row[name] = Ratio(1 / versus(partial(theta, "auto"), others, 1e-9, rest=0)[2])
        yield row
