"""A Dask graph that grows by a layer at a time.

``dask.delayed`` merges the whole graph again for each task that it adds, which takes quadratic
time if the data's own graph has a layer for each block.
"""

import itertools
import re
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import dask
import dask.threaded
from dask.highlevelgraph import HighLevelGraph

from fastgd._data.dask.columns import is_frame

Key = Any
Task = tuple[Any, ...]  # a function, and the keys of its arguments

_SHUFFLE = re.compile(r"((disk|task|simple)shuffle|shuffle-transfer|hash-join-transfer)-")


class Graph:
    """Tasks, and the keys of those that are wanted. It is a Dask collection."""

    __dask_scheduler__ = staticmethod(dask.threaded.get)
    __dask_optimize__ = None

    def __init__(self, tasks: Any, keys: Sequence[Key]) -> None:
        self._tasks, self.keys = tasks, list(keys)

    @classmethod
    def of(cls, collection: Any) -> Graph:
        """The blocks of a Dask array or frame."""
        if is_frame(collection):
            # Optimised one by one, X and y would each repeat the work that they share.
            blocks = collection.to_delayed(optimize_graph=False)
            return cls(blocks[0].dask, [block.key for block in blocks])
        return cls(collection.__dask_graph__(), list(dask.core.flatten(collection.__dask_keys__())))

    @classmethod
    def join(cls, graphs: Sequence[Graph]) -> Graph:
        _refuse_separate_shuffles(graphs)
        keys = [key for graph in graphs for key in graph.keys]
        return cls(HighLevelGraph.merge(*(graph._tasks for graph in graphs)), keys)

    def then(self, job: str, tasks: Iterable[Task]) -> Graph:
        """The graph whose results are those of these further tasks."""
        name = f"fastgd-{job}-{uuid.uuid4().hex}"
        layer = {(name, number): task for number, task in enumerate(tasks)}
        below = HighLevelGraph.merge(self._tasks)
        dependencies = {**below.dependencies, name: set(below.layers)}
        return Graph(HighLevelGraph({**below.layers, name: layer}, dependencies), list(layer))

    def compute(self) -> list[Any]:
        return dask.compute(self, optimize_graph=False)[0]

    def persist(self) -> Graph:
        return dask.persist(self, optimize_graph=False)[0]

    def __dask_graph__(self) -> Mapping[Key, Any]:
        return self._tasks

    def __dask_keys__(self) -> list[Key]:
        return self.keys

    def __dask_tokenize__(self) -> Any:
        return self.keys

    def __dask_postcompute__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return list, ()

    def __dask_postpersist__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return Graph, (self.keys,)

    def shuffles(self) -> set[str]:
        """The names of the shuffles of frames among the tasks."""
        layers = HighLevelGraph.merge(self._tasks).layers.values()
        keys = (key for layer in layers if layer.is_materialized() for key in layer)
        names = {key[0] for key in keys if isinstance(key, tuple)}
        return {name for name in names if _SHUFFLE.match(name)}


def _refuse_separate_shuffles(graphs: Sequence[Graph]) -> None:
    """A shuffle leaves rows in no fixed order, so two runs of it cannot be paired by position."""
    for first, second in itertools.combinations([graph.shuffles() for graph in graphs], 2):
        if first - second and second - first:
            raise ValueError(
                "X, y and the weights come from separate shuffles, such as merges, so their rows "
                "may not be in the same order. Pass the frames of one table, as in "
                "fit(table[['a', 'b']], table['y']), without .values or .to_dask_array()."
            )
