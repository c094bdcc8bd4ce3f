"""Gradient descent as a careful user of each library would write it.

Each takes the data in its own form and compiles before it is timed, works in the data's own
precision, keeps the cost history, and returns a function that gives θ.
"""

import jax
import numpy as np
import torch

jax.config.update("jax_enable_x64", True)


def numpy_loop(X, y, alpha, iters):
    m, n = X.shape
    residual, gradient = np.empty_like(y), np.empty(n, X.dtype)

    def run():
        intercept, slopes, history = 0.0, np.zeros(n, X.dtype), np.empty(iters)
        for step in range(iters):
            if n == 1:  # BLAS is slow on one column
                np.multiply(X[:, 0], slopes[0], out=residual)
            else:
                np.dot(X, slopes, out=residual)
            np.subtract(residual, y, out=residual)
            np.add(residual, intercept, out=residual)
            history[step] = residual @ residual / (2 * m)
            np.dot(residual, X, out=gradient)
            intercept -= alpha / m * float(residual.sum())
            slopes -= alpha / m * gradient
        return np.append(intercept, slopes)

    return run


def torch_loop(X, y, alpha, iters):
    X, y = torch.from_numpy(X), torch.from_numpy(y)
    m, n = X.shape
    residual = torch.empty_like(y)

    @torch.inference_mode()
    def run():
        theta, history = torch.zeros(1 + n, dtype=X.dtype), torch.empty(iters)
        for step in range(iters):
            torch.sub(theta[0], y, out=residual).addmv_(X, theta[1:])
            history[step] = residual @ residual / (2 * m)
            theta[0] -= alpha / m * residual.sum()
            theta[1:].addmv_(X.T, residual, alpha=-alpha / m)
        return theta.numpy()

    return run


def jax_loop(X, y, alpha, iters):
    m, n = X.shape
    transposed = not X.flags.c_contiguous
    matrix, y = jax.device_put(X.T if transposed else X), jax.device_put(y)

    @jax.jit
    def descend(matrix, y):
        def step(theta, _):
            intercept, slopes = theta
            residual = (slopes @ matrix if transposed else matrix @ slopes) + intercept - y
            gradient = matrix @ residual if transposed else residual @ matrix
            theta = intercept - alpha * residual.mean(), slopes - alpha / m * gradient
            return theta, residual @ residual / (2 * m)

        start = jax.numpy.zeros((), y.dtype), jax.numpy.zeros(n, y.dtype)
        return jax.lax.scan(step, start, length=iters)

    return lambda: np.append(*descend(matrix, y)[0])


LOOPS = {"NumPy": numpy_loop, "PyTorch": torch_loop, "JAX": jax_loop}


def torch_batches(X, y, alpha, epochs, size):
    """This and the next give the slopes. The batches' size has to divide the number of rows."""
    X, y = torch.from_numpy(X), torch.from_numpy(y)

    @torch.inference_mode()
    def run():
        random, theta = np.random.default_rng(0), torch.zeros(1 + X.shape[1], dtype=X.dtype)
        intercept, slopes = theta[0], theta[1:]
        for _ in range(epochs):
            for rows in torch.from_numpy(random.permutation(len(y))).view(-1, size):
                batch = X.index_select(0, rows)
                residual = torch.addmv(intercept - y.index_select(0, rows), batch, slopes)
                intercept -= alpha * residual.mean()
                slopes.addmv_(batch.T, residual, alpha=-alpha / size)
        return slopes.numpy()

    return run


def jax_batches(X, y, alpha, epochs, size):
    X, y = jax.device_put(X), jax.device_put(y)

    @jax.jit
    def epoch(theta, X, y, batches):
        def step(theta, rows):
            (intercept, slopes), batch = theta, X[rows]
            residual = batch @ slopes + intercept - y[rows]
            theta = intercept - alpha * residual.mean(), slopes - alpha / size * (residual @ batch)
            return theta, residual @ residual / (2 * size)

        return jax.lax.scan(step, theta, batches)

    def run():
        random, theta = np.random.default_rng(0), (np.float64(0), np.zeros(X.shape[1]))
        for _ in range(epochs):
            theta, _ = epoch(theta, X, y, random.permutation(len(y)).reshape(-1, size))
        return np.asarray(theta[1])

    return run


def textbook(X, y, alpha, iters):
    """As courses write it."""
    m = len(y)
    A = np.column_stack([np.ones(m), X])
    theta, history = np.zeros(A.shape[1]), np.zeros(iters)
    for step in range(iters):
        theta = theta - alpha / m * A.T.dot(A.dot(theta) - y)
        history[step] = np.sum((A.dot(theta) - y) ** 2) / (2 * m)
    return theta


def expert(X, y, alpha, iters):
    """The Gram matrix once, and then a loop on it, with no checks and no care for digits."""
    m, n = X.shape
    history = np.empty(iters)
    if m < n:
        kernel, amounts = X @ X.T + 1, np.zeros(m)
        for step in range(iters):
            residual = kernel @ amounts - y
            history[step] = residual @ residual / (2 * m)
            amounts -= alpha / m * residual
        return np.append(amounts.sum(), amounts @ X)
    hessian = np.ones((1 + n, 1 + n))
    hessian[0, 1:] = hessian[1:, 0] = np.ones(m) @ X / m if n > 1 else X.mean()
    hessian[1:, 1:] = X.T @ X / m
    pull, start, theta = np.append(y.sum(), y @ X) / m, y @ y / (2 * m), np.zeros(1 + n)
    for step in range(iters):
        gradient = hessian @ theta - pull
        history[step] = start + theta @ (gradient - pull) / 2
        theta -= alpha * gradient
    return theta


def scipy_loop(X, y, alpha, iters, standardize):
    """Two sparse products for each step. Standardising is applied to the parameters."""
    m, n = X.shape
    mean, rates = np.zeros(n), alpha
    if standardize:
        mean = np.ones(m) @ X / m
        variance = np.bincount(X.indices, X.data**2, n) / m - mean**2
        rates = alpha / np.where(variance > 0, variance, 1)
    intercept, slopes = 0.0, np.zeros(n)
    for _ in range(iters):
        residual = X @ slopes + (intercept - mean @ slopes) - y
        intercept -= alpha * residual.mean()
        slopes -= rates * (residual @ X / m - mean * residual.mean())
    return np.append(intercept - mean @ slopes, slopes)
