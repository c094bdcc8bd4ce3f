"""Huber's loss, batches, momentum and schedules."""

import warnings
from functools import partial

import numpy as np
import skglm
import statsmodels.api as sm
from sklearn import linear_model

import fastgd
from benchmarks.compare import loops
from benchmarks.compare.tables import Ratio, Seconds, shape
from benchmarks.compare.timing import bare_read, race, versus
from benchmarks.tracked.workloads import LONG_RUN, data, rate, with_outliers, words

_EPOCHS, _RATE = 5, 1e-3
_MOST_FOR_RLM = 10_000  # rows; with more it is hundreds of times slower than fastgd


def huber(shapes=((50_000, 100), (2000, 5))):
    for m, n in shapes:
        X, y = with_outliers(*data(m, n))
        threshold = fastgd.fit(X, y, huber="auto").huber
        known = skglm.GeneralizedLinearEstimator(
            skglm.datafits.Huber(threshold),
            skglm.penalties.L1(1e-12),
            skglm.solvers.AndersonCD(p0=n),
        )
        peers = {
            "`HuberRegressor`": partial(_coefficients, linear_model.HuberRegressor(alpha=0), X, y),
            "`RLM`": lambda X=X, y=y: sm.RLM(y, sm.add_constant(X)).fit().params[1:],
            "skglm, given δ": partial(_coefficients, known, np.asfortranarray(X), y),
        }
        if m > _MOST_FOR_RLM:
            del peers["`RLM`"]
        time, peer, lead = versus(partial(_fitted_coefficients, X, y, huber="auto"), peers, 0.05)
        yield {"X": shape(X), "fastgd": time, "best peer": peer, "lead": lead}


def huber_step():
    for m, n in [(1_000_000, 20), (10_000_000, 2), (100_000, 200)]:
        X, y = with_outliers(*data(m, n))
        runs = {iters: partial(fastgd.fit, X, y, rate(X), iters, huber=1.0) for iters in (5, 17)}
        seconds = race(runs | {"read": partial(bare_read, X, y, times=12)}, lambda *_: None, 7)
        step = seconds[17] - seconds[5]
        yield {
            "X": shape(X),
            "step": Seconds(step / 12),
            "over a read": Ratio(step / seconds["read"]),
        }


def batches(cases=(("words", 1), ("few rows", 1), ("few rows", 100))):
    inputs = {"words": partial(words, 200_000, 100_000), "few rows": partial(data, 5000, 20)}
    for kind, size in cases:
        X, y = inputs[kind]() if kind in inputs else data(*kind)
        ours = partial(_fitted_coefficients, X, y, _RATE, _EPOCHS * len(y) // size, batch_size=size)
        if size == 1:  # it shuffles in its own way, so the answers differ by their noise
            options = {"learning_rate": "constant", "eta0": _RATE, "max_iter": _EPOCHS, "tol": None}
            model = linear_model.SGDRegressor(penalty=None, **options)
            peers, tolerance = {"`SGDRegressor`": partial(_coefficients, model, X, y)}, 1.0
        else:
            given = X, y, _RATE, _EPOCHS, size
            peers = {"JAX": loops.jax_batches(*given), "PyTorch": loops.torch_batches(*given)}
            tolerance = 1e-9
        time, peer, lead = versus(ours, peers, tolerance)
        yield {"X": shape(X), "batch": size, "fastgd": time, "best peer": peer, "lead": lead}


def momentum():
    for X, y in [
        data(97, 1),
        data(1000, 10),
        data(1_000_000, 20),
        data(20_000, 1000),
        data(1000, 20_000),
    ]:
        alpha, run = rate(X), partial(fastgd.fit, X, y)
        runs = {
            "plain": partial(run, alpha, LONG_RUN),
            "momentum": partial(run, alpha, LONG_RUN, momentum=0.9),
            "Nesterov": partial(run, alpha, LONG_RUN, momentum=0.9, nesterov=True),
            "schedule": partial(run, np.linspace(alpha, alpha / 2, LONG_RUN)),
        }
        seconds = race(runs, lambda *_: None, 5)
        plain = seconds.pop("plain")
        ratios = {name: Ratio(time / plain) for name, time in seconds.items()}
        yield {"X": shape(X), "plain": Seconds(plain), **ratios}


def _fitted_coefficients(*arguments, **options):
    return fastgd.fit(*arguments, **options).coef


def _coefficients(model, X, y):
    with warnings.catch_warnings(action="ignore"):
        return model.fit(X, y).coef_
