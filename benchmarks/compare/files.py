"""The command and the pictures, on large files."""

import io
import json
import pickle
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from matplotlib import pyplot
from pyarrow import csv, parquet
from sklearn.linear_model import LinearRegression

import fastgd
from benchmarks.compare.tables import Megabytes, Ratio, Seconds
from benchmarks.compare.timing import race, same_as, versus
from benchmarks.tracked.workloads import data
from fastgd import plot

_PANDAS = """
import json, sys, pandas, sklearn.linear_model as models
table = pandas.read_csv(sys.argv[1])
model = models.LinearRegression().fit(table.iloc[:, :-1], table.iloc[:, -1])
print(json.dumps({"theta": [model.intercept_, *model.coef_]}))
"""
_PANDAS_PREDICT = """
import pickle, sys, pandas
model, table = pickle.load(open(sys.argv[1], "rb")), pandas.read_csv(sys.argv[2])
predictions = model.predict(table[model.feature_names_in_])
pandas.Series(predictions, name="prediction").to_csv(sys.argv[3], index=False)
"""
_CAP = 500_000_000  # bytes that the process may allocate
_PEAK = """
import pathlib, re
from fastgd._cli.main import main
assert main() == 0
print(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""
_CAPPED = f"import resource; resource.setrlimit(resource.RLIMIT_DATA, ({_CAP}, {_CAP})){_PEAK}"


def _theta(*arguments):
    return json.loads(subprocess.check_output([sys.executable, *arguments]))["theta"]


def _overview(result, X, y):
    figure = plot.overview(result, X, y)
    figure.savefig(io.BytesIO())
    pyplot.close(figure)


def _table(X, y):
    return pa.table([*X.T, y], names=list("abcde"[: X.shape[1] + 1]))


def files():
    for n in (4, 1):
        X, y = data(10_000_000, n)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "table.csv")
            csv.write_csv(_table(X.round(4), y.round(4)), path)
            command = partial(_theta, "-m", "fastgd", "fit", path, "--json")
            pandas = {"pandas": partial(_theta, "-c", _PANDAS, path)}
            ours, _, lead = versus(command, pandas, 1e-6, fastgd.fit(X, y).theta)
        yield {"job": f"`fastgd fit` on a CSV of {n + 1} columns", "time": ours, "lead": lead}
    result = fastgd.fit(X, y, 0.1, 100, record_every=1)
    (seconds,) = race({"overview": partial(_overview, result, X, y)}, lambda *_: None).values()
    yield {"job": "`plot.overview`, saved as PNG", "time": Seconds(seconds)}


def predicting():
    for m, n in [(10_000_000, 4), (1000, 4)]:
        X, y = data(m, n)
        table = _table(X.round(4), y).drop_columns("abcde"[n])
        sample = table[:1000].to_pandas(), y[:1000]
        with tempfile.TemporaryDirectory() as folder:
            rows, model, pickled, ours, theirs = (Path(folder, name) for name in "rmpot")
            csv.write_csv(table, rows)
            fastgd.fit(*sample).save(model)
            pickled.write_bytes(pickle.dumps(LinearRegression().fit(*sample)))
            commands = {
                "fastgd": ["-c", _PEAK, "predict", model, rows, "--output", ours],
                "pandas": ["-c", _PANDAS_PREDICT, pickled, rows, theirs],
            }
            runs = {
                name: partial(subprocess.check_output, [sys.executable, *arguments])
                for name, arguments in commands.items()
            }
            peak = int(runs["fastgd"]()) * 1024
            own, peer = race(runs, lambda *_: None).values()
            written, expected = (
                np.asarray(csv.read_csv(path).columns[-1]) for path in (ours, theirs)
            )
            same_as(expected, 1e-9)("fastgd", written)
        yield {
            "X": f"{m:,} × {n}",
            "time": Seconds(own),
            "lead": Ratio(peer / own),
            "peak resident memory": Megabytes(peak / 1e6),
        }


def _repeated_csv(X, y, copies, folder):
    text = io.BytesIO()
    csv.write_csv(_table(X.round(4), y.round(4)), text, csv.WriteOptions(include_header=False))
    with open(folder / "table.csv", "wb") as file:
        file.writelines([text.getvalue()] * copies)


def _repeated_parquet(X, y, copies, folder):
    parquet.write_table(_table(X, y), folder / "0.parquet")
    for copy in range(1, copies):
        shutil.copy(folder / "0.parquet", folder / f"{copy}.parquet")


def capped():
    X, y = data(10_000_000, 2)
    peaks = []

    def run(folder):
        command = [sys.executable, "-c", _CAPPED, "fit", folder, "--json"]
        report, peak = subprocess.check_output(command).splitlines()
        peaks.append(int(peak) * 1024)
        return json.loads(report)["theta"]

    for kind, write in (("one CSV", _repeated_csv), ("a folder of Parquet", _repeated_parquet)):
        for copies in (1, 10):
            with tempfile.TemporaryDirectory() as folder:
                write(X, y, copies, Path(folder))
                size = sum(path.stat().st_size for path in Path(folder).iterdir())
                agree = same_as(fastgd.fit(X, y).theta, 1e-6)
                (seconds,) = race({"fastgd": partial(run, folder)}, agree).values()
            yield {
                "input": kind,
                "rows": f"{copies * len(y):,}",
                "size": Megabytes(size / 1e6),
                "time": Seconds(seconds),
                "peak resident memory": Megabytes(peaks[-1] / 1e6),
            }
