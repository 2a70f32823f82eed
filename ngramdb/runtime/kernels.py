"""Numba decorators, and the machine operations that Numba lacks.

Only this module, `compiler` and `kernel_cache` import Numba. They use private parts, so
`pyproject.toml` bounds the version.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe import numbers
from numba.extending import intrinsic

from ngramdb.runtime.compiler import Compiled, Helper

Kernel = Callable[..., Any]
Address = int
"""A place in memory, valid for as long as the array or the mapping there lives."""


def kernel(function: Kernel, nogil: bool = True, fastmath: set[str] | bool = False) -> Any:
    """Compile on first use, keep the result on disk, and run without the GIL.

    `fastmath` names the liberties that LLVM may take with floats.
    """
    return Compiled(function, nogil=nogil, fastmath=fastmath)


def inline(function: Kernel) -> Kernel:
    """A helper that is compiled into the kernels that call it."""
    return Helper(function, forceinline=True)


def expanded(function: Kernel) -> Kernel:
    """A helper whose code stands in its caller, so that it can return `stack` memory."""
    return Helper(function, inline="always")


def entry_point(compiled: Any, *example_arguments: object) -> Kernel:
    """A kernel for arguments of just these types, without the time that Numba takes to dispatch."""
    return compiled.compile(tuple(map(numba.typeof, example_arguments)))


@intrinsic
def _pointer(typing: Any, address: Any, dtype: Any) -> Any:
    result = types.CPointer(dtype.instance_type)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(result))

    return result(types.int64, dtype), generate


@intrinsic(prefer_literal=True)
def _stack(typing: Any, size: Any, dtype: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = context.get_data_type(dtype.instance_type)
        return cgutils.alloca_once(builder, element, size=size.literal_value)

    return types.CPointer(dtype.instance_type)(size, dtype), generate


@intrinsic
def _prefetch(typing: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        int32 = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        target = builder.inttoptr(args[0], cgutils.voidptr_t)
        builder.call(function, [target, int32(0), int32(3), int32(1)])  # read, keep, data

    return types.void(types.int64), generate


@intrinsic
def _population(typing: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.int64), generate


pointer: Kernel = _pointer
"""`pointer(address, np.uint32)[i]`: typed memory, without an array's reference counting."""

stack: Kernel = _stack
"""`stack(SIZE, np.int64)`: uninitialised scratch memory that lasts until the function returns."""

prefetch: Kernel = _prefetch
"""`prefetch(address)`: start to load a cache line."""

leading_zeros: Kernel = numbers.leading_zeros
"""`leading_zeros(number)`: the zero bits above an integer's highest one."""


population: Kernel = _population
"""`population(number)`: how many of an int64's bits are ones."""


@inline
def bit_length(number: int) -> Any:
    return 64 - leading_zeros(np.int64(number))
