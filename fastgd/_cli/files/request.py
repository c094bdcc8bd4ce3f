"""What the user asked for."""

from collections.abc import Sequence
from typing import NamedTuple


class Request(NamedTuple):
    """The command's options about the file. None means that the option was not given."""

    target: str | None = None
    features: str | None = None
    exclude: str | None = None
    categorical: str | None = None
    weights: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    na: Sequence[str] = ()
    encoding: str | None = None
    sheet: str | None = None
    header: bool | None = None
    skip: int = 0
    skip_footer: int | None = None
    drop_missing: bool = False

    def named(self) -> list[str]:
        """The columns that the options mention, by name or by number."""
        options = self.target, self.features, self.exclude, self.categorical, self.weights
        return [part.strip() for option in options if option for part in option.split(",")]


class Empty(ValueError):
    """A file has no rows, which is an error unless others have, and it is one of their kind."""

    def __init__(self, message: str, header: str = "") -> None:
        super().__init__(message)
        self.header = header
