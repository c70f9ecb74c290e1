"""Run the VNNI tiles on a processor without VNNI, with that one instruction spelled out."""

from importlib import import_module
from unittest.mock import patch

from llvmlite import ir


def dot_product(builder, total, unsigned, signed):
    """vpdpbusd: each 32-bit lane gains four products of an unsigned and a signed byte."""
    wide = ir.VectorType(ir.IntType(32), unsigned.type.count)
    products = builder.mul(builder.zext(unsigned, wide), builder.sext(signed, wide))
    for byte in range(4):
        places = ir.Constant(total.type, list(range(byte, wide.count, 4)))
        total = builder.add(total, builder.shuffle_vector(products, products, places))
    return total


def emulate(features):
    # The compiler must meet the real processor before the kernel meets the pretended one.
    import_module("numba.core.registry").cpu_target.target_context.codegen()
    with patch("numba.core.codegen.get_host_cpu_features", return_value=features):
        simd = import_module("dask_renyi.search.simd")
    native = simd._call

    def call(builder, name, result, *arguments):
        if "vpdpbusd" in name:
            return dot_product(builder, *arguments)
        return native(builder, name, result, *arguments)

    simd._call = call
    return simd
