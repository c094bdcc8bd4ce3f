"""Which files a folder or a pattern stands for."""

import glob
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

_PACKED = (".gz", ".gzip", ".bz2", ".zst")
_TABLES = ("", ".csv", ".tsv", ".txt", ".dat", ".data", ".parquet", ".parq", ".pq")


def expand(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """The files to read, each once, and those in the folders that are no tables."""
    files: dict[str, str] = {}
    others: list[str] = []
    for argument in arguments:
        paths = [argument]
        if not os.path.lexists(argument) and glob.escape(argument) != argument:
            paths = sorted(glob.glob(argument, recursive=True))
        found = []
        for path in paths:
            if path == "-" or not os.path.isdir(path):
                found.append(path)
                continue
            for inside in _visible_files(Path(path)):
                plain = inside.with_suffix("") if inside.suffix.lower() in _PACKED else inside
                (found if plain.suffix.lower() in _TABLES else others).append(str(inside))
        if not found:
            raise ValueError(f"{argument}: there are no tables there. Check the path or pattern.")
        for path in found:
            files.setdefault(os.path.realpath(path), path)
    return list(files.values()), [p for p in others if os.path.realpath(p) not in files]


def _visible_files(folder: Path) -> Iterator[Path]:
    """All below the folder, but for hidden ones and markers such as ``_SUCCESS``."""
    for path in sorted(folder.iterdir()):
        if not path.name.startswith((".", "_")):
            yield from _visible_files(path) if path.is_dir() else [path]
