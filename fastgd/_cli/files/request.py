"""What the user asked for, and which columns that means."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple


class Request(NamedTuple):
    """The command's options about the file. None means that the option was not given."""

    target: str | None = None
    features: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str = "utf-8"
    header: bool | None = None
    skip: int = 0
    skip_footer: int | None = None
    drop_missing: bool = False

    @property
    def decimal_mark(self) -> str:
        return self.decimal or ("," if self.thousands == "." else ".")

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
        lookup = _Lookup(names)
        target = usual[-1] if self.target is None else lookup.find(self.target, "--target")
        if self.features is None:
            return [*(j for j in usual if j != target), target]
        whole = self.features.strip().casefold() in map(str.casefold, names)  # a name with a comma
        wanted = [self.features] if whole else self.features.split(",")
        columns = [*(lookup.find(name, "--features") for name in wanted), target]
        if len(set(columns)) < len(columns):
            twice = names[Counter(columns).most_common(1)[0][0]]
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
        self.notes: list[str] = []  # what was left out, for the report
        self.kept_labels: dict[str, None] = {}  # such as "total", on rows that are data
        self.precision: dict[str, float] = {}  # of columns that are stored in narrow floats
        self.path = ""  # of the present file, if there are several
        self.partition: dict[str, str] = {}  # the columns that the present file's folders give
        self.constants: dict[int, str] = {}  # those that are chosen, by their place in ``chosen``
        self._first: tuple[list[str], list[int]] = [], []
        self._places: list[int] | None = None

    def note(self, text: str) -> None:
        """Say in the report that something in the present file was left out."""
        self.notes.append(f"{self.path}: {text}" if self.path else text)

    def choose(
        self,
        names: list[str],
        usual: list[int],
        places: list[int] | None = None,
        order: Sequence[str] = (),
        categorical: Collection[str] = (),
    ) -> list[int]:
        """The columns to read from a file with these ``names``.

        ``usual`` is those to use by default. A file with no header gives its columns' ``places``.
        The partition's columns of numbers come first, unless the file gives the table's ``order``.
        Those that it says are ``categorical`` count as text.
        """
        self._check_places(places)
        everything = names + [name for name in self.partition if name not in names]
        given = [j for j in range(len(names), len(everything)) if everything[j] not in categorical]
        usual = [*(j for j in given if _is_number(self.partition[everything[j]])), *usual]
        rank = {name: place for place, name in enumerate(order)}
        usual.sort(key=lambda j: rank.get(everything[j], -1))
        columns = self._match(everything, usual)
        self.constants = {
            place: self.partition[everything[j]]
            for place, j in enumerate(columns)
            if j >= len(names)
        }
        for name in (everything[j] for j in columns[:-1] if j >= len(names)):
            if name in categorical:
                raise ValueError(f"column {name!r} holds categories, not numbers. Leave it out.")
        if len(self.constants) == len(columns):
            raise ValueError("only the folders' names are chosen. Choose a column of the file too.")
        return [j for j in columns if j < len(names)]

    def _check_places(self, places: list[int] | None) -> None:
        self._places = self._places or places
        if places and places != self._places:
            raise ValueError(
                f"it has values in columns {[j + 1 for j in places]}, unlike the first file. "
                "Give each file a header."
            )

    def _match(self, names: list[str], usual: list[int]) -> list[int]:
        if not self.chosen:
            columns = self.request.choose(names, usual)
            self._first, self.chosen = (names, columns), [names[j] for j in columns]
            self.ignored = [names[j] for j in sorted({*range(len(names))} - {*columns})]
        first, columns = self._first
        if names == first:
            return columns
        extra = not self.request.features and {names[j] for j in usual} - {*first}
        here, there = Counter(names), Counter(first)
        if extra or any(here[name] != 1 or there[name] != 1 for name in self.chosen):
            raise ValueError(
                f"its columns are {', '.join(names)}, but the first file's are {', '.join(first)}. "
                "Give each file the same header, or choose columns that all have with --features."
            )
        where = {name: j for j, name in enumerate(names)}
        return [where[name] for name in self.chosen]


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


class _Lookup:
    """Finds a column by its name, by its name in another case, or by its number from 1."""

    def __init__(self, names: list[str]) -> None:
        self._names = names
        self._by_folded: dict[str, list[int]] = {}
        for j, name in enumerate(names):
            self._by_folded.setdefault(name.casefold(), []).append(j)

    def find(self, wanted: str, option: str) -> int:
        names, wanted = self._names, wanted.strip()
        alike = self._by_folded.get(wanted.casefold(), [])
        found = [j for j in alike if names[j] == wanted] or alike
        if not found and wanted.isdecimal() and 1 <= int(wanted) <= len(names):
            return int(wanted) - 1
        if len(found) != 1:
            problem = "matches several columns" if found else "is not a column"
            raise ValueError(
                f"{option} {wanted!r} {problem}. "
                f"Give a number from 1, or one of: {', '.join(names)}."
            )
        return found[0]
