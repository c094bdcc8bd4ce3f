"""The cost model: every timing constant, in nanoseconds of one core's work.

The planner compares these estimates to choose a method, and reductions use them to decide how many
blocks to cut the rows into. They depend on the data's size alone and are never measured at run
time, so that a fit takes the same route, and gives the same bits, every time. Only their ratios and
their rough size matter.
"""

from typing import Any

from fastgd._runtime.target import LANES

# The least work for which waking threads pays.
PARALLEL_FROM = 30_000  # from Python, with Numba's threads
COMPILED_PARALLEL_FROM = 10_000  # from a compiled loop, which keeps the threads awake
PYTHON_THREADS_FROM = 300_000  # with Python's threads
TASKS_PARALLEL_FROM = 1_000_000  # for groups and windows, whose parallel kernels compile slowly

# How long compiled code may run before it returns to Python.
INTERRUPT_INTERVAL = 100_000_000  # so that Ctrl-C gets through
CALLBACK_INTERVAL = 1_000_000  # so that a callback is not kept waiting

# Fixed overheads.
NOT_WORTH_PLANNING = 800_000  # a run that is done in this time can gain nothing from a forecast
DASK_PASS = 20_000_000  # the least that a pass through Dask's scheduler takes
DUAL_SETUP = 400_000  # Python's part in changing to the dual variables and back
CONJUGATE_GRADIENT_STEP = 100_000  # Python's part in each step

FREE_GRAM_COLUMNS = 12  # up to this many, the Gram matrix's arithmetic hides behind the reading

_MEMORY_BYTES_PER_NS = 30
_CACHE_BYTES_PER_NS = 50
_CACHE_BYTES = 8 << 20
_MULTIPLICATIONS_PER_NS = 7.5 * LANES  # in the Gram kernel
_NUMPY_NUMBERS_PER_NS = 2
_TABLE_READ = 2  # times the time for an array, since each strip is first copied to a tile
_TABLE_CODE = 0.7  # looking up or adding to the entry that one code picks out
_SPARSE_ENTRY, _SPARSE_ROW, _SPARSE_PRODUCT = 1.5, 4.0, 0.7

# Small data, on which Python's overheads would outweigh the work.
SMALL_COLUMNS = 32
SMALL_STEPS = 1 << 17  # that one compiled call may take
_SMALL_NUMBERS = 1 << 17
_SMALL_ROW = 6  # the numbers that each row's own overhead is worth


def is_small(m: int, n: int) -> bool:
    """Whether an array is left to the kernels that serve every width, on one thread."""
    return n <= SMALL_COLUMNS and m * (n + _SMALL_ROW) <= _SMALL_NUMBERS


def small_row(n: int) -> float:
    """Adding one row to the Gram matrix of a group or a window."""
    return 8 + (n + 2) * (1 + n / LANES)


def small_fit(n: int, steps: int) -> float:
    """So many steps on such a matrix, or its solution."""
    return 100 + n * small_row(n) + steps * gram_step(n)


def general_fit(m: Any, n: int) -> Any:
    """Copying out m scattered rows and fitting them as any other array, for each m of an array."""
    return 400_000 + 2 * m * (n + 10) + dense_gram(m, n) + gram_setup(n) + cholesky(n)


def dense_pass(m: int, n: int, itemsize: int) -> float:
    """A fused pass over an array, for one target."""
    return m * (n * itemsize + 8) / _MEMORY_BYTES_PER_NS


def dense_gram(m: int, columns: int) -> float:
    """The arithmetic for the Gram matrix of an array, beyond reading it."""
    return m * (columns + LANES) ** 2 / 2 / _MULTIPLICATIONS_PER_NS


def table_pass(m: int, n: int, numbers: int, categories: int) -> float:
    """A fused pass over a table whose columns stand for n features, for one target."""
    reading = _TABLE_READ * dense_pass(m, numbers + categories, 8)
    return reading + 2 * m * categories * _TABLE_CODE + 10 * n


def table_gram(m: int, n: int, numbers: int, categories: int) -> float:
    """The Gram matrix of such a table, beyond one pass."""
    per_row = categories * (numbers / LANES + categories / 2) * _TABLE_CODE
    return dense_gram(m, numbers) + m * per_row + 2 * n**2


def sparse_pass(m: int, n: int, entries: int) -> float:
    """A fused pass over a sparse matrix, for one target."""
    return entries * _SPARSE_ENTRY + m * _SPARSE_ROW + n


def sparse_gram(m: int, n: int, entries: int) -> float:
    """The Gram matrix of a sparse matrix whose rows are about equally full."""
    return entries**2 / m / 2 * _SPARSE_PRODUCT + 2 * sparse_pass(m, n, entries) + 2 * n**2


def numpy_pass(numbers: int) -> float:
    """A cost and gradient that NumPy computes from so many numbers."""
    return numbers / _NUMPY_NUMBERS_PER_NS


def python_step(n: int) -> float:
    """The extra time for a step of descent that returns to Python for its gradient."""
    return 40_000 + 40 * n


def fused_step(pass_ns: float, n: int, data_bytes: int) -> float:
    """A repeated pass, with the work on the parameters beside it. Small data stays in the cache."""
    share = _MEMORY_BYTES_PER_NS / _CACHE_BYTES_PER_NS if data_bytes < _CACHE_BYTES else 1.0
    return share * pass_ns + 12 * n


def batch_step(rows: int, entries: float) -> float:
    """A step on so many scattered rows, each with so many entries."""
    return 20 + rows * (10 + entries)


def lanczos_step(n: int, k: int) -> float:
    """What the Krylov route adds to each pass, in Python and on a basis of typical size."""
    return 120_000 + k * (60_000 + 35 * n)


def symmetric_product(size: int) -> float:
    """A symmetric matrix, of which one triangle is read from the cache, times a vector."""
    return 4 * size * size / _CACHE_BYTES_PER_NS


def gram_step(size: int) -> float:
    """A step of descent on a Gram matrix, for one target."""
    return 15 + 2 * size + symmetric_product(size)


def gram_setup(size: int) -> float:
    """Allocating, merging and centring a Gram matrix, which one thread does."""
    return 10 * size * size


def cholesky(size: int) -> float:
    return size**3 / 60


def eigenvalues(size: int) -> float:
    return size**3 / 12
