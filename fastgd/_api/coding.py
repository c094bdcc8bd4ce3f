"""What a model remembers of the table that it was fitted to, so as to read other tables alike."""

from typing import Any, NamedTuple

from fastgd._data.conversion.categories import NO_CATEGORIES, Categories, Category, Level
from fastgd._data.dataset import Data, Names, Wanted


class Coding(NamedTuple):
    """How a table becomes the model's features. The default takes its columns as they are."""

    columns: Names = None  # the table's, if some of them are categories
    categories: Categories = NO_CATEGORIES
    drops_missing: bool = False

    @classmethod
    def of(cls, data: Data) -> Coding:
        columns = data.columns
        return cls(
            columns.names if columns.categories else None, columns.categories, data.drops_missing
        )

    def wanted(self, feature_names: Names, target_names: Names = None) -> Wanted:
        features = self.columns or feature_names
        return Wanted(features, target_names, self.categories, drop_missing=self.drops_missing)

    def levels(self) -> dict[str, tuple[Level, ...]]:
        return {name: category.levels for name, category in self.categories.items()}

    def stored(self) -> dict[str, Any]:
        """Plain values by name, which outlive changes to the classes."""
        return {**self._asdict(), "categories": stored_categories(self.categories)}

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Coding:
        columns = state["columns"] and tuple(state["columns"])
        return cls(columns, restored_categories(state["categories"]), state["drops_missing"])


def stored_categories(categories: Categories) -> dict[str, Any]:
    return {name: category._asdict() for name, category in categories.items()}


def restored_categories(state: dict[str, Any]) -> Categories:
    return {
        name: Category(tuple(own["levels"]), own["order"] and tuple(own["order"]), own["baseline"])
        for name, own in state.items()
    }
