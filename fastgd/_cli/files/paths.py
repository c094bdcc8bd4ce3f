"""Which files a folder or a pattern stands for."""

import glob
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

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
            for inside in _visible_files(path):
                plain = inside.with_suffix("") if inside.suffix.lower() in _PACKED else inside
                (found if plain.suffix.lower() in _TABLES else others).append(str(inside))
        if not found:
            raise ValueError(f"{argument}: there are no tables there. Check the path or pattern.")
        for path in found:
            files.setdefault(os.path.realpath(path), path)
    if list(files.values()) != list(arguments[:1]):  # one file, named as such, is what it is
        _refuse_versioned(files)
    return list(files.values()), [p for p in others if os.path.realpath(p) not in files]


def partitions(paths: Sequence[str]) -> list[dict[str, str | None]]:
    """For each file, the text of the columns that folders such as ``year=2026`` give."""
    folders = [f"/{Path(path).parent.as_posix()}/" for path in paths]
    names = {
        part.partition("=")[0] for folder in folders for part in folder.split("/") if "=" in part
    }
    if not names:
        return [{} for _ in paths]
    import pyarrow as pa  # noqa: PLC0415
    from pyarrow import dataset  # noqa: PLC0415 (it loads pandas, which takes time and memory)

    # As text, since a column's kind and notation are settled as for any other.
    hive = dataset.HivePartitioning(pa.schema((name, pa.string()) for name in sorted(names)))
    return [dataset.get_partition_keys(hive.parse(folder)) for folder in folders]


def _refuse_versioned(paths: Iterable[str]) -> None:
    for folder in sorted({parent for path in paths for parent in Path(path).parents}):
        for marker, name in _VERSIONED.items():
            if glob.glob(marker, root_dir=folder):
                raise ValueError(
                    f"{folder} is a table in {name}'s format, whose files may include "
                    "overwritten rows. Export its current rows to plain Parquet or CSV first."
                )


def _visible_files(folder: str) -> list[Path]:
    """All below the folder, but for hidden ones and markers such as ``_SUCCESS``."""
    from pyarrow import fs  # noqa: PLC0415 (needless for a plain file)

    entries = fs.LocalFileSystem().get_file_info(fs.FileSelector(folder, recursive=True))
    found = (Path(os.path.relpath(entry.path, folder)) for entry in entries if entry.is_file)
    visible = (path for path in found if not any(part[0] in "._" for part in path.parts))
    return sorted(Path(folder, path) for path in visible)
