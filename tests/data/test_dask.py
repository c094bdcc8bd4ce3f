"""Dask arrays and DataFrames, on this process's threads and on a cluster of processes."""

import cProfile
import os
import signal
import subprocess
import sys
from collections import Counter

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from distributed import Client, LocalCluster, get_task_stream

import fastgd
from tests import reference
from tests.cases import assert_close, problem, stable_rate, weights

KILL = getattr(signal, "SIGKILL", signal.SIGTERM)  # which is as abrupt on Windows

X, Y = problem(9000, 3)
W = weights(9000)
FRAME = pd.DataFrame(np.column_stack([X, Y, W]), columns=list("abcyw"))


def unknown(array, chunks):
    return da.from_array(array, chunks)[da.ones(len(array), dtype=bool, chunks=chunks[:1])]


def columns(frame):
    return frame[["a", "b", "c"]], frame["y"], frame["w"]


def in_parts(count):
    return columns(dd.from_pandas(FRAME, npartitions=count))


KINDS = {
    "same chunks": lambda: (da.from_array(X, (3000, 3)), *(da.from_array(v, 3000) for v in (Y, W))),
    "other chunks": lambda: (
        da.from_array(X, 700),
        da.from_array(Y, 4001),
        da.from_array(W, 13**2),
    ),
    "chunked columns": lambda: (da.from_array(X, (4000, 2)), da.from_array(Y, 4000), W),
    "empty chunks": lambda: (da.from_array(X, ((0, 1, 0, 8999, 0), 3)), da.from_array(Y, 5000), W),
    "only y is lazy": lambda: (sp.coo_matrix(X), da.from_array(Y, 4000), list(W)),
    "sparse blocks": lambda: (da.from_array(X, (4000, 3)).map_blocks(sp.csr_array), Y, W),
    "unknown sizes": lambda: (unknown(X, (4000, 2)), unknown(Y, (4000,)), unknown(W, (4000,))),
    "unknown, unlike": lambda: (unknown(X, (4000, 3)), unknown(Y, (3500,)), da.from_array(W, 3000)),
    "a frame": lambda: in_parts(11),
    "frames cut apart": lambda: (in_parts(3)[0], in_parts(4)[1], FRAME["w"]),
    "a frame's values": lambda: (in_parts(3)[0].values, in_parts(3)[1], W),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_call_gives_the_textbooks_answer(kind):
    lazy_X, lazy_y, lazy_w = KINDS[kind]()
    solution = fastgd.fit(lazy_X, lazy_y, sample_weight=lazy_w)
    assert_close(solution.theta, reference.least_squares(X, Y, sample_weight=W))
    path, history = reference.descend(X, Y, 0.2, 3, sample_weight=W, standardize=True)
    for method in ("gram", "fused"):
        options = {"sample_weight": lazy_w, "standardize": True, "method": method}
        result = fastgd.fit(lazy_X, lazy_y, 0.2, 3, **options)
        assert_close(result.theta, path[-1])
        assert_close(result.cost_history, history)
    actual = fastgd.cost_and_gradient(lazy_X, lazy_y, path[1], sample_weight=lazy_w)
    assert_close(
        np.hstack(actual),
        np.hstack(reference.cost_and_gradient(reference.design(X), Y, path[1], W)),
    )
    assert_close(np.asarray(solution.predict(lazy_X)), reference.design(X) @ solution.theta)
    assert solution.score(lazy_X, lazy_y) == pytest.approx(solution.score(X, Y), rel=1e-12)


@pytest.mark.parametrize("shape", [(9000,), (9000, 1), (9000, 3)])
@pytest.mark.parametrize("targets", [(), (1,), (2,)])
def test_shapes_are_as_in_memory(shape, targets):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=shape), rng.normal(size=(9000, *targets))
    lazy, expected = da.from_array(x, 4000), fastgd.fit(x, y)
    result = fastgd.fit(lazy, da.from_array(y, 5000))
    assert_close(result.theta, expected.theta)
    frame_kind = dd.DataFrame if targets else dd.Series
    for given, kind in ((lazy, da.Array), (dd.from_dask_array(lazy), frame_kind)):
        predictions = result.predict(given)
        assert isinstance(predictions, kind)
        assert predictions.shape[1:] == targets
        assert_close(predictions.compute(), expected.predict(x), scale=1e-3)  # some are near 0


def test_a_design_matrix_and_the_other_functions():
    A = reference.design(X)
    lazy, theta = da.from_array(A, (4000, 4)), np.arange(4.0)
    assert fastgd.cost(lazy, Y, theta, l2=2) == pytest.approx(fastgd.cost(A, Y, theta, l2=2))
    with pytest.raises(ValueError, match=r"theta must have shape \(4,\)"):
        fastgd.cost(lazy[:, 1:], Y, theta[:3])
    assert_close(fastgd.learning_rate(lazy), fastgd.learning_rate(A))
    grid = [0, 1], [1, 2, 3]
    assert_close(fastgd.cost_surface(lazy[:, 1], Y, *grid), fastgd.cost_surface(X[:, 0], Y, *grid))
    moments = fastgd.Moments().update(lazy[:5000], Y[:5000]).update(lazy[:0], Y[:0])
    assert_close(moments.update(A[5000:], Y[5000:]).fit().theta, reference.least_squares(X, Y))


@pytest.mark.parametrize("frame", [False, True])
def test_the_graph_is_computed_once_and_predict_computes_nothing(frame):
    reads = Counter()

    def read(number):
        reads[number] += 1
        return FRAME[3000 * number : 3000 * (number + 1)]

    if frame:
        lazy_X, lazy_y, _ = columns(
            dd.from_delayed([dask.delayed(read)(i) for i in range(3)], FRAME[:0])
        )
    else:
        blocks = (dask.delayed(read)(number).values for number in range(3))
        table = da.concatenate([da.from_delayed(block, (3000, 5), float) for block in blocks])
        lazy_X, lazy_y = table[:, :3], table[:, :3].sum(axis=1)  # a perfect fit
    for call in (
        lambda: fastgd.fit(lazy_X, lazy_y).predict(lazy_X),
        lambda: fastgd.fit(lazy_X, lazy_y, 0.3, 1000),
        lambda: fastgd.cost(lazy_X, lazy_y, np.ones(4)),
    ):
        reads.clear()
        call()
        assert reads == {0: 1, 1: 1, 2: 1}
    reads.clear()
    fastgd.fit(lazy_X, lazy_y, 0.3, 5, method="fused")
    assert max(reads.values()) == 1 + frame  # a frame's size is not known until it has been read


def test_partitions_are_matched_by_name():
    frame = dd.from_map(lambda i: FRAME[i::2][list(["abcy", "cyab"][i])], [0, 1])
    assert_close(
        fastgd.fit(frame.drop(columns="y"), frame["y"]).theta, reference.least_squares(X, Y)
    )


@pytest.mark.parametrize("shuffle", ["disk", "tasks"])
def test_a_merged_table_is_fitted_as_frames_and_refused_as_separate_arrays(shuffle):
    keyed = FRAME.reset_index()
    features = dd.from_pandas(keyed.drop(columns="y"), npartitions=4)
    targets = dd.from_pandas(keyed[["index", "y"]].sample(frac=1, random_state=0), npartitions=4)
    table = features.merge(targets, on="index", shuffle_method=shuffle)
    lazy_X, lazy_y, _ = columns(table)
    assert_close(fastgd.fit(lazy_X, lazy_y).theta, reference.least_squares(X, Y))
    for y in (lazy_y.values, lazy_y):
        with pytest.raises(ValueError, match=r"separate shuffles.* Pass the frames"):
            fastgd.fit(lazy_X.values, y)


def test_the_work_on_the_graph_grows_linearly_with_its_layers():
    def calls(blocks):
        parts = (dask.delayed(problem)(20, 3, seed=seed)[0] for seed in range(blocks))
        table = da.concatenate([da.from_delayed(part, (20, 3), float) for part in parts])
        fastgd.fit(table[:, :2], table[:, 2])  # compiles
        with cProfile.Profile() as profile:
            fastgd.fit(table[:, :2], table[:, 2])
        return sum(entry.callcount for entry in profile.getstats())

    assert calls(400) < 4.4 * calls(100)


@pytest.mark.skipif(not hasattr(da, "array_expr_enabled"), reason="this Dask has no such arrays")
def test_the_experimental_arrays_name_their_setting():
    code = "import dask.array as da, fastgd; fastgd.fit(da.ones((4, 2)), da.ones(4))"
    settings = os.environ | {"DASK_ARRAY__QUERY_PLANNING": "True"}
    run = subprocess.run(
        [sys.executable, "-c", code], env=settings, capture_output=True, check=False
    )
    assert b"TypeError: Dask's array.query-planning" in run.stderr


def test_score_matches_targets_by_name():
    result = fastgd.fit(FRAME[["a", "b"]], FRAME[["c", "y"]])
    frame = dd.from_pandas(FRAME, npartitions=2)
    assert_close(result.score(frame, frame[["y", "c"]]), result.score(FRAME, FRAME))


def test_too_many_columns_for_a_matrix(monkeypatch):
    x, y = problem(2000, 60)
    x[:, 0] += 1e9
    monkeypatch.setattr("fastgd._runtime.memory.fits_matrix", lambda size: False)
    monkeypatch.setattr("fastgd._runtime.memory.widest_r_factor", lambda: 59)
    lazy = da.from_array(x, (700, 25))
    solution = fastgd.fit(lazy, y)
    assert (solution.method, solution.converged) == ("fused", True)
    assert_close(solution.coef, reference.least_squares(x, y)[1:], 1e-7)
    with pytest.raises(fastgd.DivergenceError):
        fastgd.fit(lazy, y, 1.0, 5)
    with pytest.raises(ValueError, match="too much here"):
        fastgd.fit(lazy, y, method="gram")


def test_errors_say_where():
    spoiled = FRAME.copy()
    spoiled.loc[7001, "b"] = np.nan
    array = da.from_array(spoiled.to_numpy()[:, :3], (3000, 3))
    frame = columns(dd.from_pandas(spoiled, npartitions=3))[0]
    result = fastgd.fit(X, Y)
    for lazy, place in (
        (array, "block 2: .* row 7001, column 1"),
        (frame, "2, .* 1001, column 'b'"),
    ):
        for call in (
            lambda x: fastgd.fit(x, in_parts(3)[1]),
            lambda x: fastgd.fit(x, in_parts(3)[1], method="fused"),
            lambda x: fastgd.cost(x, in_parts(3)[1], result.theta),
        ):
            with pytest.raises(ValueError, match=place if lazy is frame else "block 2"):
                call(lazy)
        with pytest.raises(ValueError, match=place):
            result.predict(lazy).compute()
    with pytest.raises(ValueError, match=r"block 2: .* row 7001, column 1"):
        fastgd.fit(array, Y)


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda: fastgd.fit(da.from_array(X), Y[1:]), "9000 rows but y has 8999"),
        (lambda: fastgd.fit(unknown(X, (5000, 3)), unknown(Y[1:], (5000,))), "y has 8999"),
        (lambda: fastgd.fit(da.ones((4, 2, 2)), np.ones(4)), "1 or 2 dimensions"),
        (
            lambda: fastgd.fit(da.from_array(X), da.from_array(np.ma.masked_equal(Y, Y[75]), 70)),
            "masked entry at row 75",
        ),
        (lambda: fastgd.fit(da.ones((0, 2)), da.ones(0)), "no rows"),
        (lambda: fastgd.fit(in_parts(3)[0], FRAME["y"][::-1]), "different indexes"),
        (lambda: fastgd.fit(in_parts(3)[0].assign(d=1j), Y), "column 'd' must hold real"),
        (lambda: fastgd.fit(X, Y).predict(da.ones((9, 2))), r"shape \(rows, 3\)"),
        (lambda: fastgd.fit(*columns(FRAME)[:2]).predict(in_parts(3)[0][["a"]]), "lacks"),
    ],
)
def test_bad_input(call, complaint):
    with pytest.raises((ValueError, TypeError), match=complaint):
        call()


def parallel_layer():
    return fastgd._runtime.threads._pool.layer


def die_once(block, marker, block_id):
    if block_id[0] == 20 and not marker.exists():
        marker.touch()
        os.kill(os.getpid(), KILL)
    return block


def test_on_a_cluster_that_loses_workers(tmp_path):
    x, y = problem(600_000, 3)
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(2, threads_per_worker=1, local_directory=tmp_path, **options) as cluster,
        Client(cluster) as client,
    ):
        np.save(tmp_path / "table.npy", np.column_stack([x, y]))
        load = dask.delayed(lambda top: np.load(tmp_path / "table.npy", "r")[top:][:20_000].copy())
        blocks = [
            da.from_delayed(load(top), (20_000, 4), float) for top in range(0, len(x), 20_000)
        ]
        table = da.concatenate(blocks)
        lazy_X, lazy_y = table[:, :3], table[:, 3]

        with get_task_stream() as stream:
            calm = fastgd.fit(lazy_X, lazy_y)
        assert_close(calm.theta, reference.least_squares(x, y))
        ours = [task for task in stream.data if "fastgd" in str(task["key"])]
        assert len({task["worker"] for task in ours}) == 2
        assert set(client.run(parallel_layer).values()) == {None}
        assert_close(calm.predict(lazy_X)[:5].compute(), calm.predict(x[:5]))

        doomed = lazy_X.map_blocks(die_once, tmp_path / "died", meta=x[:0])
        np.testing.assert_array_equal(fastgd.fit(doomed, lazy_y).theta, calm.theta)
        assert (tmp_path / "died").exists()

        def kill_a_worker(step, *_):
            if step == 2:
                os.kill(min(client.run(os.getpid).values()), KILL)

        client.wait_for_workers(2)
        alpha = stable_rate(x)
        result = fastgd.fit(lazy_X, lazy_y, alpha, 4, method="fused", callback=kill_a_worker)
        assert_close(result.theta, reference.descend(x, y, alpha, 4)[0][-1])
        client.wait_for_workers(2)
