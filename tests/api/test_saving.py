"""`FitResult.save` and `load`."""

import errno
import hashlib
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest

import fastgd
from fastgd._api import model_file
from tests.cases import problem, table

X, Y = problem(30, 2)


def holed():
    frame, y = table(40)
    frame.loc[3, "town"] = None
    return fastgd.fit(frame.rename(columns={"x": 'a "name"\né'}), y, l2=0.1, missing="drop")


RESULTS = {
    "plain": lambda: fastgd.fit(X, Y),
    "categories and gaps": holed,
    "a path": lambda: fastgd.fit(X, np.column_stack([Y, -Y]), 0.1, 7, record_every=3),
    "no steps": lambda: fastgd.fit(X, Y[:, None], 0.1, 0, fit_intercept=False),
    "diverged": lambda: fastgd.fit(X, Y, 100, 400, on_divergence="continue"),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.mark.parametrize("kind", RESULTS)
def test_a_result_comes_back_to_the_last_bit(path, kind):
    result = RESULTS[kind]()
    result.save(path)
    json.loads(path.read_text(), parse_constant=pytest.fail)  # it is strict JSON
    for copy in (fastgd.load(path), pickle.loads(pickle.dumps(result))):
        for name, value in result.__getstate__().items():
            restored = copy.__getstate__()[name]
            np.testing.assert_equal(restored, value, name)
            assert (type(restored), np.shape(restored)) == (type(value), np.shape(value)), name
        assert not copy.coef.flags.writeable


def test_a_file_that_was_only_laid_out_anew_still_opens(path):
    holed().save(path)
    path.write_text(json.dumps(json.loads(path.read_text()), indent=2), "utf-8-sig", newline="\r\n")
    assert fastgd.load(path).levels == holed().levels


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text[:-9], "damaged .*not whole JSON"),
        (lambda text: text.replace("7", "8"), "damaged .*checksum"),
        (lambda text: text.replace('"model"', '"other"'), "damaged"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "later fastgd"),
        (lambda text: '{"a": ' * 100_000, "damaged"),
        (lambda text: "x,y\n1,2\n", "not a model"),
        (lambda text: "", "not a model"),
    ],
)
def test_a_damaged_or_newer_file_is_a_clear_error(path, spoil, cause):
    holed().save(path)
    path.write_text(spoil(path.read_text()))
    with pytest.raises(ValueError, match=rf"model\.json .*{cause}"):
        fastgd.load(path)


def test_parts_that_do_not_agree_are_refused(path):
    model_file.write(holed().__getstate__() | {"coef": np.ones(2)}, path)
    with pytest.raises(ValueError, match="do not agree"):
        fastgd.load(path)


def test_a_failed_save_keeps_the_older_file(path, monkeypatch):
    def fill_the_disk(draft, *_):
        draft.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    path.write_text("older")
    monkeypatch.setattr(Path, "write_text", fill_the_disk)
    with pytest.raises(OSError, match=r"No space.*model\.json"):
        holed().save(path)
    assert (path.read_text(), os.listdir(path.parent)) == ("older", ["model.json"])


@pytest.mark.parametrize(
    ("part", "value"),
    [("objective", {}), ("intercept", None), ("coding", {"columns": 1}), ("reading", {"na": 3})],
)
def test_a_malformed_model_with_a_good_checksum_is_an_error(tmp_path, part, value):
    path = tmp_path / "model.json"
    fastgd.fit([1, 2], [3, 5]).save(path)
    stored = json.loads(path.read_text())
    stored["model"][part] = value
    stored["sha256"] = hashlib.sha256(json.dumps(stored["model"]).encode()).hexdigest()
    path.write_text(json.dumps(stored))
    with pytest.raises(ValueError, match="damaged"):
        fastgd.load(path)
