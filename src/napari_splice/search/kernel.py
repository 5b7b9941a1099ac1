"""The compiled inner loop of the barcode search.

Each lane of a vector register holds one query barcode, and each word of the archive is
broadcast against all of them, so that the archive is read once, in order.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

LANES = 8
_SLIDES_AT_ONCE = 128
_WORD = ir.IntType(32)
_VECTOR = ir.VectorType(_WORD, LANES)


def _splat(builder: Any, word: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), word, _WORD(0))
    return builder.shuffle_vector(first, first, _VECTOR(None))


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    signature = ir.FunctionType(_VECTOR, [_VECTOR] * len(vectors))
    function = cgutils.get_or_insert_function(builder.module, signature, f"{name}.v{LANES}i32")
    return builder.call(function, vectors)


def _count_bits(builder: Any, vectors: Any) -> Any:
    """The set bits in each lane of all `vectors`.

    Most processors have no vector population count, and its stand-in is dear. So full adders
    first turn three vectors into two, a sum and a carry of twice the weight, while they can.
    """
    columns: dict[int, list[Any]] = {}
    for vector in vectors:
        power = 0
        while len(column := columns.setdefault(power, [])) == 2:
            odd = builder.xor(*column)
            columns[power] = [builder.xor(odd, vector)]
            vector = builder.or_(builder.and_(*column), builder.and_(odd, vector))
            power += 1
        column.append(vector)
    total = _VECTOR(None)
    for power, column in columns.items():
        for vector in column:
            count = builder.shl(_call(builder, "llvm.ctpop", vector), _VECTOR([power] * LANES))
            total = builder.add(total, count)
    return total


def _type_least(_: Any, words: Any, start: Any, stop: Any, lanes: Any, width: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        archive = context.make_array(words)(context, builder, arguments[0]).data
        queries = context.make_array(lanes)(context, builder, arguments[3]).data
        queries = builder.bitcast(queries, _VECTOR.as_pointer())
        least = cgutils.alloca_once_value(builder, _VECTOR([2**31 - 1] * LANES))
        index = arguments[1].type
        with cgutils.for_range(builder, arguments[2], start=arguments[1]) as loop:
            row = builder.gep(archive, [builder.mul(loop.index, index(len(width)))])
            differences = (
                builder.xor(
                    _splat(builder, builder.load(builder.gep(row, [index(word)]))),
                    builder.load(builder.gep(queries, [index(word)]), align=4),
                )
                for word in range(len(width))
            )
            distances = _count_bits(builder, differences)
            builder.store(_call(builder, "llvm.umin", builder.load(least), distances), least)
        values = [builder.extract_element(builder.load(least), _WORD(i)) for i in range(LANES)]
        return context.make_tuple(builder, signature.return_type, values)

    return types.UniTuple(types.int32, LANES)(words, types.intp, types.intp, lanes, width), generate


# For each lane, the least distance to rows start:stop of the archive.
_least: Any = intrinsic(_type_least)


@njit(cache=True, nogil=True)
def _add_half_of_rank(
    least: NDArray[np.int32], rank: int, bits: int, out: NDArray[np.float64]
) -> None:
    """Add half of each column's value of that rank, found bit by bit: no sort, no branch."""
    found = np.zeros(_SLIDES_AT_ONCE, np.int32)
    below = np.empty(_SLIDES_AT_ONCE, np.int32)
    for power in range(bits - 1, -1, -1):
        bit = np.int32(1 << power)
        below[:] = 0
        for patch in range(len(least)):
            for slide in range(_SLIDES_AT_ONCE):
                below[slide] += least[patch, slide] < np.int32(found[slide] | bit)
        for slide in range(_SLIDES_AT_ONCE):
            found[slide] |= bit * (below[slide] <= rank)
    for slide in range(len(out)):
        out[slide] += found[slide] / 2


@njit(cache=True, nogil=True)
def median_of_minima(
    words: NDArray[np.uint32],
    offsets: NDArray[np.int64],
    groups: NDArray[np.uint32],
    patches: int,
    width: tuple[int, ...],
    out: NDArray[np.float64],
) -> None:
    """Add to `out`, which starts as zeros, the distance to each slide of `offsets`.

    `groups` is the query's `patches` barcodes as (group, word, lane). `width` has an item for
    each word: its length is part of its type, so the loop is unrolled for the barcode's size.
    """
    bits = int(np.log2(32 * len(width))) + 1
    least = np.zeros((len(groups) * LANES, _SLIDES_AT_ONCE), np.int32)
    for first in range(0, len(out), _SLIDES_AT_ONCE):
        block = out[first : first + _SLIDES_AT_ONCE]
        for slide in range(len(block)):
            start, stop = offsets[first + slide], offsets[first + slide + 1]
            for group in range(len(groups)):
                found = _least(words, start, stop, groups[group], width)
                for lane in range(LANES):
                    least[group * LANES + lane, slide] = found[lane]
        _add_half_of_rank(least[:patches], (patches - 1) // 2, bits, block)
        _add_half_of_rank(least[:patches], patches // 2, bits, block)
