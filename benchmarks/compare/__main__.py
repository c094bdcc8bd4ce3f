"""Measure the tables that are named, or all of them, and rewrite those in the docs."""

import argparse
import os
import pickle
import platform
import subprocess
import sys
from pathlib import Path

from llvmlite import binding

import fastgd
from benchmarks.compare import page
from benchmarks.compare.tables import markdown
from fastgd._runtime.target import LANES

TABLES = {
    "headline": "headline",
    "descent": "long_run wide_run step cached auto grid",
    "small": "small many compiled",
    "solution": "solution nist sparse text",
    "frames": "frames categories",
    "analysis": "analysis wide_lasso",
    "steps": "huber huber_step batches momentum",
    "sweep": "sweep growth scaling",
    "large": "streaming cluster",
    "files": "files predicting capped",
    "startup": "startup widths",
}
MODULES = {table: module for module, tables in TABLES.items() for table in tables.split()}
SAVED = Path(__file__).parents[2] / ".benchmarks" / "table.pickle"

# Each table has a process to itself. On AVX-512, these settings give it the code for AVX2.
_AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma",
    "OPENBLAS_CORETYPE": "Haswell",
    "ATEN_CPU_CAPABILITY": "avx2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}
_CHILD = """
import pathlib, pickle, sys
import numba
numba.get_num_threads()  # settles the threading layer, before a peer's import can sway it
from benchmarks.compare.{module} import {table}
rows = []
for row in {table}():
    print(*row.values(), sep=" | ", file=sys.stderr)  # shows the progress
    rows.append(row)
pathlib.Path({path!r}).write_bytes(pickle.dumps(rows))
"""


def run(table, settings):
    code = _CHILD.format(module=MODULES[table], table=table, path=str(SAVED))
    environment = os.environ | {"MPLBACKEND": "agg"} | settings
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
    return pickle.loads(SAVED.read_bytes())


def measure(table):
    rows = run(table, {})
    if table == "headline" and LANES == 8:
        for row, narrow in zip(rows, run(table, _AVX2), strict=True):
            row |= {"lead, AVX-512": row.pop("lead"), "lead, AVX2": narrow["lead"]}
    print(f"\n### {table}\n\n{markdown(rows)}", flush=True)
    return rows


def machine():
    registers = "AVX-512" if LANES == 8 else "AVX2"
    processor = f"{binding.get_host_cpu_name()}, {registers}"
    versions = f"fastgd {fastgd.__version__} and Python {platform.python_version()}"
    return f"{versions}, on {os.cpu_count()} cores ({processor})"


parser = argparse.ArgumentParser("python -m benchmarks.compare", description=__doc__)
parser.add_argument("tables", nargs="*", metavar="table", help=", ".join(MODULES))
parser.add_argument(
    "--reword", action="store_true", help="measure nothing, and take the templates' text"
)
options = parser.parse_args()
tables = [] if options.reword else options.tables or list(MODULES)
if unknown := set(tables) - set(MODULES):
    parser.error(f"there is no table called {unknown.pop()}")
if "nist" in tables and not os.environ.get("FASTGD_REFERENCE_DATA"):
    parser.error("set FASTGD_REFERENCE_DATA to the folder that has NIST's files")

SAVED.parent.mkdir(exist_ok=True)
results = {}
page.write(results, machine())
for table in tables:  # a failure then loses none of the earlier tables
    results[table] = measure(table)
    page.write(results, machine())
