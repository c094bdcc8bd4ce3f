"""The textbook, in plain NumPy. It imports nothing from fastgd."""

import numpy as np


def design(X, intercept=True):
    X = np.asarray(X, float).reshape(len(X), -1)
    return np.column_stack([np.ones(len(X)), X]) if intercept else X


def cost_and_gradient(A, y, theta, w=None, penalty=0.0, huber=None, total_weight=None):
    """For a design matrix A, one target, and a penalty for each parameter."""
    w = np.ones(len(y)) if w is None else w
    shares, residual = w / (total_weight or w.sum()), A @ theta - y
    loss, derivative = residual**2 / 2, residual
    if huber:
        loss = np.where(np.abs(residual) <= huber, loss, huber * (np.abs(residual) - huber / 2))
        derivative = np.clip(residual, -huber, huber)
    cost = shares @ loss + (penalty * theta**2).sum() / 2
    return cost, A.T @ (shares * derivative) + penalty * theta


def z_scores(X, w=None, intercept=True):
    """The matrix T for which ``design(X) @ T`` has standardised columns."""
    X = design(X, False)
    mean = np.average(X, axis=0, weights=w) * intercept
    spread = np.sqrt(np.average((X - mean) ** 2, axis=0, weights=w))
    if not intercept:
        return np.diag(1 / spread)
    T = np.diag(np.append(1, 1 / spread))
    T[0, 1:] = -mean / spread
    return T


def penalties(A, l2, intercept):
    return np.append(np.zeros(int(intercept)), np.full(A.shape[1] - intercept, l2))


def deviations(X, w=None):
    X = design(X, False)
    spread = np.sqrt(np.average((X - np.average(X, 0, w)) ** 2, 0, w))
    return np.where(spread > 0, spread, 1)


def shrink(theta, by):
    return np.sign(theta) * np.maximum(np.abs(theta) - by, 0)


def descend(
    X, y, alpha, iters, *, theta0=None, fit_intercept=True, l2=0.0, sample_weight=None,
    standardize=False, tol=None, l1=0.0, scale_penalty=False,
):  # fmt: skip
    """Return θ at steps 0, 1, …, and J after each step."""
    A, y, w = design(X, fit_intercept), np.asarray(y, float), sample_weight
    scales = penalties(A, 1.0, fit_intercept)
    if scale_penalty:
        scales[int(fit_intercept) :] = deviations(X, w)
    penalty, thresholds = l2 * scales**2, l1 * scales
    T = z_scores(X, w, fit_intercept) if standardize or tol else None
    theta = np.zeros(A.shape[1])
    centred = y - np.average(y, weights=w)  # what the best constant model leaves
    goal = tol and tol * np.linalg.norm(T.T @ cost_and_gradient(A, centred, theta, w)[1])
    path, history = [theta if theta0 is None else np.asarray(theta0, float)], []
    gradient = cost_and_gradient(A, y, path[0], w, penalty)[1]
    while len(history) < iters and not (tol and np.linalg.norm(T.T @ gradient) <= goal):
        if standardize:
            z = np.linalg.solve(T, path[-1]) if l1 else 0
            z = z - alpha * T.T @ gradient
            path.append(T @ shrink(z, alpha * thresholds * T.diagonal()) + (0 if l1 else path[-1]))
        else:
            path.append(shrink(path[-1] - alpha * gradient, alpha * thresholds))
        cost, gradient = cost_and_gradient(A, y, path[-1], w, penalty)
        history.append(cost + thresholds @ np.abs(path[-1]))
    return np.array(path), np.array(history)


def batches(m, size, seed):
    random = np.random.default_rng(seed)
    while True:
        yield from np.split(random.permutation(m), range(size, m, size))


def sgd(
    X, y, alpha, iters=None, *, momentum=0.0, nesterov=False, batch_size=None, seed=0, huber=None,
    theta0=None, fit_intercept=True, l2=0.0, l1=0.0, scale_penalty=False, sample_weight=None,
    standardize=False,
):  # fmt: skip
    """Return θ at steps 0, 1, …, the history, and J at the end."""
    A, y = design(X, fit_intercept), np.asarray(y, float)
    w = np.ones(len(y)) if sample_weight is None else sample_weight
    scales = penalties(A, 1.0, fit_intercept)
    if scale_penalty:
        scales[int(fit_intercept) :] = deviations(X, w)
    theta = np.zeros(A.shape[1]) if theta0 is None else np.asarray(theta0, float)
    if standardize:  # from here on, everything is in terms of z-scored columns
        T = z_scores(X, w, fit_intercept)
        A, scales, theta = A @ T, scales * T.diagonal(), np.linalg.solve(T, theta)

    def objective(theta, rows=slice(None)):
        given = A[rows], y[rows], theta, w[rows], l2 * scales**2, huber, len(y[rows]) * w.mean()
        cost, gradient = cost_and_gradient(*given)
        return cost + l1 * scales @ np.abs(theta), gradient

    rates = np.full(iters, alpha) if np.ndim(alpha) == 0 else alpha[:iters]
    order = batch_size and batches(len(y), batch_size, seed)
    path, history, velocity = [theta], [], 0
    for rate in rates:
        cost, gradient = objective(theta, next(order)) if order else objective(theta)
        velocity = momentum * velocity + gradient
        direction = gradient + momentum * velocity if nesterov else velocity
        theta = shrink(theta - rate * direction, rate * l1 * scales)
        path.append(theta)
        history.append(cost if order else objective(theta)[0])
    path = np.array(path)
    return path @ T.T if standardize else path, np.array(history), objective(theta)[0]


def hessian(X, *, fit_intercept=True, l2=0.0, sample_weight=None, standardize=False):
    A = design(X, fit_intercept)
    w = np.ones(len(A)) if sample_weight is None else sample_weight
    H = A.T @ (w[:, None] * A) / w.sum() + np.diag(penalties(A, l2, fit_intercept))
    T = z_scores(X, sample_weight, fit_intercept) if standardize else None
    return T.T @ H @ T if standardize else H


def least_squares(X, y, *, fit_intercept=True, l2=0.0, sample_weight=None):
    """The minimum of J whose standardised slopes are shortest."""
    X, y = design(X, False), np.asarray(y, float)
    w = np.ones(len(y)) if sample_weight is None else sample_weight
    root = np.sqrt(w / w.sum())
    mean, level = (np.average(a, axis=0, weights=w) * fit_intercept for a in (X, y))
    Z, target = root[:, None] * (X - mean), root * (y - level)
    if l2:
        Z = np.vstack([Z, np.sqrt(l2) * np.eye(len(mean))])
        target = np.append(target, np.zeros(len(mean)))
    spread = np.linalg.norm(Z, axis=0)
    slopes = np.linalg.lstsq(Z / spread, target, rcond=1e-12)[0] / spread
    return np.append(level - mean @ slopes, slopes) if fit_intercept else slopes


def optimality(
    X,
    y,
    coef,
    intercept,
    *,
    l1=0.0,
    l2=0.0,
    fit_intercept=True,
    sample_weight=None,
    scale_penalty=False,
    huber=np.inf,
):
    """How far a fit is from the conditions for a minimum, on standardised columns and y."""
    X, w = design(X, False), np.ones(len(y)) if sample_weight is None else sample_weight
    spread = deviations(X, w)
    scales = spread if scale_penalty else np.ones(len(spread))
    residual = np.clip(X @ coef + (intercept - y), -huber, huber) * w / w.sum()
    gradient = (X - fit_intercept * np.average(X, 0, w)).T @ residual + l2 * scales**2 * coef
    excess = np.where(coef, gradient + l1 * scales * np.sign(coef), shrink(gradient, l1 * scales))
    return np.abs(np.append(fit_intercept * residual.sum(), excess / spread)).max() / min(
        np.std(y), huber
    )
