"""The seeded data and the calls that every kind of benchmark uses."""

import numpy as np
import pandas
import scipy.sparse

import fastgd

LARGE = 160e6  # bytes of X: five times the cache of the machines that we measure on
STEPS = 12  # of the fused method, in one timed call
LONG_RUN = 1500
WINDOW = 250


def rows(n, dtype="float64"):
    """How many rows make X large."""
    return int(LARGE / n / np.dtype(dtype).itemsize)


def data(m, n, dtype="float64", order="C", correlation=0.0):
    """Normal columns, each with this correlation to the one before, and a noisy target."""
    rng = np.random.default_rng(n)
    X = rng.standard_normal((n, m), dtype)
    for j in range(1, n if correlation else 0):
        X[j] = correlation * X[j - 1] + (1 - correlation**2) ** 0.5 * X[j]
    y = 1 + rng.standard_normal(n, dtype) @ X / n**0.5 + rng.standard_normal(m, dtype)
    return np.asarray(X.T, order=order), y


def keys(m, count):
    """A group for each row, in no order."""
    return np.random.default_rng(count).integers(0, count, m)


def rate(X):
    """A stable alpha for independent columns, at which a long run is still moving at its end."""
    m, n = X.shape
    return 0.003 / (1 + (n / m) ** 0.5) ** 2


CALLS = {
    "fused": lambda X, y: fastgd.fit(X, y, rate(X), STEPS, method="fused"),
    "long run": lambda X, y: fastgd.fit(X, y, rate(X), LONG_RUN),
    "standardized": lambda X, y: fastgd.fit(X, y, rate(X), LONG_RUN, standardize=True),
    "least squares": fastgd.fit,
    "learning rate": lambda X, y: fastgd.learning_rate(X),
}
SHAPES = [(97, 1), (10_000, 20), *((rows(n), n) for n in (1, 16, 100, 1000)), (1000, 20_000)]


def surface(X, y):
    return fastgd.cost_surface(X, y, np.linspace(-3, 3, 100), np.linspace(-3, 3, 100))


def words(m, n, per_row=60, hashed=False):
    """A TF-IDF matrix of words whose frequencies follow Zipf's law, and a noisy target."""
    rng = np.random.default_rng(n)
    vocabulary = 10 * n if hashed else n
    frequencies = 1 / np.arange(3, 3 + vocabulary)
    ranks = rng.choice(vocabulary, m * per_row, p=frequencies / frequencies.sum())
    columns = (rng.permutation(vocabulary) % n)[ranks].astype(np.int32)
    starts = np.arange(0, len(columns) + 1, per_row, dtype=np.int32)
    X = scipy.sparse.csr_array((np.ones(len(columns)), columns, starts), shape=(m, n))
    X.sum_duplicates()
    X.data *= 1 + np.log((1 + m) / (1 + np.bincount(X.indices, minlength=n)))[X.indices]
    X.data /= np.sqrt(np.add.reduceat(X.data**2, X.indptr[:-1])).repeat(np.diff(X.indptr))
    return X, 1 + X @ rng.standard_normal(n) + rng.standard_normal(m) / 2


def with_categories(m, numbers=5, levels=(10, 50, 1000)):
    """A pandas table of numbers and of categories with these many levels, and a noisy target."""
    X, y = data(m, numbers)
    table = pandas.DataFrame(X).add_prefix("x")
    for j, count in enumerate(levels):
        codes = keys(m + j, count)[j:]
        labels = [f"level {code:04}" for code in range(count)]
        table[f"c{j}"] = pandas.Categorical.from_codes(codes, labels)
        y = y + np.sin(codes)
    return table, y


def few_matter(X):
    """X, and a noisy target that depends on one column in a hundred."""
    rng, (m, n) = np.random.default_rng(0), X.shape
    signal = X @ (rng.standard_normal(n) * (rng.random(n) < 0.01))
    return X, signal + rng.standard_normal(m) * signal.std() / 2


def with_outliers(X, y):
    """The same data, with a tenth of its targets raised by up to 30 times the noise."""
    rng = np.random.default_rng(0)
    return X, y + 30 * rng.random(len(y)) * (rng.random(len(y)) < 0.1)
