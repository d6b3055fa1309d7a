"""How hot loops are compiled."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])

CACHE_LINE = 64

# Kernels allocate nothing: their callers hand them every array. That lets numba's reference
# counting (_nrt) be switched off, which otherwise takes half the time of the training loop.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False}


_KERNELS = Path(__file__).parent


@cache
def _sources_crc(own_file: Path) -> int:
    """Hash all that a kernel can take code or constants from: its file, and the layers below."""
    files = sorted({own_file, *_KERNELS.glob("*.py"), *_KERNELS.parent.glob("*.py")})
    return zlib.crc32(b"".join(file.read_bytes() for file in files))


def kernel(function: Function) -> Function:
    """Compile on first use, release the GIL, and keep the machine code on disk."""
    # numba names its cache files after the function, and notices changes only in its own file.
    function.__qualname__ += f"_{_sources_crc(Path(function.__code__.co_filename)):08x}"
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # No cache folder is writable, as in the official Spark image.
        return cast(Function, numba.njit(**_OPTIONS)(function))


def inline(function: Function) -> Function:
    """Compile a helper into the kernels that call it. Only `kernels` may share these."""
    return cast(Function, numba.njit(forceinline=True, **_OPTIONS)(function))


def emit_prefetch(builder: Any, address: Any) -> None:
    int32 = cgutils.int32_t
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
    hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    read, keep, as_data = int32(0), int32(3), int32(1)
    builder.call(hint, [builder.bitcast(address, cgutils.voidptr_t), read, keep, as_data])


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring ``array[index]`` into the cache. An index out of range is harmless."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        item = builder.gep(data, [context.cast(builder, args[1], index, numba.intp)])
        start = builder.bitcast(item, cgutils.voidptr_t)
        for offset in range(0, context.get_abi_sizeof(data.type.pointee), CACHE_LINE):
            emit_prefetch(builder, builder.gep(start, [cgutils.int32_t(offset)]))

    return numba.void(array, index), emit


@intrinsic
def eight_bytes(_: Any, text: Any, index: Any) -> Any:
    """Read ``text[index : index + 8]`` as one little-endian number."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = builder.gep(context.make_array(text)(context, builder, args[0]).data, [args[1]])
        return builder.load(builder.bitcast(start, ir.IntType(64).as_pointer()), align=1)

    return numba.uint64(text, index), emit
