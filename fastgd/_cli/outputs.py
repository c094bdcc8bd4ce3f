"""The files that the command is asked to write."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path


def check_outputs(outputs: Mapping[str, str | None], inputs: Sequence[str]) -> None:
    """Refuse, before any work, to write over an input or another output, or where we cannot.

    ``outputs`` has the path that each option gave, if any.
    """
    taken: dict[str, str] = {}
    for option, path in ((option, Path(path)) for option, path in outputs.items() if path):
        if path.exists() and any(os.path.samestat(path.stat(), _stat(file)) for file in inputs):
            raise ValueError(f"{option} {path} would overwrite the data. Choose another name.")
        if (other := taken.setdefault(os.path.realpath(path), option)) != option:
            raise ValueError(f"{other} and {option} are the same file. Choose another name.")
        if path.is_dir():
            raise ValueError(f"{option} {path} is a folder. Name a file.")
        if not path.parent.is_dir():
            raise ValueError(f"{option} {path}: there is no folder {path.parent}. Create it first.")


def _stat(file: str) -> os.stat_result:
    return os.fstat(sys.stdin.fileno()) if file == "-" else os.stat(file)
