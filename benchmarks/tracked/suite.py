"""Time, throughput, memory and start-up."""

import timeit
import tracemalloc

import numba

import fastgd

from .workloads import (
    CALLS,
    LONG_RUN,
    SHAPES,
    STEPS,
    WINDOW,
    data,
    few_matter,
    keys,
    rows,
    surface,
    with_categories,
    with_outliers,
    words,
)


class Call:
    params = (list(CALLS), SHAPES)
    param_names = ("call", "shape")
    repeat = (3, 10, 1.0)

    def setup(self, call, shape):
        X, y = data(*shape)
        self.run = lambda: CALLS[call](X, y)
        self.run()  # compiles

    def time_call(self, call, shape):
        self.run()


class Memory:
    params = (["fused", "long run", "least squares"], [(rows(16), 16), (1000, 20_000)])
    param_names = Call.param_names
    setup = Call.setup

    def peakmem_process(self, call, shape):
        self.run()

    def track_extra_bytes(self, call, shape):
        tracemalloc.start()
        self.run()
        return tracemalloc.get_traced_memory()[1]

    track_extra_bytes.unit = "bytes"


class Throughput:
    """asv takes a larger number to be worse, so these are the inverses of rows/s and GB/s."""

    params = ([1, 16, 1000], ["float64", "float32"], ["C", "F"])
    param_names = ("n", "dtype", "order")

    def setup(self, n, dtype, order):
        self.X, self.y = data(rows(n, dtype), n, dtype, order)

    def step_seconds(self):
        runs = timeit.repeat(lambda: CALLS["fused"](self.X, self.y), number=1, repeat=6)
        return min(runs) / STEPS

    def track_seconds_per_billion_rows(self, *_):
        return self.step_seconds() / len(self.X) * 1e9

    def track_seconds_per_terabyte(self, *_):
        return self.step_seconds() / (self.X.nbytes + self.y.nbytes) * 1e12

    track_seconds_per_billion_rows.unit = "s / 1e9 rows"
    track_seconds_per_terabyte.unit = "s / 1000 GB"


class Correlated:
    """Conjugate gradients and the Krylov route are slow on these, so a Gram matrix is timed."""

    params = ([200, 1000],)
    param_names = ("n",)
    repeat = Call.repeat

    def setup(self, n):
        self.data = data(rows(n), n, correlation=0.9)
        self.alpha = fastgd.learning_rate(self.data[0]).safe
        self.time_long_run(n)
        self.time_least_squares(n)

    def time_long_run(self, n):
        fastgd.fit(*self.data, self.alpha, LONG_RUN)

    def time_least_squares(self, n):
        fastgd.fit(*self.data)


class Text:
    params = ([100_000, 1_000_000],)
    param_names = ("n",)
    repeat = Call.repeat
    timeout = 300

    def setup(self, n):
        self.data = words(50_000, n)
        self.time_long_run(n)
        self.time_fused_steps(n)
        self.time_ridge(n)

    def time_fused_steps(self, n):
        fastgd.fit(*self.data, 0.5, STEPS, method="fused")

    def time_long_run(self, n):
        fastgd.fit(*self.data, 0.5, LONG_RUN)

    def time_ridge(self, n):
        fastgd.fit(*self.data, l2=2e-5)


class Small:
    params = ([(10, 1), (5000, 20)],)
    param_names = ("shape",)

    def setup(self, shape):
        self.X, self.y = data(*shape)
        self.result = fastgd.fit(self.X, self.y)

    def time_fit(self, shape):
        fastgd.fit(self.X, self.y)

    def time_cost(self, shape):
        fastgd.cost(self.X, self.y, self.result.theta)

    def time_predict(self, shape):
        self.result.predict(self.X)

    def time_score(self, shape):
        self.result.score(self.X, self.y)


class Many:
    repeat = Call.repeat
    timeout = 300

    def setup(self):
        self.X, self.y = data(2_000_000, 4)
        self.keys = keys(len(self.y), 20_000)
        self.time_groups()
        self.time_windows()

    def time_groups(self):
        fastgd.fit_groups(self.X, self.y, self.keys)

    def time_windows(self):
        fastgd.fit_rolling(self.X, self.y, WINDOW)


class Tables:
    repeat = Call.repeat

    def setup(self):
        self.categories, self.y = with_categories(1_000_000)
        self.numbers = with_categories(1_000_000, 20, ())[0].astype({"x0": "float32"})
        self.time_categories()

    def time_categories(self):
        fastgd.fit(self.categories, self.y)

    def time_mixed_types(self):
        fastgd.fit(self.numbers, self.y)

    def time_dropping_gaps(self):
        fastgd.fit(self.numbers, self.y, missing="drop")


class Analysis:
    repeat = Call.repeat

    def setup(self):
        self.data = data(1_000_000, 20)
        self.wide = few_matter(data(1000, 20_000)[0])
        self.time_robust_errors()
        self.time_lasso_path()
        self.time_wide_lasso()

    def time_summary(self):
        fastgd.summary(*self.data)

    def time_robust_errors(self):
        fastgd.summary(*self.data, errors="hc1")

    def time_lasso(self):
        fastgd.fit(*self.data, l1=0.02)

    def time_lasso_path(self):
        fastgd.cross_validate(*self.data, l1="auto", l2=0)

    def time_ridge_path(self):
        fastgd.cross_validate(*self.data)

    def time_wide_lasso(self):
        fastgd.fit(*self.wide, l1=0.4)


class Steps:
    repeat = Call.repeat

    def setup(self):
        self.data = with_outliers(*data(1_000_000, 20))
        self.time_huber()
        self.time_an_epoch_of_single_rows()
        self.time_momentum()

    def time_huber(self):
        fastgd.fit(*self.data, huber="auto")

    def time_an_epoch_of_single_rows(self):
        fastgd.fit(*self.data, 1e-3, 1_000_000, batch_size=1)

    def time_momentum(self):
        fastgd.fit(*self.data, 1e-3, LONG_RUN, momentum=0.9)


@numba.njit
def _sum_of_costs(X, y):
    total = 0.0
    for top in range(0, len(y), 100):
        total += fastgd.fit(X[top : top + 100], y[top : top + 100]).cost
    return total


class Compiled:
    def setup(self):
        self.data = data(100_000, 4)
        self.time_a_thousand_fits()

    def time_a_thousand_fits(self):
        _sum_of_costs(*self.data)


class Surface:
    def setup(self):
        self.data = data(rows(1), 1)
        surface(*self.data)

    def time_grid(self):
        surface(*self.data)


class Pieces:
    params = ([(100, 5), (rows(16) // 8, 16), (rows(350) // 8, 350)],)
    param_names = ("piece",)

    def setup(self, piece):
        self.piece = data(*piece)
        self.time_eight_and_a_fit(piece)

    def time_eight_and_a_fit(self, piece):
        sum(fastgd.Moments().update(*self.piece) for _ in range(8)).fit()


class StartUp:
    repeat = 3
    SMALL_FIT = "import fastgd; fastgd.fit([1, 2, 3], [2, 4, 7], 0.1, 100)"
    EMPTY_CACHE = (
        "import os, tempfile; folder = tempfile.TemporaryDirectory(); "
        "os.environ['NUMBA_CACHE_DIR'] = folder.name"
    )

    def setup(self):
        exec(self.SMALL_FIT)  # fills the disk cache

    def timeraw_import(self):
        return "import fastgd"

    def timeraw_small_fit(self):
        return self.SMALL_FIT

    def timeraw_very_first_fit(self):
        return f"{self.EMPTY_CACHE}; {self.SMALL_FIT}"

    def timeraw_very_first_fits_of_15_widths(self):
        fits = "[fastgd.fit(np.random.rand(200, n), np.random.rand(200)) for n in range(1, 16)]"
        return f"{self.EMPTY_CACHE}; global fastgd, np; import fastgd, numpy as np; {fits}"
