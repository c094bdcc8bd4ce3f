"""With alpha."""

import itertools
import statistics
import timeit
from functools import partial

import fastgd
from benchmarks.compare import loops
from benchmarks.compare.tables import Ratio, Seconds, shape
from benchmarks.compare.timing import bare_read, fastest, race, same_as, versus
from benchmarks.tracked.workloads import LONG_RUN, STEPS, data, rate, rows, surface

_LEAD_IN = 5  # steps: enough for a fit to take the route that a long one would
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


def step(widths=(1, 4, 7, 16, 43, 100, 350, 1000, 3100, 20_000), dtypes=_AGREEMENT, orders="CF"):
    for n, dtype, order in itertools.product(widths, dtypes, orders):
        if n > 1 or order == "C":
            X, y = data(rows(n, dtype) // 2 * 2, n, dtype, order)
            row = {"X": shape(X), "layout": f"{dtype} {order}", **_step_row(X, y, STEPS)}
            yield row | {
                "GB/s": round((X.nbytes + y.nbytes) / row["step"] / 1e9),
                "÷ bare read": Ratio(_over_bare_read(X, y)),
                "_n": n,
            }


def step_alone():
    return step((1, 4, 16, 100, 1000), ["float64"], "C")


def cached():
    for m, n in [(1000, 1), (1000, 20), (10_000, 5), (10_000, 20), (100_000, 1), (100_000, 20)]:
        X, y = data(m, n)
        yield {"X": shape(X), **_step_row(X, y, 300)}


def long_run():
    for n in (1, 2, 4, 16, 43, 100, 350, 1000, 20_000):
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


def small():
    X, y = data(97, 1)
    textbook = {"textbook": partial(loops.textbook, X, y, rate(X), LONG_RUN)}
    ours, _, lead = versus(partial(_theta, X, y, LONG_RUN), textbook, 1e-9, rounds=15)
    yield {"job": "97 × 1, 1,500 steps", "whole call": ours, "ratio": f"{lead} the textbook loop"}
    X, y = data(rows(1), 1)
    ours, _, lead = versus(partial(surface, X, y), {"read": partial(bare_read, X, y)}, 0)
    job = f"100 × 100 `cost_surface` of {shape(X)}"
    yield {"job": job, "whole call": ours, "ratio": f"{Ratio(1 / lead)} as long as a bare read"}


def auto():
    shapes = [(100, 2), (100, 50), (100, 1000), (3000, 20), (3000, 300), (1500, 1500)]
    for m, n in [*shapes, (500, 10_000), (1_000_000, 8), (100_000, 60), (20_000, 500)]:
        X, y = data(m, n)
        row = {"X": shape(X)}
        for iters in (1, 3, 10, 30, 100, 300):
            methods = {name: partial(_theta, X, y, iters, name) for name in ("fused", "gram")}
            lead = versus(partial(_theta, X, y, iters), methods, 1e-9, rounds=5, rest=0)[2]
            row[f"iters = {iters}"] = Ratio(1 / lead)
        yield row
