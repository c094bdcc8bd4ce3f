"""LLVM code for the block operations that ``_kernels/simd.py`` defines in NumPy.

Numba has no vector types, and its automatic vectorisation can neither keep a tile of sums in
registers nor promise the order of a sum. So this module adds a type for a block of vectors, and an
intrinsic for each operation, under the same name as its NumPy definition.
"""

import operator
from collections.abc import Callable, Iterable
from itertools import combinations_with_replacement
from typing import Any

from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from fastgd._runtime.addresses import DTYPES
from fastgd._runtime.target import CACHE_LINE, COMPILED, LANES, REGISTER_BYTES

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_ZERO = _VECTOR(None)
_FUSE = ("contract",)  # a product and a sum may share one rounding; nothing is reordered
_INDEX = types.intp

Vectors = list[ir.Value]
Lowering = tuple[Any, Callable[..., Any]]

_operation: Callable[[Callable[..., Lowering]], Callable[..., Any]] = intrinsic(prefer_literal=True)


class Block(types.Type):
    """The Numba type of a block."""

    def __init__(self, rows: int) -> None:
        self.rows = rows
        super().__init__(f"Block({rows})")


@register_model(Block)
class _BlockModel(models.PrimitiveModel):
    def __init__(self, manager: Any, block: Block) -> None:
        super().__init__(manager, block, ir.ArrayType(_VECTOR, block.rows))


class _Memory:
    """A 1-D or 2-D array, as the generated code sees it. A 1-D array is one row."""

    def __init__(
        self, context: Any, builder: ir.IRBuilder, dtype: Any, data: ir.Value, strides: Vectors
    ) -> None:
        self.builder = builder
        self.dtype = dtype
        self.element = context.get_data_type(dtype)
        self.itemsize = dtype.bitwidth // 8
        self.data = builder.bitcast(data, cgutils.voidptr_t)
        self.row_stride, self.column_stride = strides

    @classmethod
    def of(cls, context: Any, builder: ir.IRBuilder, kind: types.Array, value: ir.Value) -> _Memory:
        array = context.make_array(kind)(context, builder, value)
        strides = cgutils.unpack_tuple(builder, array.strides)
        row_stride = strides[0] if kind.ndim == 2 else _I64(0)
        column_stride = _I64(kind.dtype.bitwidth // 8) if kind.layout == "C" else strides[-1]
        return cls(context, builder, kind.dtype, array.data, [row_stride, column_stride])

    def spaced(self, address: ir.Value, stride: ir.Value, count: int) -> Vectors:
        """``count`` addresses that are ``stride`` bytes apart."""
        return [
            self.builder.gep(address, [self.builder.mul(stride, _I64(k))]) for k in range(count)
        ]

    def rows(self, i: ir.Value, j: ir.Value, count: int) -> Vectors:
        """The addresses of ``array[i : i + count, j]``."""
        offset = self.builder.add(
            self.builder.mul(i, self.row_stride), self.builder.mul(j, self.column_stride)
        )
        return self.spaced(self.builder.gep(self.data, [offset]), self.row_stride, count)

    def read(self, address: ir.Value, kind: ir.Type) -> ir.Value:
        return self.builder.load(self.builder.bitcast(address, kind.as_pointer()), align=1)

    def load(self, address: ir.Value) -> ir.Value:
        return self.widen(self.read(address, ir.VectorType(self.element, LANES)))

    def gather(self, address: ir.Value) -> ir.Value:
        vector = ir.VectorType(self.element, LANES)(None)
        for lane, place in enumerate(self.spaced(address, self.column_stride, LANES)):
            vector = self.builder.insert_element(vector, self.read(place, self.element), _I32(lane))
        return self.widen(vector)

    def load_or_gather(self, starts: Vectors) -> Vectors:
        """A register from each start, for a stride that is known only at run time."""
        builder = self.builder
        slots = [cgutils.alloca_once(builder, _VECTOR) for _ in starts]
        adjacent = builder.icmp_signed("==", self.column_stride, _I64(self.itemsize))
        with builder.if_else(adjacent) as branches:
            for branch, fetch in zip(branches, (self.load, self.gather), strict=True):
                with branch:
                    for start, slot in zip(starts, slots, strict=True):
                        builder.store(fetch(start), slot)
        return [builder.load(slot) for slot in slots]

    def deinterleave(self, address: ir.Value, count: int) -> Vectors:
        """Load ``count`` rows whose entries alternate in memory."""
        mixed = self.read(address, ir.VectorType(self.element, count * LANES))
        rows = (range(row, count * LANES, count) for row in range(count))
        return [self.widen(_shuffle(self.builder, mixed, mixed, lanes)) for lanes in rows]

    def widen(self, vector: ir.Value) -> ir.Value:
        dtype = self.dtype
        if isinstance(dtype, types.Float):
            return vector if dtype == types.float64 else self.builder.fpext(vector, _VECTOR)
        convert = self.builder.sitofp if dtype in types.signed_domain else self.builder.uitofp
        return convert(vector, _VECTOR)


def _lower(result: types.Type, kinds: tuple[types.Type, ...], emit: Callable[..., Any]) -> Lowering:
    """The signature and code generator for an intrinsic whose instructions ``emit`` writes.

    ``emit`` receives each block or float as a list of vectors, and each array as a `_Memory`.
    """

    def codegen(
        context: Any, builder: ir.IRBuilder, _: Any, values: Iterable[ir.Value]
    ) -> ir.Value:
        def unpack(kind: types.Type, value: ir.Value) -> Any:
            if isinstance(kind, Block):
                return cgutils.unpack_tuple(builder, value, kind.rows)
            if isinstance(kind, types.Array):
                return _Memory.of(context, builder, kind, value)
            return [_broadcast(builder, value)] if kind == types.float64 else value

        made = emit(builder, *map(unpack, kinds, values, strict=True))
        if isinstance(result, Block):
            return cgutils.pack_array(builder, made)
        return context.get_dummy_value() if result == types.none else made

    return result(*kinds), codegen


def _absent(*kinds: types.Type) -> Lowering:
    """An intrinsic that does nothing and gives None, for an operand that is None."""
    return _lower(types.none, kinds, lambda *_: None)


def _count(rows: types.Type) -> int:
    return len(rows) if isinstance(rows, types.BaseTuple) else int(rows.literal_value)


def _shuffle(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, lanes: Iterable[int]) -> ir.Value:
    picks = list(lanes)
    return builder.shuffle_vector(a, b, ir.VectorType(_I32, len(picks))(picks))


def _broadcast(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    one = builder.insert_element(ir.VectorType(value.type, 1)(None), value, _I32(0))
    return _shuffle(builder, one, one, [0] * LANES)


def _prefetch_line(builder: ir.IRBuilder, address: ir.Value) -> None:
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
    hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(hint, [address, _I32(0), _I32(2), _I32(1)])  # data, to read, into L2


def _butterfly(
    builder: ir.IRBuilder, a: ir.Value, b: ir.Value, span: int
) -> tuple[ir.Value, ir.Value]:
    """Swap the odd runs of ``span`` lanes in ``a`` for the even runs in ``b``."""
    low = [LANES + lane - span if lane & span else lane for lane in range(LANES)]
    return _shuffle(builder, a, b, low), _shuffle(builder, a, b, [lane + span for lane in low])


# The stages of a butterfly network, by which blocks are transposed and rows are summed.
_SPANS = [1 << bit for bit in range(LANES.bit_length() - 1)]


@_operation
def zeros(_: Any, rows: types.Type) -> Lowering:
    return _lower(Block(_count(rows)), (rows,), lambda *_: [_ZERO] * _count(rows))


@_operation
def load(_: Any, array: types.Type, i: Any, j: Any, rows: types.Type) -> Lowering:
    kinds = (array, _INDEX, _INDEX, rows)
    if array == types.none:
        return _absent(*kinds)

    def emit(builder: ir.IRBuilder, memory: _Memory, i: ir.Value, j: ir.Value, _: Any) -> Vectors:
        starts = memory.rows(i, j, _count(rows))
        if array.layout == "C":
            return [memory.load(start) for start in starts]
        if array.layout == "F" and isinstance(rows, types.BaseTuple):
            return memory.deinterleave(starts[0], len(starts))
        if array.layout == "F":
            return [memory.gather(start) for start in starts]
        return memory.load_or_gather(starts)

    return _lower(Block(_count(rows)), kinds, emit)


@_operation
def load_at(_: Any, address: Any, stride: Any, dtype: Any, ahead: Any) -> Lowering:
    def codegen(context: Any, builder: ir.IRBuilder, _: Any, values: Any) -> ir.Value:
        address, stride, code, ahead = values
        start = builder.inttoptr(address, cgutils.voidptr_t)
        _prefetch_line(builder, builder.gep(start, [ahead]))
        slot, end = cgutils.alloca_once_value(builder, _ZERO), builder.append_basic_block()
        switch = builder.switch(code, end)
        for number, dtype in enumerate(DTYPES):
            switch.add_case(number, case := builder.append_basic_block())
            builder.position_at_end(case)
            memory = _Memory(context, builder, from_dtype(dtype), start, [_I64(0), stride])
            builder.store(memory.load_or_gather([start])[0], slot)
            builder.branch(end)
        builder.position_at_end(end)
        return cgutils.pack_array(builder, [builder.load(slot)])

    return Block(1)(_INDEX, _INDEX, _INDEX, _INDEX), codegen


@_operation
def load_column(_: Any, array: types.Type, i: Any, j: Any, rows: types.Type) -> Lowering:
    kinds = (array, _INDEX, _INDEX, rows)
    if array == types.none:
        return _absent(*kinds)

    def emit(builder: ir.IRBuilder, memory: _Memory, i: ir.Value, j: ir.Value, _: Any) -> Vectors:
        places = memory.spaced(memory.rows(i, j, 1)[0], memory.column_stride, _count(rows))
        return [_broadcast(builder, memory.read(place, ir.DoubleType())) for place in places]

    return _lower(Block(_count(rows)), kinds, emit)


@_operation
def store(_: Any, array: types.Type, i: Any, j: Any, block: Block) -> Lowering:
    kinds = (array, _INDEX, _INDEX, block)
    if array == types.none:
        return _absent(*kinds)

    def emit(
        builder: ir.IRBuilder, memory: _Memory, i: ir.Value, j: ir.Value, rows: Vectors
    ) -> None:
        kind = ir.VectorType(memory.element, LANES)
        for start, row in zip(memory.rows(i, j, block.rows), rows, strict=True):
            stored = row if kind == _VECTOR else builder.fptrunc(row, kind)
            builder.store(stored, builder.bitcast(start, kind.as_pointer()), align=1)

    return _lower(types.none, kinds, emit)


@_operation
def prefetch(_: Any, array: types.Type, i: Any, j: Any, rows: Any, width: Any) -> Lowering:
    kinds = (array, _INDEX, _INDEX, rows, width)
    if array == types.none:
        return _absent(*kinds)

    def emit(builder: ir.IRBuilder, memory: _Memory, i: ir.Value, j: ir.Value, *_: Any) -> None:
        starts, size = memory.rows(i, j, _count(rows)), _count(width) * memory.itemsize
        if array.layout == "F" and isinstance(rows, types.BaseTuple):  # the rows share cache lines
            starts, size = starts[:1], size * len(rows)
        for start in starts:
            for line in memory.spaced(start, _I64(CACHE_LINE), -(-size // CACHE_LINE)):
                _prefetch_line(builder, line)

    return _lower(types.none, kinds, emit)


@_operation
def keep(_: Any, block: Block, start: Any, stop: Any) -> Lowering:
    def emit(builder: ir.IRBuilder, rows: Vectors, start: ir.Value, stop: ir.Value) -> Vectors:
        lanes = ir.VectorType(_I64, LANES)(list(range(LANES)))
        inside = builder.and_(
            builder.icmp_signed(">=", lanes, _broadcast(builder, start)),
            builder.icmp_signed("<", lanes, _broadcast(builder, stop)),
        )
        return [builder.select(inside, row, _ZERO) for row in rows]

    return _lower(block, (block, _INDEX, _INDEX), emit)


@_operation
def sqrt(_: Any, block: types.Type) -> Lowering:
    if block == types.none:
        return _absent(block)

    def emit(builder: ir.IRBuilder, rows: Vectors) -> Vectors:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        root = cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{LANES}f64")
        return [builder.call(root, [row]) for row in rows]

    return _lower(block, (block,), emit)


def clip(value: Any, limit: float) -> Any:
    """``np.clip(value, -limit, limit)`` for a number or a block, since a loss takes either."""
    return value.clip(-limit, limit)


@_operation
def _clip(_: Any, value: types.Type, limit: Any) -> Lowering:
    def emit(builder: ir.IRBuilder, rows: Vectors, limits: Vectors) -> Any:
        for symbol, bound in (">", limits[0]), ("<", builder.fneg(limits[0])):
            rows = [builder.select(builder.fcmp_ordered(symbol, r, bound), bound, r) for r in rows]
        return rows if isinstance(value, Block) else builder.extract_element(rows[0], _I32(0))

    return _lower(value, (value, types.float64), emit)


if COMPILED:
    clip = _clip


@_operation
def transpose(_: Any, block: Block) -> Lowering:
    def emit(builder: ir.IRBuilder, rows: Vectors) -> Vectors:
        if len(rows) == 1:
            return [_shuffle(builder, rows[0], rows[0], [lane] * LANES) for lane in range(LANES)]
        for span in _SPANS:
            for r in range(LANES):
                if not r & span:
                    rows[r], rows[r + span] = _butterfly(builder, rows[r], rows[r + span], span)
        return rows

    return _lower(Block(LANES), (block,), emit)


@_operation
def stack(_: Any, top: Block, bottom: Block) -> Lowering:
    return _lower(Block(top.rows + bottom.rows), (top, bottom), lambda _, a, b: a + b)


@_operation
def pairs(_: Any, block: Block) -> Lowering:
    def emit(builder: ir.IRBuilder, rows: Vectors) -> Vectors:
        return [builder.fmul(a, b, flags=_FUSE) for a, b in combinations_with_replacement(rows, 2)]

    return _lower(Block(block.rows * (block.rows + 1) // 2), (block,), emit)


@_operation
def add_pairs(_: Any, array: types.Type, i: Any, columns: types.Type, out: types.Type) -> Lowering:
    def emit(builder: ir.IRBuilder, memory: _Memory, i: ir.Value, _: Any, sums: _Memory) -> None:
        width = _count(columns)
        padded = ir.VectorType(memory.element, -(-width // LANES) * LANES)
        row = memory.read(memory.rows(i, _I64(0), 1)[0], padded)
        indices = list(combinations_with_replacement(range(width), 2))
        indices += [(0, 0)] * (-len(indices) % LANES)
        for start in range(0, len(indices), LANES):
            left, right = zip(*indices[start : start + LANES], strict=True)
            factors = _shuffle(builder, row, row, left), _shuffle(builder, row, row, right)
            place = sums.rows(_I64(0), _I64(start), 1)[0]
            total = builder.fadd(sums.load(place), builder.fmul(*factors, flags=_FUSE), flags=_FUSE)
            builder.store(total, builder.bitcast(place, _VECTOR.as_pointer()), align=1)

    return _lower(types.none, (array, _INDEX, columns, out), emit)


@_operation
def column_sums(_: Any, block: Block) -> Lowering:
    def emit(builder: ir.IRBuilder, rows: Vectors) -> Vectors:
        sums = rows[0]
        for row in rows[1:]:
            sums = builder.fadd(sums, row, flags=_FUSE)
        return [sums]

    return _lower(Block(1), (block,), emit)


def _row_sums(builder: ir.IRBuilder, rows: Vectors) -> Vectors:
    rows = rows + [_ZERO] * (-len(rows) % LANES)
    for span in _SPANS:
        couples = zip(rows[::2], rows[1::2], strict=True)
        rows = [builder.fadd(*_butterfly(builder, a, b, span)) for a, b in couples]
    return rows


@_operation
def row_sums(_: Any, block: Block) -> Lowering:
    return _lower(Block(-(-block.rows // LANES)), (block,), _row_sums)


@_operation
def dot_products(_: Any, array: types.Type, i: Any, j: Any, rows: Any, length: Any) -> Lowering:
    def emit(
        builder: ir.IRBuilder, memory: _Memory, i: ir.Value, j: ir.Value, _: Any, length: ir.Value
    ) -> Vectors:
        lanes = REGISTER_BYTES // memory.itemsize  # a register holds twice as many float32 numbers
        kind = ir.VectorType(memory.element, lanes)
        sums = [
            [cgutils.alloca_once_value(builder, kind(None)) for _ in range(LANES)]
            for _ in range(_count(rows))
        ]
        with cgutils.for_range_slice(builder, _I64(0), length, _I64(lanes)) as (column, _):
            # The other rows are loaded one at a time. With three held beside twelve sums, that
            # just fits in AVX2's sixteen registers, and LLVM does not find this order by itself.
            held = [memory.read(start, kind) for start in memory.rows(i, column, _count(rows))]
            for lane, start in enumerate(memory.rows(j, column, LANES)):
                other = memory.read(start, kind)
                for row, slots in zip(held, sums, strict=True):
                    product = builder.fmul(row, other, flags=_FUSE)
                    total = builder.fadd(builder.load(slots[lane]), product, flags=_FUSE)
                    builder.store(total, slots[lane])

        def finish(slot: ir.Value) -> ir.Value:
            vector = builder.load(slot)
            if lanes > LANES:
                low = _shuffle(builder, vector, vector, range(LANES))
                vector = builder.fadd(low, _shuffle(builder, vector, vector, range(LANES, lanes)))
            return memory.widen(vector)

        return _row_sums(builder, [finish(slot) for slots in sums for slot in slots])

    return _lower(Block(_count(rows)), (array, _INDEX, _INDEX, rows, _INDEX), emit)


@_operation
def total(_: Any, block: Block) -> Lowering:
    def emit(builder: ir.IRBuilder, rows: Vectors) -> ir.Value:
        return builder.extract_element(_row_sums(builder, rows[:1])[0], _I32(0))

    return _lower(types.float64, (block,), emit)


def _define_arithmetic(symbol: Callable[..., Any], instruction: str) -> None:
    def result(a: types.Type, b: types.Type) -> Block | None:
        if isinstance(a, Block) and (isinstance(b, Block) or b in (types.float64, types.none)):
            return Block(max(a.rows, b.rows)) if isinstance(b, Block) else a
        return None

    def codegen(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        def emit(_: Any, a: Vectors, b: Vectors) -> Vectors:
            if signature.args[1] == types.none:
                return a
            apply = getattr(builder, instruction)
            rows = range(signature.return_type.rows)
            return [apply(a[r % len(a)], b[r % len(b)], flags=_FUSE) for r in rows]

        return _lower(signature.return_type, signature.args, emit)[1](
            context, builder, None, values
        )

    type_callable(symbol)(lambda _: result)
    lower_builtin(symbol, Block, types.Any)(codegen)


for _name in ("add", "sub", "mul"):
    _define_arithmetic(getattr(operator, _name), f"f{_name}")
    _define_arithmetic(getattr(operator, f"i{_name}"), f"f{_name}")
