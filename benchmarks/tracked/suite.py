"""Time, throughput, memory and start-up."""

import timeit
import tracemalloc

import fastgd

from .workloads import CALLS, LONG_RUN, SHAPES, STEPS, data, rows, surface, words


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

    def setup(self):
        exec(self.SMALL_FIT)  # fills the disk cache

    def timeraw_import(self):
        return "import fastgd"

    def timeraw_small_fit(self):
        return self.SMALL_FIT

    def timeraw_very_first_fit(self):
        empty_cache = (
            "import os, tempfile; folder = tempfile.TemporaryDirectory(); "
            "os.environ['NUMBA_CACHE_DIR'] = folder.name"
        )
        return f"{empty_cache}; {self.SMALL_FIT}"
