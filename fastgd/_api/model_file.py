"""A result as a JSON file. ``docs/tables.md`` describes the format."""

import hashlib
import json
import os
from types import NoneType
from typing import Any

import numpy as np

from fastgd._api.coding import restored_categories
from fastgd._data.conversion.categories import feature_names
from fastgd._runtime.replace import replacing

_KIND = "fastgd model"
_VERSION = 1

# The entries of the result's pickled state. In the file, their names have no leading underscore.
_ARRAYS = ("theta", "coef", "intercept", "cost", "cost_history", "path", "path_steps", "alpha")
_PLAIN = (
    *("feature_names", "_target_names", "n_iter", "converged", "method", "dropped_rows"),
    *("_objective", "_coding"),
)


# The form of the rest: a type, a list of one form, a dict of forms, or a tuple of alternatives.
_NAMES, _LEVELS, _NUMBER = ([str], NoneType), [(str, int, float, bool)], (int, float)
_OPTIONS = {"intercept": bool, "l2": _NUMBER, "weighted": bool}
_CATEGORY = {"levels": _LEVELS, "order": (_LEVELS, NoneType), "baseline": bool}
_FORM = {
    "feature_names": _NAMES,
    "target_names": _NAMES,
    "n_iter": int,
    "converged": bool,
    "method": str,
    "dropped_rows": int,
    "objective": (_OPTIONS, NoneType),
    "coding": {"columns": _NAMES, "categories": {str: _CATEGORY}, "drops_missing": bool},
    "reading": {"marks": {str: [str]}, "na": [str]},
}


def write(
    state: dict[str, Any], path: str | os.PathLike[str], reading: dict[str, Any] | None = None
) -> None:
    """``reading`` is the command's note of how its file wrote numbers and gaps."""
    model = {key.lstrip("_"): state[key] for key in _PLAIN}
    model |= {key: _as_lists(state[key]) for key in _ARRAYS}
    model["reading"] = reading or {"marks": {}, "na": []}
    text = json.dumps(model, allow_nan=False)
    head = json.dumps({"format": _KIND, "version": _VERSION, "sha256": _checksum(text)})
    with replacing(path) as draft:
        draft.write_text(f'{head[:-1]},\n"model": {text}}}\n', "ascii")


def read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The state and the ``reading`` that were written."""
    name = os.fspath(path)
    with open(path, "rb") as file:
        try:
            # A large table that was named by mistake is not read to its end.
            is_object = file.peek(1).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")
            stored = json.load(file) if is_object else {}
        except (ValueError, RecursionError) as error:
            raise ValueError(_damaged(name, f"it is not whole JSON: {error}")) from None
    if stored.get("format") != _KIND:
        raise ValueError(f"{name} is not a model that fastgd saved, or it is damaged.")
    if type(version := stored.get("version")) is int and version > _VERSION:
        raise ValueError(
            f"{name} was saved by a later fastgd, in version {version} of the format. Upgrade it."
        )
    try:
        if version != _VERSION or _checksum(json.dumps(stored["model"])) != stored["sha256"]:
            raise ValueError("it does not match its checksum")
        if not _has_form(stored["model"], _FORM):
            raise ValueError("a part is missing, or is of the wrong type")
        return _restored(stored["model"]), stored["model"]["reading"]
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
        raise ValueError(_damaged(name, str(error))) from None


def _has_form(value: Any, form: Any) -> bool:
    if isinstance(form, tuple):
        return any(_has_form(value, alternative) for alternative in form)
    if isinstance(form, list):
        return type(value) is list and all(_has_form(entry, form[0]) for entry in value)
    if not isinstance(form, dict):
        return type(value) is form
    if type(value) is not dict:
        return False
    forms = dict.fromkeys(value, form[str]) if str in form else form  # str stands for any key
    return all(key in value and _has_form(value[key], own) for key, own in forms.items())


def _damaged(name: str, cause: str) -> str:
    return f"{name} is damaged ({cause:.100}). Restore it from a copy, or fit and save it again."


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _as_lists(values: Any) -> Any:
    """JSON has no NaN or infinity, which a run that diverged may hold. So those become text."""
    if values is None:
        return None
    array = np.asarray(values)
    if (odd := ~np.isfinite(array)).any():
        texts, array = array[odd].astype(str), array.astype(object)
        array[odd] = texts
    return array.tolist()


def _restored(model: dict[str, Any]) -> dict[str, Any]:
    state = {key: model[key.lstrip("_")] for key in _PLAIN}
    for key in ("feature_names", "_target_names"):
        state[key] = state[key] and tuple(map(str, state[key]))
    for key in _ARRAYS:
        dtype = int if key == "path_steps" else float
        array = None if model[key] is None else np.array(model[key], dtype)
        state[key] = array.item() if array is not None and array.ndim == 0 else array
    n, *targets = state["coef"].shape
    state["cost_history"] = state["cost_history"].reshape(state["n_iter"], *targets)

    names, coding = state["feature_names"], state["_coding"]
    categories = restored_categories(coding["categories"])
    if not (
        n > 0
        and len(targets) <= 1
        and state["intercept"] is not None
        and all(len(marks) == 3 for marks in model["reading"]["marks"].values())
        and all(category.levels for category in categories.values())
        and state["theta"].shape in ((n, *targets), (n + 1, *targets))
        and np.shape(state["intercept"]) == np.shape(state["cost"]) == tuple(targets)
        and (names is None or len(names) == n)
        and categories.keys() <= set(coding["columns"] or ())
        and (not coding["columns"] or feature_names(coding["columns"], categories) == names)
    ):
        raise ValueError("its parts do not agree in size")
    return state
