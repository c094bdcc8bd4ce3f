"""The base of results that are immutable, and whose pickles outlive changes to their classes."""

from typing import Any, ClassVar

import numpy as np

from fastgd._api.coding import Coding


class Frozen:
    """For a frozen dataclass. Its arrays are read-only, and it pickles as plain values by name."""

    _FORMAT: ClassVar[int] = 1

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if type(value) is np.ndarray:
                value.setflags(write=False)

    def __getstate__(self) -> dict[str, Any]:
        state = {"format": self._FORMAT, **vars(self)}
        if "_coding" in state:
            state["_coding"] = state["_coding"].stored()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > self._FORMAT:
            raise ValueError(
                f"This {type(self).__name__} was stored by a later fastgd. Upgrade it."
            )
        fields = {name: value for name, value in state.items() if name != "format"}
        if "_coding" in fields:
            fields["_coding"] = Coding.restored(fields["_coding"])
        type(self).__init__(self, **fields)
