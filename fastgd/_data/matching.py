"""R factors of pieces whose columns differ in their order, or in the levels of their categories."""

from collections.abc import Sequence

import numpy as np

from fastgd._data.conversion.arrays import counted
from fastgd._data.conversion.categories import (
    refuse_identifiers,
    refuse_numbers,
    refuse_too_many,
    width,
    with_baselines,
)
from fastgd._data.conversion.tables import find_columns
from fastgd._data.dataset import Columns, Names
from fastgd._data.sources.r_factor import RFactor

_NO_WEIGHT = 1e-13  # a baseline's share of the weight that is only the rounding of the others'


def joined(ours: Columns, theirs: Columns) -> Columns:
    """The columns of two pieces together, in our order and with the levels of both."""
    if ours == theirs:
        return ours
    for name, before, now in (("X", _count(ours), _count(theirs)), ("y", ours.k, theirs.k)):
        if now != before:
            raise ValueError(
                f"{name} has {counted(now, 'column')}, but had {before} before. Give every "
                "piece the same columns, and a single row two dimensions, as X[i : i + 1] has."
            )
    _check_names("X", ours.names, theirs.names)
    if ours.k > 1:
        _check_names("y", ours.target_names, theirs.target_names)
    if odd := sorted(ours.categories.keys() ^ theirs.categories.keys()):
        raise TypeError(
            f"X's column {odd[0]!r} holds labels in some pieces and numbers in others. "
            "Give it the same type in every piece."
        )
    columns = ours._replace(
        flat=ours.flat and theirs.flat,
        names=ours.names or theirs.names,
        target_names=ours.target_names or theirs.target_names,
    )
    categories = {
        name: own.joined(theirs.categories[name]) for name, own in ours.categories.items()
    }
    for name, category in categories.items():
        refuse_too_many(name, len(category.levels))
    return coded(columns._replace(categories=categories), intercept=True)


def coded(columns: Columns, *, intercept: bool) -> Columns:
    """The same columns, with the baselines that suit a model with or without an intercept."""
    if not (columns.names and columns.categories):
        return columns
    categories = with_baselines(columns.names, columns.categories, intercept)
    return columns._replace(n=width(columns.names, categories), categories=categories)


def refuse_unsuitable_text(columns: Columns, rows: int) -> None:
    """Raise TypeError for text that is no category, which no single piece could show."""
    for name, (levels, order, _) in columns.categories.items():
        if order is None:
            refuse_numbers(name, levels)
            refuse_identifiers(name, len(levels), rows)


def recoded(factor: RFactor, own: Columns, new: Columns) -> RFactor:
    """The factor for the ``new`` columns, which are found by name if both have names."""
    if own == new:
        return factor
    targets: Sequence[int] = range(own.k)
    if own.target_names and new.target_names and max(own.k, new.k) > 1:
        targets = find_columns(own.target_names, new.target_names, "y")
    if not (own.names and new.names):
        return factor.select(targets, range(own.n))

    find_columns(own.names, new.names)
    places, start = {}, 0  # of each of our columns' features
    for name in own.names:
        count = len(own.categories[name].coded) if name in own.categories else 1
        places[name], start = range(start, start + count), start + count
    # After our features come a column of zeros, and then the 0/1 column of each baseline.
    baselines = {name: own.n + 1 + j for j, name in enumerate(own.categories)}
    features: list[int] = []
    for name in new.names:
        if (name in own.categories) != (name in new.categories):
            raise TypeError(
                f"X's column {name!r} holds labels in only one of the data and the model. "
                "Give it the same type in both."
            )
        if name not in own.categories:
            features += places[name]
            continue
        ours, theirs = own.categories[name], new.categories[name]
        sources = [own.n] * len(theirs.coded)
        levels = [baselines[name], *places[name]] if ours.baseline else places[name]
        for place, source in zip(theirs.places(ours.levels, name), levels, strict=True):
            if place >= 0:
                sources[place] = source
        features += sources
    if own.categories:
        factor = _with_baselines(factor, [places[name] for name in own.categories])
    return factor.select(targets, features)


def _with_baselines(factor: RFactor, groups: list[range]) -> RFactor:
    """The factor with a column of zeros appended, and then 1 minus the sum of each group."""
    k, n = factor.k, factor.n
    rows, mean = (
        np.pad(part, [(0, 0), (0, 1 + len(groups))]) for part in (factor.rows, factor.mean)
    )
    for column, group in enumerate(groups, k + n + 1):
        others = slice(k + group.start, k + group.stop)
        share = 1 - mean[:, others].sum()
        if share > _NO_WEIGHT:
            mean[0, column], rows[:, column] = share, -rows[:, others].sum(axis=1)
    wider = RFactor(factor.m, mean, rows, factor.unexplained).standing_for(factor)
    wider.precision = np.pad(np.broadcast_to(factor.precision, n), (0, 1 + len(groups)))
    return wider


def _count(columns: Columns) -> int:
    return len(columns.names) if columns.names and columns.categories else columns.n


def _check_names(name: str, ours: Names, theirs: Names) -> None:
    if ours and theirs and set(ours) != set(theirs):
        raise ValueError(
            f"{name} has the columns {list(theirs)}, but had {list(ours)} before. "
            "Rename them, or pass an array to match columns by position."
        )
