"""The register tile: 8-bit products of a few queries and targets, turned into distance bounds.

numba does not choose dot-product instructions by itself, so this file spells the loop out as
LLVM IR. Only the speed depends on the processor, since every survivor is measured afterwards.
"""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features

from dask_renyi.compiled import intrinsic

I8, I16, I32, I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
F32 = ir.FloatType()


@dataclass(frozen=True)
class Instructions:
    name: str
    lanes: int  # 32-bit lanes in a register.
    queries: int  # The tile holds queries x vectors registers.
    vectors: int
    levels: int = 127  # Codes lie in +-levels.
    words: int = 1  # That one step of the loop takes.
    code: type = np.int8


def _choose() -> Instructions:
    given = vars(config)["CPU_FEATURES"]
    listed = get_host_cpu_features() if given is None else given
    features = set(listed.split(","))
    if {"+avx512vnni", "+avx512bw"} <= features:
        return Instructions("avx512-vnni", 16, 6, 4)
    if "+avxvnni" in features:
        return Instructions("avx-vnni", 8, 6, 2)
    if "+avx2" in features:  # With so few levels, the products of four words fit in 16 bits.
        return Instructions("avx2", 8, 8, 1, levels=45, words=4)
    return Instructions("portable", 4, 4, 2, code=np.float32)


INSTRUCTIONS = _choose()
CODE, LEVELS = INSTRUCTIONS.code, INSTRUCTIONS.levels
CODES_PER_WORD = 4 // np.dtype(CODE).itemsize
QUERIES, TARGETS = INSTRUCTIONS.queries, INSTRUCTIONS.lanes * INSTRUCTIONS.vectors
QUERY_OFFSET = LEVELS if CODE is np.int8 else 0  # x86 multiplies unsigned bytes by signed ones.

# What is kept beside each row's codes. SQUARE is the squared norm; for a query, the most that
# the rest of the bound may be. CODE_SUM undoes the queries' offset, and is stored as int32.
STEP, NORM, ERROR, SQUARE, CODE_SUM = range(5)
TERMS = 5


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _multiply_add(builder: Any, a: Any, b: Any, total: Any) -> Any:
    return _call(builder, f"llvm.fmuladd.v{a.type.count}f32", a.type, a, b, total)


def _accumulate(builder: Any, total: Any, queries: list[Any], targets: list[Any]) -> Any:
    """Add to each lane the dot product of the codes in that lane of one step's words."""
    if INSTRUCTIONS.name == "portable":
        return _multiply_add(builder, queries[0], targets[0], total)
    lanes = INSTRUCTIONS.lanes
    pairs = [
        [builder.bitcast(word, ir.VectorType(I8, 4 * lanes)) for word in pair]
        for pair in zip(queries, targets, strict=True)
    ]
    if INSTRUCTIONS.name != "avx2":
        return _call(
            builder, f"llvm.x86.avx512.vpdpbusd.{32 * lanes}", total.type, total, *pairs[0]
        )
    shorts = ir.VectorType(I16, 2 * lanes)
    sums = reduce(
        builder.add, [_call(builder, "llvm.x86.avx2.pmadd.ub.sw", shorts, *pair) for pair in pairs]
    )
    ones = ir.Constant(shorts, [1] * 2 * lanes)
    return builder.add(total, _call(builder, "llvm.x86.avx2.pmadd.wd", total.type, sums, ones))


def _splat(builder: Any, value: Any) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, INSTRUCTIONS.lanes), ir.Undefined)
    zeros = ir.Constant(ir.VectorType(I32, INSTRUCTIONS.lanes), None)
    return builder.shuffle_vector(builder.insert_element(empty, value, I32(0)), empty, zeros)


class _Memory:
    """Register loads and stores on a contiguous array, addressed in 32-bit words."""

    def __init__(self, builder: Any, data: Any) -> None:
        self.builder, self.data = builder, builder.bitcast(data, I32.as_pointer())

    def at(self, word: Any, kind: Any) -> Any:
        offset = I64(word) if isinstance(word, int) else word
        return self.builder.bitcast(self.builder.gep(self.data, [offset]), kind.as_pointer())

    def vector(self, word: Any, kind: Any) -> Any:
        return self.builder.load(self.at(word, ir.VectorType(kind, INSTRUCTIONS.lanes)), align=4)

    def broadcast(self, word: Any, kind: Any) -> Any:
        return _splat(self.builder, self.builder.load(self.at(word, kind)))


def _products(builder: Any, queries: _Memory, panel: _Memory, terms: _Memory, words: Any) -> Any:
    """Emit the loop over columns, and return each register's finished sum as floats."""
    kind = F32 if INSTRUCTIONS.name == "portable" else I32
    columns = range(0, TARGETS, INSTRUCTIONS.lanes)
    totals = {
        (row, column): cgutils.alloca_once_value(
            builder, terms.vector(CODE_SUM * TARGETS + column, kind)
        )
        for row in range(QUERIES)
        for column in columns
    }
    with cgutils.for_range_slice(builder, I64(0), words, I64(INSTRUCTIONS.words)) as (first, _):
        step = [builder.add(first, I64(word)) for word in range(INSTRUCTIONS.words)]
        starts = [builder.mul(word, I64(TARGETS)) for word in step]
        targets = [[panel.vector(builder.add(at, I64(c)), kind) for at in starts] for c in columns]
        for row in range(QUERIES):
            query = [
                queries.broadcast(builder.add(builder.mul(words, I64(row)), word), kind)
                for word in step
            ]
            for column, target in zip(columns, targets, strict=True):
                total = totals[row, column]
                builder.store(_accumulate(builder, builder.load(total), query, target), total)
    floats = ir.VectorType(F32, INSTRUCTIONS.lanes)
    sums = {place: builder.load(total) for place, total in totals.items()}
    return sums if kind is F32 else {place: builder.sitofp(x, floats) for place, x in sums.items()}


def _mask_within(builder: Any, bounds: list[Any], limit: Any) -> Any:
    mask = I64(0)
    for place, bound in enumerate(bounds):
        close = builder.fcmp_ordered("<=", bound, limit)
        close = builder.zext(builder.bitcast(close, ir.IntType(INSTRUCTIONS.lanes)), I64)
        mask = builder.or_(mask, builder.shl(close, I64(place * INSTRUCTIONS.lanes)))
    return mask


@intrinsic
def bound_panel(
    _: Any, codes: Any, terms: Any, panel: Any, panel_terms: Any, bounds: Any, masks: Any
) -> Any:
    """Bound |y|^2 - 2 q.y from below, for QUERIES queries q and a panel of TARGETS targets y.

    With q' and y' the rounded rows, q.y <= q'.y' + |q - q'| |y| + |q'| |y - y'|. The queries'
    STEP, NORM and ERROR come multiplied by -2. Each query's mask gets a bit for every target
    whose bound is within its SQUARE.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        arrays = [
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        ]
        queries, ours, targets, theirs, out, bits = (_Memory(builder, a.data) for a in arrays)
        words = builder.udiv(builder.extract_value(arrays[0].shape, 1), I64(CODES_PER_WORD))
        products = _products(builder, queries, targets, theirs, words)
        for row in range(QUERIES):
            query = [ours.broadcast(row * TERMS + term, F32) for term in range(CODE_SUM)]
            found = []
            for column in range(0, TARGETS, INSTRUCTIONS.lanes):
                target = [theirs.vector(term * TARGETS + column, F32) for term in range(CODE_SUM)]
                product = builder.fmul(products[row, column], target[STEP])
                bound = _multiply_add(builder, query[ERROR], target[NORM], target[SQUARE])
                bound = _multiply_add(builder, query[NORM], target[ERROR], bound)
                found.append(_multiply_add(builder, query[STEP], product, bound))
                builder.store(found[-1], out.at(row * TARGETS + column, bound.type), align=4)
            builder.store(_mask_within(builder, found, query[SQUARE]), bits.at(2 * row, I64))
        return context.get_dummy_value()

    return types.void(codes, terms, panel, panel_terms, bounds, masks), emit


@intrinsic
def within(_: Any, bounds: Any, start: Any, limit: Any) -> Any:
    """A bit for each of the TARGETS bounds from a flat position on that is at most limit."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        memory = _Memory(builder, builder.gep(array.data, [arguments[1]]))
        found = [memory.vector(column, F32) for column in range(0, TARGETS, INSTRUCTIONS.lanes)]
        return _mask_within(builder, found, _splat(builder, arguments[2]))

    return types.int64(bounds, types.int64, types.float32), emit


@intrinsic
def count_bits(_: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(mask), emit


@intrinsic
def lowest_bit(_: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return types.int64(mask), emit


@intrinsic
def float_bits(_: Any, value: Any) -> Any:
    """The bits of a float32. Those of non-negative floats sort as the floats do."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sext(builder.bitcast(arguments[0], I32), I64)

    return types.int64(types.float32), emit


@intrinsic
def bits_float(_: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(builder.trunc(arguments[0], I32), F32)

    return types.float32(types.int64), emit


@intrinsic
def prefetch(_: Any, array: Any, position: Any) -> Any:
    """Start loading the cache line of a contiguous array's element, by flat position."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), I8.as_pointer())
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(2), I32(1))
        return context.get_dummy_value()

    return types.void(array, types.int64), emit
