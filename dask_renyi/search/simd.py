"""The register tile: 8-bit products of a few queries and targets, turned into distance bounds.

numba does not choose dot-product instructions by itself, so this file spells the loop out as
LLVM IR. Only the speed depends on the processor, since every survivor is measured afterwards.
"""

from dataclasses import dataclass
from itertools import product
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
    segment: int | None = None  # Words that are added up in 16 bits, if 32 are not as quick.
    code: type = np.int8


def _choose() -> Instructions:
    given = vars(config)["CPU_FEATURES"]
    listed = get_host_cpu_features() if given is None else given
    features = set(listed.split(","))
    if {"+avx512vnni", "+avx512bw"} <= features:
        return Instructions("avx512-vnni", 16, 6, 4)
    if "+avxvnni" in features:
        return Instructions("avx-vnni", 8, 6, 2)
    if "+avx2" in features:  # With more levels, a pair of products could saturate.
        return Instructions("avx2", 8, 6, 2, levels=90, segment=48)
    return Instructions("portable", 4, 4, 2, code=np.float32)


INSTRUCTIONS = _choose()
CODE, LEVELS = INSTRUCTIONS.code, INSTRUCTIONS.levels
CODES_PER_WORD = 4 // np.dtype(CODE).itemsize
QUERIES, TARGETS = INSTRUCTIONS.queries, INSTRUCTIONS.lanes * INSTRUCTIONS.vectors
QUERY_OFFSET = LEVELS if CODE is np.int8 else 0  # x86 multiplies unsigned bytes by signed ones.

SHORT_SUMS = INSTRUCTIONS.segment is not None
SEGMENT = INSTRUCTIONS.segment or 2**24
MASK_BITS = 64
MOST_TILE_ROWS = 2048

# What is kept beside each row's codes. SQUARE is the squared norm; for a query, the most that
# the rest of the bound may be. From CODE_SUMS on, a word for each segment undoes QUERY_OFFSET.
STEP, NORM, ERROR, SQUARE, CODE_SUMS = range(5)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _multiply_add(builder: Any, a: Any, b: Any, total: Any) -> Any:
    return _call(builder, f"llvm.fmuladd.v{a.type.count}f32", a.type, a, b, total)


def _accumulate(builder: Any, total: Any, query: Any, target: Any) -> Any:
    """Add to each lane the dot product of the codes in that lane."""
    if INSTRUCTIONS.name == "portable":
        return _multiply_add(builder, query, target, total)
    lanes = INSTRUCTIONS.lanes
    pair = [builder.bitcast(word, ir.VectorType(I8, 4 * lanes)) for word in (query, target)]
    if SHORT_SUMS:
        return builder.add(total, _call(builder, "llvm.x86.avx2.pmadd.ub.sw", total.type, *pair))
    return _call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * lanes}", total.type, total, *pair)


def _widened(builder: Any, total: Any) -> Any:
    """A finished segment's sums, as floats."""
    words = ir.VectorType(I32, INSTRUCTIONS.lanes)
    if SHORT_SUMS:
        ones = ir.Constant(total.type, [1] * total.type.count)
        total = _call(builder, "llvm.x86.avx2.pmadd.wd", words, total, ones)
    floats = ir.VectorType(F32, INSTRUCTIONS.lanes)
    return builder.sitofp(total, floats) if total.type == words else total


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
    kind, lanes = F32 if INSTRUCTIONS.name == "portable" else I32, INSTRUCTIONS.lanes
    running = ir.VectorType(I16, 2 * lanes) if SHORT_SUMS else ir.VectorType(kind, lanes)
    columns = range(0, TARGETS, lanes)
    places = list(product(range(QUERIES), columns))
    zeros = ir.Constant(ir.VectorType(F32, lanes), None)
    sums = {place: cgutils.alloca_once_value(builder, zeros) for place in places}
    totals = {place: cgutils.alloca_once(builder, running) for place in places}
    with cgutils.for_range_slice(builder, I64(0), words, I64(SEGMENT)) as (first, segment):
        start = builder.mul(builder.add(segment, I64(CODE_SUMS)), I64(TARGETS))
        for (_, column), total in totals.items():
            code_sum = terms.vector(builder.add(start, I64(column)), kind)
            builder.store(builder.bitcast(code_sum, running), total)
        stop = _call(builder, "llvm.smin.i64", I64, builder.add(first, I64(SEGMENT)), words)
        with cgutils.for_range_slice(builder, first, stop, I64(1)) as (word, _):
            at = builder.mul(word, I64(TARGETS))
            targets = [panel.vector(builder.add(at, I64(column)), kind) for column in columns]
            for row in range(QUERIES):
                query = queries.broadcast(builder.add(builder.mul(words, I64(row)), word), kind)
                for column, target in zip(columns, targets, strict=True):
                    total = totals[row, column]
                    builder.store(_accumulate(builder, builder.load(total), query, target), total)
        for place in places:
            part = _widened(builder, builder.load(totals[place]))
            builder.store(builder.fadd(builder.load(sums[place]), part), sums[place])
    return {place: builder.load(its) for place, its in sums.items()}


def _mask_within(builder: Any, bounds: list[Any], limit: Any) -> Any:
    kind = ir.IntType(len(bounds) * INSTRUCTIONS.lanes)
    mask = kind(0)
    for place, bound in enumerate(bounds):
        close = builder.fcmp_ordered("<=", bound, limit)
        close = builder.zext(builder.bitcast(close, ir.IntType(INSTRUCTIONS.lanes)), kind)
        mask = builder.or_(mask, builder.shl(close, kind(place * INSTRUCTIONS.lanes)))
    return mask


@intrinsic
def bound_panel(
    _: Any, codes: Any, terms: Any, panel: Any, panel_terms: Any, bounds: Any, masks: Any, at: Any
) -> Any:
    """Bound |y|^2 - 2 q.y from below, for QUERIES queries q and a tile's panel `at` of targets y.

    With q' and y' the rounded rows, q.y <= q'.y' + |q - q'| |y| + |q'| |y - y'|. The queries'
    STEP, NORM and ERROR come multiplied by -2. Each query has MOST_TILE_ROWS bounds and as many
    bits of masks, which are set where the bound is within its SQUARE.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        arrays = [
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:-1], arguments, strict=False)
        ]
        queries, ours, targets, theirs, out, bits = (_Memory(builder, a.data) for a in arrays)
        words = builder.udiv(builder.extract_value(arrays[0].shape, 1), I64(CODES_PER_WORD))
        products = _products(builder, queries, targets, theirs, words)
        for row in range(QUERIES):
            query = [ours.broadcast(row * CODE_SUMS + term, F32) for term in range(CODE_SUMS)]
            place = builder.add(arguments[-1], I64(row * MOST_TILE_ROWS // TARGETS))
            found = []
            for column in range(0, TARGETS, INSTRUCTIONS.lanes):
                target = [theirs.vector(term * TARGETS + column, F32) for term in range(CODE_SUMS)]
                scaled = builder.fmul(products[row, column], target[STEP])
                bound = _multiply_add(builder, query[ERROR], target[NORM], target[SQUARE])
                bound = _multiply_add(builder, query[NORM], target[ERROR], bound)
                found.append(_multiply_add(builder, query[STEP], scaled, bound))
                word = builder.add(builder.mul(place, I64(TARGETS)), I64(column))
                builder.store(found[-1], out.at(word, bound.type), align=4)
            mask = _mask_within(builder, found, query[SQUARE])
            builder.store(mask, builder.gep(bits.at(0, mask.type), [place]))
        return context.get_dummy_value()

    return types.void(codes, terms, panel, panel_terms, bounds, masks, types.int64), emit


@intrinsic
def within(_: Any, bounds: Any, start: Any, limit: Any) -> Any:
    """A bit for each of MASK_BITS bounds from a flat position on that is at most limit."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        memory = _Memory(builder, builder.gep(array.data, [arguments[1]]))
        found = [memory.vector(column, F32) for column in range(0, MASK_BITS, INSTRUCTIONS.lanes)]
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
