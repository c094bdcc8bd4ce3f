"""Measure the tables that are named, or all of them, and rewrite those in docs/performance.md."""

import argparse
import os
import pickle
import subprocess
import sys
from pathlib import Path

from llvmlite import binding

import fastgd
from benchmarks.compare import page
from benchmarks.compare.tables import markdown
from fastgd._runtime.target import LANES

TABLES = {
    "descent": "long_run wide_run gram step step_alone cached auto grid",
    "small": "small many compiled",
    "solution": "solution solution_alone nist inputs sparse text",
    "frames": "frames categories",
    "analysis": "analysis wide_lasso",
    "steps": "huber huber_step batches momentum",
    "sweep": "sweep growth",
    "large": "streaming cluster",
    "files": "files predicting capped",
    "startup": "startup widths",
}
MODULES = {table: module for module, tables in TABLES.items() for table in tables.split()}
SAVED = Path(__file__).parents[2] / ".benchmarks" / "table.pickle"

# Each table has a process to itself. Those that end in "_alone" get one core and one thread.
_ONE_THREAD = dict.fromkeys(("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
_CHILD = """
import os, pickle, pathlib
if {alone} and hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
import numba
numba.get_num_threads()  # settles the threading layer, before a peer's import can sway it
from benchmarks.compare.{module} import {table}
pathlib.Path({path!r}).write_bytes(pickle.dumps(list({table}())))
"""


def measure(table):
    alone = table.endswith("_alone")
    code = _CHILD.format(alone=alone, module=MODULES[table], table=table, path=str(SAVED))
    environment = os.environ | {"MPLBACKEND": "agg"} | (_ONE_THREAD if alone else {})
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
    rows = pickle.loads(SAVED.read_bytes())
    print(f"\n### {table}\n\n{markdown(rows)}", flush=True)
    return rows


def machine():
    registers = "AVX-512" if LANES == 8 else "AVX2"
    processor = f"{binding.get_host_cpu_name()}, {registers}"
    return f"fastgd {fastgd.__version__}, on {os.cpu_count()} cores ({processor})"


parser = argparse.ArgumentParser("python -m benchmarks.compare", description=__doc__)
parser.add_argument("tables", nargs="*", metavar="table", help=", ".join(MODULES))
parser.add_argument(
    "--reword", action="store_true", help="measure nothing, and take page.md's text"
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
