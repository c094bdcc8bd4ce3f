"""Which of the first file's columns play which part in a fit, or in a saved model."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from fastgd._cli.files.kinds import (
    CATEGORIES,
    IDENTIFIERS,
    MOSTLY_EMPTY,
    NUMBERS,
    ROW_LABELS,
    Column,
)
from fastgd._cli.files.request import Request

_MOST_LISTED = 30  # names in a message


class Choice(NamedTuple):
    """Columns by their places in the file."""

    columns: list[int]  # the features and, for a fit, any weights and then the target
    categories: Collection[int]
    features: int  # how many
    guessed: Collection[int] = ()  # those categories that the user has not called so
    assumed: str = ""  # for the report


def for_fit(request: Request, columns: Sequence[Column]) -> Choice:
    names = [column.name for column in columns]
    lookup = _Lookup(names)
    excluded = lookup.find_all(request.exclude, "--exclude")
    forced = lookup.find_all(request.categorical, "--categorical")
    weights = [lookup.find(request.weights, "--weights")] if request.weights else []
    kinds = [CATEGORIES if j in forced else column.kind for j, column in enumerate(columns)]
    taken = {*excluded, *weights}
    usual = [j for j, kind in enumerate(kinds) if kind in (NUMBERS, CATEGORIES) and j not in taken]

    numeric = [j for j in usual if kinds[j] == NUMBERS]
    target, assumed = numeric[-1] if numeric else None, ""
    if request.target is not None:
        target = lookup.find(request.target, "--target")
    elif target is not None and any(j not in taken for j in range(target + 1, len(names))):
        assumed = f"the target is {names[target]}, the last column of numbers"
    features = lookup.find_all(request.features, "--features") or [j for j in usual if j != target]
    features = [j for j in features if j not in excluded]
    if target is None or not features:
        found = _listed([f"{name!r} ({kind})" for name, kind in zip(names, kinds, strict=True)])
        raise ValueError(
            f"a fit needs two columns, with numbers in the target, but the file has {found}. "
            "Choose them with --features and --target or, if it has more, pass --delimiter."
        )

    chosen = [*features, *weights, target]
    if len(set(chosen)) < len(chosen):
        twice = names[Counter(chosen).most_common(1)[0][0]]
        raise ValueError(
            f"column {twice!r} is used twice. The target is {names[target]!r}: "
            "change --target or --features."
        )
    labelled = (CATEGORIES, IDENTIFIERS, MOSTLY_EMPTY)
    categories = {j for j in features if kinds[j] in labelled}
    for j in chosen:
        # A categorical type may hold a target, as text may. Any cell that is no number is reported.
        if kinds[j] not in (NUMBERS, ROW_LABELS, *labelled):
            remedy = "Choose other columns with --features and --target"
            if j in features:
                remedy = "Leave it out or, to fit each value as a level, pass --categorical too"
            raise ValueError(f"column {names[j]!r} holds {kinds[j]}, not numbers. {remedy}.")
    return Choice(chosen, categories, len(features), categories - {*forced}, assumed)


def for_model(
    features: Sequence[str] | int, categories: Collection[str], columns: Sequence[Column]
) -> Choice:
    """A model's columns go by name. If it has only their number, they are all the file's."""
    names = [column.name for column in columns]
    if isinstance(features, int):
        chosen = [j for j, column in enumerate(columns) if column.kind != ROW_LABELS]
        if len(chosen) != features:
            raise ValueError(
                f"the model's features have no names, so the file must have as many columns: "
                f"{features}, not {len(chosen)}. Remove the others, or fit the model to a table."
            )
        return Choice(chosen, (), features)
    lookup = _Lookup(names)
    if lacking := [repr(name) for name in features if len(lookup.named(name)) != 1]:
        raise ValueError(
            f"the model needs one column for each of {_listed(lacking)}, but the file has "
            f"{_listed(names)}. Rename them in its header."
        )
    chosen = [lookup.named(name)[0] for name in features]
    labelled = {j for j, name in zip(chosen, features, strict=True) if name in categories}
    return Choice(chosen, labelled, len(chosen))


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_MOST_LISTED]) + (", ..." if len(names) > _MOST_LISTED else "")


class _Lookup:
    """Finds a column by its name, by its name in another case, or by its number from 1."""

    def __init__(self, names: list[str]) -> None:
        self._names = names
        self._by_folded: dict[str, list[int]] = {}
        for j, name in enumerate(names):
            self._by_folded.setdefault(_folded(name), []).append(j)

    def named(self, wanted: str) -> list[int]:
        alike = self._by_folded.get(_folded(wanted), [])
        return [j for j in alike if self._names[j] == wanted] or alike

    def find(self, wanted: str, option: str) -> int:
        wanted = wanted.strip()
        found = self.named(wanted)
        if not found and wanted.isdecimal() and 1 <= int(wanted) <= len(self._names):
            return int(wanted) - 1
        if len(found) != 1:
            problem = "matches several columns" if found else "is not a column"
            raise ValueError(
                f"{option} {wanted!r} {problem}. "
                f"Give a number from 1, or one of: {_listed(self._names)}."
            )
        return found[0]

    def find_all(self, wanted: str | None, option: str) -> list[int]:
        """The same for a list with commas, or for one name that has a comma."""
        if wanted is None:
            return []
        return [
            self.find(name, option)
            for name in ([wanted] if self.named(wanted) else wanted.split(","))
        ]


def _folded(name: str) -> str:
    return " ".join(name.casefold().split())
