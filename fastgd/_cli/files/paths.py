"""Which files a folder or a pattern stands for."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

_PACKED = (".gz", ".gzip", ".bz2", ".zst")
_TABLES = ("", ".csv", ".tsv", ".txt", ".dat", ".data", ".parquet", ".parq", ".pq")

# Formats whose folders keep overwritten and unfinished files, by what marks such a folder.
_VERSIONED = {
    "_delta_log": "Delta Lake",
    ".hoodie": "Hudi",
    "metadata/*.metadata.json": "Iceberg",
    "snapshot/snapshot-*": "Paimon",
    "_spark_metadata": "Spark streaming",
}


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
    if list(files.values()) != list(arguments[:1]):  # one file, named as such, is what it is
        _refuse_versioned(files)
    return list(files.values()), [p for p in others if os.path.realpath(p) not in files]


def partitions(paths: Sequence[str]) -> list[dict[str, str]]:
    """For each file, the columns that folders such as ``year=2026`` give, if they vary at all."""
    pairs = [(part.partition("=") for part in Path(path).parent.parts) for path in paths]
    found = [{unquote(key): _cell(value) for key, is_, value in parts if is_} for parts in pairs]
    constant = {key for key, value in found[0].items() if all(f.get(key) == value for f in found)}
    return [{key: value for key, value in f.items() if key not in constant} for f in found]


def _cell(value: str) -> str:
    """The text of a folder's value, with booleans as numbers."""
    return {"false": "0", "true": "1"}.get(value.lower(), unquote(value))


def _refuse_versioned(paths: Iterable[str]) -> None:
    for folder in sorted({parent for path in paths for parent in Path(path).parents}):
        for marker, name in _VERSIONED.items():
            if glob.glob(marker, root_dir=folder):
                raise ValueError(
                    f"{folder} is a table in {name}'s format, whose files may include "
                    "overwritten rows. Export its current rows to plain Parquet or CSV first."
                )


def _visible_files(folder: Path) -> Iterator[Path]:
    """All below the folder, but for hidden ones and markers such as ``_SUCCESS``."""
    for path in sorted(folder.iterdir()):
        if not path.name.startswith((".", "_")):
            yield from _visible_files(path) if path.is_dir() else [path]
