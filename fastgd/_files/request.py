"""What the user asked for, and which columns that means."""

from typing import NamedTuple


class Request(NamedTuple):
    """The command's options about the file. None means that the option was not given."""

    target: str | None = None
    features: str | None = None
    delimiter: str | None = None
    decimal: str = "."
    encoding: str = "utf-8"
    header: bool | None = None
    skip: int = 0
    skip_footer: int | None = None
    drop_missing: bool = False

    def counts_columns(self) -> bool:
        """Whether a column may have been given by its number."""
        return any(part.strip().isdecimal() for part in f"{self.features},{self.target}".split(","))

    def choose(self, names: list[str], usual: list[int]) -> list[int]:
        """The features' columns and then the target's. ``usual`` is those to use by default."""
        if len(names) < 2 or (len(usual) < 2 and not (self.target and self.features)):
            raise ValueError(
                f"a fit needs two columns, but the file has {[names[j] for j in usual]}. "
                "If it has more, say what separates them with --delimiter."
            )
        target = usual[-1] if self.target is None else _find(self.target, names, "--target")
        if self.features is None:
            return [*(j for j in usual if j != target), target]
        whole = self.features.strip().casefold() in map(str.casefold, names)  # a name with a comma
        wanted = [self.features] if whole else self.features.split(",")
        columns = [*(_find(name, names, "--features") for name in wanted), target]
        if len(set(columns)) < len(columns):
            twice = next(names[j] for j in columns if columns.count(j) > 1)
            raise ValueError(
                f"column {twice!r} is used twice. The target is {names[target]!r}: "
                "change --target or --features."
            )
        return columns


class Empty(ValueError):
    """A file has no rows, which is an error unless others have, and it is one of their kind."""

    def __init__(self, message: str, header: str = "") -> None:
        super().__init__(message)
        self.header = header


class Selection:
    """The columns to read: chosen in the first file, and found by name in the others."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.chosen: list[str] = []  # the features and then the target
        self.ignored: list[str] = []
        self._first: tuple[list[str], list[int]] = [], []
        self._places: list[int] | None = None

    def choose(
        self, names: list[str], usual: list[int], places: list[int] | None = None
    ) -> list[int]:
        """The columns of a file with these ``names``, or with no header and these ``places``."""
        self._places = self._places or places
        if places and places != self._places:
            raise ValueError(
                f"it has values in columns {[j + 1 for j in places]}, unlike the first file. "
                "Give each file a header."
            )
        if not self.chosen:
            columns = self.request.choose(names, usual)
            self._first, self.chosen = (names, columns), [names[j] for j in columns]
            self.ignored = [names[j] for j in sorted({*range(len(names))} - {*columns})]
        first, columns = self._first
        if names == first:
            return columns
        extra = not self.request.features and {names[j] for j in usual} - {*first}
        if extra or any(names.count(name) != 1 or first.count(name) != 1 for name in self.chosen):
            raise ValueError(
                f"its columns are {', '.join(names)}, but the first file's are {', '.join(first)}. "
                "Give each file the same header, or choose columns that all have with --features."
            )
        return [names.index(name) for name in self.chosen]


def _find(wanted: str, names: list[str], option: str) -> int:
    wanted = wanted.strip()
    found = [j for j, name in enumerate(names) if name == wanted]
    found = found or [j for j, name in enumerate(names) if name.casefold() == wanted.casefold()]
    if not found and wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1
    if len(found) != 1:
        problem = "matches several columns" if found else "is not a column"
        raise ValueError(
            f"{option} {wanted!r} {problem}. Give a number from 1, or one of: {', '.join(names)}."
        )
    return found[0]
