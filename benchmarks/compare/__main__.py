"""Measure everything and rewrite docs/performance.md, or just print the tables that are named."""

import argparse
import datetime
import os
import pickle
import platform
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from llvmlite import binding

from benchmarks.compare import page
from benchmarks.compare.tables import markdown

TABLES = {
    "descent": "long_run step step_alone cached auto small",
    "solution": "solution solution_alone nist inputs sparse",
    "sweep": "sweep growth",
    "large": "streaming cluster",
    "files": "files capped",
    "startup": "startup",
}
MODULES = {table: module for module, tables in TABLES.items() for table in tables.split()}
PACKAGES = (
    "numba numpy scipy torch jax scikit-learn scikit-learn-intelex glum dask dask-glm pyarrow"
)
SAVED = Path(__file__).parents[2] / ".benchmarks" / "compare.pickle"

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
    alone, path = table.endswith("_alone"), SAVED.with_name("table.pickle")
    code = _CHILD.format(alone=alone, module=MODULES[table], table=table, path=str(path))
    environment = os.environ | {"MPLBACKEND": "agg"} | (_ONE_THREAD if alone else {})
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
    rows = pickle.loads(path.read_bytes())
    print(f"\n### {table}\n\n{markdown(rows)}", flush=True)
    return rows


def machine():
    packages = ", ".join(f"{name} {version(name)}" for name in PACKAGES.split())
    return (
        f"{datetime.date.today()}, on {os.cpu_count()} cores ({binding.get_host_cpu_name()}), "
        f"{platform.system()}, Python {platform.python_version()}; {packages}"
    )


parser = argparse.ArgumentParser("python -m benchmarks.compare", description=__doc__)
parser.add_argument("tables", nargs="*", metavar="table", help=", ".join(MODULES))
parser.add_argument("--reword", action="store_true", help="rewrite the page from the last full run")
options = parser.parse_args()
if unknown := set(options.tables) - set(MODULES):
    parser.error(f"there is no table called {unknown.pop()}")

SAVED.parent.mkdir(exist_ok=True)
for table in options.tables:
    measure(table)
if not options.tables:
    if not options.reword:
        if not os.environ.get("FASTGD_REFERENCE_DATA"):
            parser.error("set FASTGD_REFERENCE_DATA to the folder that has NIST's files")
        SAVED.write_bytes(pickle.dumps(({table: measure(table) for table in MODULES}, machine())))
    page.write(*pickle.loads(SAVED.read_bytes()))
