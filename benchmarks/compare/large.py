"""Pieces, memory maps and Dask."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import dask
import dask.array as da
import numpy as np
from dask_glm import algorithms, families
from distributed import Client, LocalCluster, wait

import fastgd
from benchmarks.compare.tables import Seconds, shape
from benchmarks.compare.timing import error, race, same_as, versus
from benchmarks.tracked.workloads import data, rows

_PIECES = 4


def _streamed(X, y):
    moments = fastgd.Moments()
    for piece in zip(np.array_split(X, _PIECES), np.array_split(y, _PIECES), strict=True):
        moments.update(*piece)
    return moments.fit().theta


def _theta(X, y):
    return fastgd.fit(X, y, method="gram").theta


def streaming():
    for n in (1, 100, 1000):
        X, y = data(2 * _PIECES * rows(n), n)
        with tempfile.TemporaryDirectory() as folder:
            np.save(Path(folder, "X.npy"), X)
            contenders = {
                "in memory": partial(_theta, X, y),
                "`Moments`": partial(_streamed, X, y),
                "memory map": partial(_theta, np.load(Path(folder, "X.npy"), "r"), y),
            }
            whole, *others = race(contenders, same_as(_theta(X, y), 1e-9), rounds=5).items()
        shares = {name: f"{whole[1] / seconds:.0%}" for name, seconds in others}
        yield {"X": shape(X), whole[0]: Seconds(whole[1]), **shares}


def _lstsq(A, y):
    return da.linalg.lstsq(A, y)[0].compute()


def _dask_peers(A, y, expected):
    """On the design matrix. A solver counts if it gets θ right to 1e-6 with its own defaults."""
    peers = {"`lstsq`": partial(_lstsq, A, y)}
    newton = partial(algorithms.newton, A, y, family=families.Normal)
    if error(newton(), expected) <= 1e-6:
        peers["dask-glm newton"] = newton
    return peers


def cluster():
    warnings.simplefilter("ignore")
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(2, **options) as workers, Client(workers):
        for blocks in (4, 16):
            rng, m = da.random.default_rng(0), 4_000_000
            X = rng.standard_normal((m, 16), chunks=(m // blocks, 16))
            y = 1 + X @ np.linspace(0, 1, 16) + rng.standard_normal(m, chunks=m // blocks)
            A = da.hstack([da.ones((m, 1), chunks=m // blocks), X]).rechunk({1: -1})
            X, y, A = dask.persist(X, y, A)
            wait([X, y, A])
            result = fastgd.fit(X, y)
            jobs = {
                "`fit(X, y)`": (partial(_theta, X, y), _dask_peers(A, y, result.theta)),
                "`cost`": (
                    partial(fastgd.cost, X, y, result.theta),
                    {"Dask arithmetic": (((A @ result.theta - y) ** 2).mean() / 2).compute},
                ),
                "the sum of `predict`": (
                    result.predict(X).sum().compute,
                    {"Dask arithmetic": (A @ result.theta).sum().compute},
                ),
            }
            for job, (call, peers) in jobs.items():
                ours, peer, lead = versus(call, peers, 1e-6)
                yield {
                    "job": job,
                    "blocks": blocks,
                    "time": ours,
                    "fastest peer": peer,
                    "lead": lead,
                }
