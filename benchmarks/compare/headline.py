"""One row for each kind of job, which is measured at both register widths."""

from benchmarks.compare import analysis, descent, frames, small, solution, steps
from benchmarks.compare.timing import versus
from benchmarks.tracked.workloads import WINDOW, data

_M, _N = 1_000_000, 20


def headline():
    calls = small.small_calls(*data(97, 1))
    for job, call, peer in [
        ("1,500 steps", "1,500 steps", "the textbook's loop"),
        ("the solution", "`fit(X, y)`", "`lstsq`"),
    ]:
        ours, theirs = calls[call]
        time, _, lead = versus(ours, {peer: theirs}, 1e-9, **small.QUICK)
        yield _row(job, {"X": "97 × 1", "fastgd": time, "best peer": peer, "lead": lead})

    (run,) = descent.long_run([_N])
    for peer, lead in [
        ("the best loop", "lead over the best loop"),
        ("an expert's NumPy", "over the expert"),
    ]:
        yield _row("1,500 steps", run | {"fastgd": run["whole call"], "lead": run[lead]}, peer)
    (step,) = descent.step([_N], ["float64"], "C")
    yield _row("one fused step", step | {"fastgd": step["step"]}, step["best loop"])
    yield _row("the solution", *solution.solution([(_N, 0)]))
    yield _row(
        "the same, with 1,060 levels",
        {"X": "1,000,000 × 8"} | next(frames.categories([(_M, (10, 50, 1000), "category")])),
    )
    yield _row("20,000 groups", *small.groups((2 * _M, 4, 20_000, "integers")), "polars-ds")
    yield _row(f"windows of {WINDOW}", *small.windows((2 * _M, 4, WINDOW, "")), "polars-ds")
    for row in analysis.analysis([(_M, _N)]):
        yield _row(row["job"], row)
    yield _row('`huber="auto"`', *steps.huber([(_M, _N)]))
    for row in steps.batches([((1 << 20, _N), size) for size in (1, 32, 1024)]):
        yield _row(f"5 epochs, batches of {row['batch']:,}", row)


def _row(job, measured, peer=None):
    row = {"job": job, "X": measured["X"], "fastgd": measured["fastgd"]}
    return row | {"best peer": peer or measured["best peer"], "lead": measured["lead"]}
