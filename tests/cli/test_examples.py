"""Every ``fastgd`` command in the docs runs, on files of the names that it uses."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def commands(page):
    """The commands in its shell blocks, without their comments or the path to the program."""
    for block in re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        for command in re.split(r"\n| && ", re.sub(r"  # .*", "", block)):
            if command.removeprefix(".venv/bin/").startswith(("fastgd ", "printf ")):
                yield command.removeprefix(".venv/bin/")


def write_files():
    x = np.arange(30.0)
    houses = pd.DataFrame({"area": 40 + 3 * x, "town": ["Ash", "Elm"] * 15, "price": 90 + x**1.1})
    houses.to_csv("houses.csv", index=False)
    houses.drop(columns="price").to_csv("next_week.csv", index=False)
    pd.DataFrame({"years": x / 4, "salary": 30 + x}).to_csv("salaries.csv", index=False)
    for folder in ("sales", "logs"):
        Path(folder).mkdir()
    pd.DataFrame({"revenue": x**2, "visits": x}).to_parquet("sales/part.parquet")
    log = pd.DataFrame({"load": x, "queue": x % 7, "latency": np.sqrt(x)})
    log.to_csv("logs/2026-01.csv.gz", index=False)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(commands(page))], ids=lambda page: page.name
)
def test_the_commands_of_a_page(fastgd, page):
    write_files()
    for command in commands(page):
        if command.startswith("printf"):
            subprocess.run(command, shell=True, check=True)
            continue
        fastgd(command.removeprefix("fastgd "))
        for name in re.findall(r"--(?:plot|animate|save|output) (\S+)", command):
            assert Path(name).stat().st_size
