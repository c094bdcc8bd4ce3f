import json
import shlex

import pytest
from matplotlib import pyplot

from fastgd._cli.main import main
from tests.cli.houses import CLEAN


@pytest.fixture
def fastgd(capsys, tmp_path, monkeypatch):
    """Run the command, with ``content`` in data.csv, and return its output or its complaint."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")

    def run(arguments, content=CLEAN, fails=False, remark=""):
        (tmp_path / "data.csv").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        try:
            status = main(shlex.split(arguments))
        except SystemExit as exit_:
            status = exit_.code
        out, err = capsys.readouterr()
        assert (status != 0) == fails, out + err
        assert (
            (out, err.count("\n")) == ("", 1)
            if fails
            else remark in err and bool(err) == bool(remark)
        )
        return err if fails else json.loads(out) if "--json" in arguments else out

    yield run
    pyplot.close("all")


@pytest.fixture
def streamed(monkeypatch):
    """Read a few lines at a time, and keep none of them."""
    monkeypatch.setattr("fastgd._cli.files.text._RUN_CHARACTERS", 30)
    monkeypatch.setattr("fastgd._cli.files.parquet._BATCH_NUMBERS", 1)
    monkeypatch.setattr("fastgd._cli.table._KEPT_NUMBERS", 0)
    monkeypatch.setattr("fastgd._cli.table._PIECE_MATRICES", 0)
