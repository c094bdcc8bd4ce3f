"""Each entry point, beside what a user would otherwise write.

An entry takes X, of any kind, and y. It returns fastgd's call and its peers' calls by name. Each
gives the same numbers, and pays for whatever conversion it needs.
"""

import io
import itertools
import warnings
from functools import partial

import numpy as np
import scipy.sparse
from matplotlib import pyplot
from sklearn.linear_model import HuberRegressor, Lasso, LinearRegression, Ridge, SGDRegressor
from sklearnex.linear_model import LinearRegression as IntelLinearRegression

import fastgd
from fastgd import plot
from fastgd.sklearn import GDRegressor

_WORK = 3e8  # numbers that a peer's loop reads, which sets the steps of a long run


def _matrix(X):
    """In float64, as it must be for the same digits."""
    if scipy.sparse.issparse(X):
        return X
    return np.asarray(X.to_numpy() if hasattr(X, "to_numpy") else X, float)


def _size(X):
    return X.nnz if scipy.sparse.issparse(X) else np.prod(np.shape(X))


def estimate(estimator, X, y, **options):
    with warnings.catch_warnings(action="ignore"):
        estimator.fit(X, y, **options)
    slopes = estimator.coef_.T
    return np.concatenate([np.reshape(estimator.intercept_, (1, *slopes.shape[1:])), slopes])


def lstsq(X, y):
    return np.linalg.lstsq(np.column_stack([np.ones(len(y)), _matrix(X)]), y)[0]


def solution(X, y, *, weighted=False, l2=0.0, targets=1, method="auto"):
    w = np.abs(y) + 0.1 if weighted else None
    y = y if targets == 1 else np.add.outer(y, np.arange(targets))
    penalty = l2 * len(y)
    solvers = ["sparse_cg"] if scipy.sparse.issparse(X) else ["cholesky", "sparse_cg"]
    peers = {f"Ridge {name}": Ridge(penalty, solver=name, tol=1e-9) for name in solvers}
    plain = not (weighted or l2 or scipy.sparse.issparse(X))
    if plain:
        peers["intelex"] = IntelLinearRegression()
    peers = {
        name: lambda model=model: estimate(model, _matrix(X), y, sample_weight=w)
        for name, model in peers.items()
    }
    if plain and _size(X) < 1e6:  # beyond this it is far behind
        peers["lstsq"] = partial(lstsq, X, y)
    return lambda: fastgd.fit(X, y, sample_weight=w, l2=l2, method=method).theta, peers


def _loop(X, y, alpha, iters, *, sample_weight=None, l2=0.0, standardize=False, **watching):
    X, m = _matrix(X), len(y)
    mean, spread = 0.0, 1.0
    if standardize:
        mean, spread = X.mean(axis=0), X.std(axis=0)
        X = (X - mean) / spread
    total = m if sample_weight is None else sample_weight.sum()
    intercept, slopes, history, path = 0.0, np.zeros(X.shape[1]), np.empty(iters), []
    for step in range(iters):
        residual = X[:, 0] * slopes[0] if type(X) is np.ndarray and len(slopes) == 1 else X @ slopes
        residual -= y
        residual += intercept
        weighted = residual if sample_weight is None else residual * sample_weight
        history[step] = weighted @ residual / (2 * total)
        intercept -= alpha / total * weighted.sum()
        slopes = slopes * (1 - alpha * l2) - alpha / total * (weighted @ X)
        if "record_every" in watching:
            path.append(np.append(intercept, slopes))
        if "callback" in watching:
            watching["callback"](step, np.append(intercept, slopes), history[step])
    return np.append(intercept - np.sum(slopes * mean / spread), slopes / spread)


def descent(X, y, *, iters=None, weighted=False, **options):
    iters = iters or int(np.clip(_WORK / _size(X), 10, 2000))
    if scipy.sparse.issparse(X):
        options.pop("standardize", None)  # a loop would have to make X dense
    if weighted:
        options["sample_weight"] = np.abs(y) + 0.1
    alpha = 0.01 * fastgd.learning_rate(X, standardize="standardize" in options).safe
    loop = partial(_loop, X, y, alpha, iters, **options)
    return lambda: fastgd.fit(X, y, alpha, iters, **options).theta, {"NumPy loop": loop}


def cost(X, y, *, gradient=False):
    theta = np.linspace(0, 1, 1 + np.shape(X)[1])

    def numpy():
        matrix = _matrix(X)
        residual = matrix @ theta[1:] + theta[0] - y
        if gradient:
            return np.append(residual.mean(), residual @ matrix / len(y))
        return residual @ residual / (2 * len(y))

    if gradient:
        return lambda: fastgd.cost_and_gradient(X, y, theta)[1], {"NumPy": numpy}
    return partial(fastgd.cost, X, y, theta), {"NumPy": numpy}


def surface(X, y):
    grid = np.linspace(-1, 1, int(np.clip((_WORK / 10 / len(y)) ** 0.5, 2, 100)))

    def numpy():
        x = _matrix(X) @ np.ones(1)
        return [[np.mean((a + b * x - y) ** 2) / 2 for b in grid] for a in grid]

    return partial(fastgd.cost_surface, X, y, grid, grid), {"NumPy": numpy}


def _normal_equations(X, y):
    X = _matrix(X)
    products, sums = X.T @ X, np.ones(len(y)) @ X
    products = products.toarray() if scipy.sparse.issparse(X) else products
    return np.block([[len(y), sums], [sums[:, None], products]]), np.append(y.sum(), y @ X)


def rate(X, y):
    def numpy():
        return 2 * len(y) / np.linalg.eigvalsh(_normal_equations(X, y)[0])[-1]

    return lambda: fastgd.learning_rate(X).limit, {"NumPy": numpy}


def predict(X, y):
    result = fastgd.fit(X, y, 1e-6, 1)
    coef, intercept = result.coef.copy(), result.intercept
    return partial(result.predict, X), {"NumPy": lambda: _matrix(X) @ coef + intercept}


def score(X, y):
    result = fastgd.fit(X, y, 1e-6, 1)

    def numpy():
        residual = _matrix(X) @ result.coef + result.intercept - y
        return residual @ residual / len(y) / y.var()

    return lambda: 1 - result.score(X, y), {"NumPy": numpy}


def moments(X, y):
    bounds = np.linspace(0, len(y), 5).astype(int)
    pieces = [(X[a:b], y[a:b]) for a, b in itertools.pairwise(bounds)]

    def ours():
        return sum(fastgd.Moments().update(*piece) for piece in pieces).fit().theta

    def numpy():
        matrices, vectors = zip(*(_normal_equations(*piece) for piece in pieces), strict=True)
        return np.linalg.solve(sum(matrices), sum(vectors))

    return ours, {"NumPy normal equations": numpy}


def estimator(X, y):
    def run(model):
        given = _matrix(X) if model is not ours and getattr(X, "dtype", 0) == np.float32 else X
        return model.fit(given, y).predict(given)

    ours, ridge = GDRegressor(), Ridge(0, tol=1e-9)
    peers = {"Ridge": partial(run, ridge)}
    if not scipy.sparse.issparse(X) and _size(X) < 1e6:
        peers["LinearRegression"] = partial(run, LinearRegression())
    return partial(run, ours), peers


def picture(X, y):
    result = fastgd.fit(X, y)

    def saved(ax):
        ax.figure.savefig(io.BytesIO())
        pyplot.close(ax.figure)

    def matplotlib():
        x, ax = _matrix(X) @ np.ones(1), pyplot.subplots(layout="constrained")[1]
        ends = np.array([x.min(), x.max()])
        ax.plot(x, y, ".", ends, result.intercept + result.coef * ends, label="fit")
        ax.set(title="Fit", xlabel="x", ylabel="y")
        ax.legend(loc="upper left")
        saved(ax)

    return lambda: saved(plot.fit(result, X, y)), {"matplotlib": matplotlib}


def lasso(X, y):
    peer = Lasso(0.02, precompute=not scipy.sparse.issparse(X), tol=1e-9)
    peers = {"Lasso": lambda: estimate(peer, _matrix(X), y)}
    return lambda: fastgd.fit(X, y, l1=0.02).theta, peers


def robust(X, y):
    peers = {"HuberRegressor": lambda: estimate(HuberRegressor(alpha=0), _matrix(X), y)}
    return lambda: fastgd.fit(X, y, huber="auto").theta, peers


def stochastic(X, y):
    alpha = 0.001 * fastgd.learning_rate(X).safe / np.shape(X)[1]
    peer = SGDRegressor(penalty=None, learning_rate="constant", eta0=alpha, max_iter=2, tol=None)
    peers = {"SGDRegressor": lambda: estimate(peer, _matrix(X), y)}
    return lambda: fastgd.fit(X, y, alpha, 2 * len(y), batch_size=1).theta, peers


def errors(X, y):
    def numpy():
        matrix, vector = _normal_equations(X, y)
        inverse = np.linalg.inv(matrix)
        variance = (y @ y - vector @ inverse @ vector) / (len(y) - len(vector))
        return np.sqrt(variance * inverse.diagonal())

    return lambda: fastgd.summary(X, y).stderr, {"NumPy normal equations": numpy}


def validation(X, y):
    values, folds = np.geomspace(1, 1e-4, 20), np.arange(len(y)) % 5

    def numpy():
        matrix, errors = _matrix(X), np.empty((len(values), 5))
        parts = [_normal_equations(matrix[fold::5], y[fold::5]) for fold in range(5)]
        whole = [sum(terms) for terms in zip(*parts, strict=True)]
        for fold, (own, vector) in enumerate(parts):
            ridge = np.diag(np.arange(len(vector)) > 0) * (len(y) - own[0, 0])
            for j, l2 in enumerate(values):
                theta = np.linalg.solve(whole[0] - own + l2 * ridge, whole[1] - vector)
                errors[j, fold] = (theta @ own - 2 * vector) @ theta / own[0, 0]
            errors[:, fold] += np.mean(y[fold::5] ** 2)
        return errors

    def ours():
        return fastgd.cross_validate(X, y, l2=values, folds=folds, scale_penalty=False).errors[0]

    return ours, {"NumPy normal equations": numpy}


def grouped(X, y):
    X = X.toarray() if scipy.sparse.issparse(X) else X
    labels = np.arange(len(y)) % (len(y) // (50 * np.shape(X)[1] + 150) + 1)

    def numpy():
        matrix, order = _matrix(X), np.argsort(labels, kind="stable")
        groups = np.split(order, np.bincount(labels).cumsum()[:-1])
        return [np.linalg.solve(*_normal_equations(matrix[rows], y[rows])) for rows in groups]

    return lambda: fastgd.fit_groups(X, y, labels).theta, {"NumPy loop": numpy}


ONE_FEATURE = (surface, picture)
TOLERANCES = {robust: 0.05, stochastic: np.inf}  # the second peer shuffles in its own way
ENTRIES = {
    "fit": solution,
    "fit, weights": partial(solution, weighted=True),
    "fit, l2": partial(solution, l2=0.1),
    "fit, 5 targets": partial(solution, targets=5),
    "fit, fused": partial(solution, method="fused"),
    "descent": descent,
    "descent, 10 steps": partial(descent, iters=10),
    "descent, fused": partial(descent, method="fused"),
    "descent, weights and l2": partial(descent, weighted=True, l2=0.1),
    "descent, standardize and tol": partial(descent, standardize=True, tol=1e-300),
    "descent, record_every": partial(descent, record_every=1),
    "descent, callback": partial(descent, callback=lambda *_: None),
    "fit, l1": lasso,
    "fit, huber": robust,
    "descent, batch_size": stochastic,
    "summary": errors,
    "cross_validate": validation,
    "fit_groups": grouped,
    "cost": cost,
    "cost_and_gradient": partial(cost, gradient=True),
    "cost_surface": surface,
    "learning_rate": rate,
    "predict": predict,
    "score": score,
    "Moments": moments,
    "GDRegressor": estimator,
    "plot.fit": picture,
}
