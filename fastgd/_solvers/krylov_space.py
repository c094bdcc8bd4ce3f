"""A Krylov space of the Hessian for each target, with its basis kept."""

import numpy as np

from fastgd._data.linalg import norm
from fastgd._data.sources.dense import Dense
from fastgd._data.sources.in_memory import Pass
from fastgd._runtime.buffers import whole_registers
from fastgd._solvers.lanczos import Lanczos, ShiftedHessian
from fastgd._types import Floats

_FIRST_ROOM = 16  # vectors; the room then doubles as it is needed
_MUCH_LOST = 0.5  # Gram–Schmidt is repeated if a vector shrinks by more than this


class KrylovSpace:
    """``size`` orthonormal vectors, and the one that is to follow them.

    Each new vector is orthogonalised by a fused pass over the basis, like those over the data. So
    that runs on the same threads, and gives the same bits on any number of them.
    """

    def __init__(
        self, hessian: ShiftedHessian, start: Floats, capacity: int, threads: int | None
    ) -> None:
        self._shift = hessian.shift
        self._lanczos = Lanczos(hessian, start)
        self._threads = threads
        self._most_room = whole_registers(capacity + 1)
        self._basis = np.zeros((len(start), min(_FIRST_ROOM, self._most_room), start.shape[1]))
        self._basis[:, 0] = self._lanczos.vector
        self.size = 0

    @property
    def following(self) -> Floats:
        return self._lanczos.vector

    def grow(self) -> tuple[Floats, Floats]:
        """Take in the following vector, by a pass. Return T's new diagonal and subdiagonal."""
        found = self._lanczos.advance(reorthogonalise=self._orthogonalise)
        self.size += 1
        k, room, width = self._basis.shape
        if self.size == room:
            larger = np.zeros((k, min(2 * room, self._most_room), width))
            larger[:, :room] = self._basis
            self._basis = larger
        self._basis[:, self.size] = self.following
        diagonal = np.where(found.curvature > 0, found.diagonal - self._shift, 0.0)
        return diagonal, found.subdiagonal

    def coordinates(self, vectors: Floats) -> Floats:
        """Those of a vector for each target, on the basis and on the following vector."""
        return np.einsum("tij,tj->ti", self._basis[:, : self.size + 1], vectors)

    def combine(self, coordinates: Floats) -> Floats:
        """The vectors for a stack of coordinates, which has targets on its second axis."""
        vectors = np.empty((*coordinates.shape[:2], self._basis.shape[2]))
        for t, basis in enumerate(self._basis[:, : coordinates.shape[2]]):
            # This adds the terms in order. So the bits depend neither on the length of the stack
            # nor on trailing zeros, both of which depend on when the loop happened to return.
            vectors[:, t] = np.einsum("si,ij->sj", np.ascontiguousarray(coordinates[:, t]), basis)
        return vectors

    def _orthogonalise(self, vectors: Floats) -> None:
        """Remove each vector's part in the space. If nothing else remains, it becomes zero."""
        theta = np.zeros((1, 1 + vectors.shape[1]))
        for t in range(len(vectors)):
            vector = vectors[t : t + 1]
            rows = self._basis[t, : whole_registers(self.size + 1)]
            basis = Dense(rows, np.empty((0, len(rows))), None, self._threads)
            for _ in range(2):
                before = norm(vector)[0]
                theta[:, 1:] = vector
                vector -= basis.fused(Pass(theta, None, None))[:, 2:]
                if norm(vector)[0] >= _MUCH_LOST * before:
                    break
            else:
                vector[:] = 0
