"""How kernels are compiled: cached on disk, and free of the GIL so that threads scale."""

import enum
import inspect
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Full fast-math would also let the compiler drop tests for NaN and infinity.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}
_stamps: dict[str, bytes] = {}


def _fingerprint(value: object) -> bytes:
    """Stand for a global as a kernel would see it. Numba freezes constants into the compiled code."""
    if numba.extending.is_jitted(value):
        return _stamps.get(value.__module__, b"")
    if isinstance(value, type) and hasattr(value, "emits_code"):
        return inspect.getsource(sys.modules[value.__module__]).encode()
    if isinstance(value, tuple):
        return b",".join(map(_fingerprint, value))
    if isinstance(value, np.ndarray):
        return repr((value.dtype, value.shape)).encode() + value.tobytes()
    if isinstance(value, enum.EnumType):
        return repr(list(value)).encode()
    if isinstance(value, int | float | complex | str | bytes | np.generic | np.dtype):
        return repr(value).encode()
    return repr(getattr(value, "_fields", "")).encode() if isinstance(value, type) else b""


def kernel(function: Function, *, allocates: bool = True) -> Function:
    """Compile a function on first use, and keep the result until anything that it depends on changes."""
    # Numba's cache watches only the kernel's own file, so the name carries a checksum of what that file imported.
    # That takes in only what is imported by name, so never use `module.name` in a kernel.
    module, source = function.__module__, Path(function.__code__.co_filename)
    if module not in _stamps:
        imported = (value for name, value in function.__globals__.items() if not name.startswith("__"))
        _stamps[module] = b"%x" % zlib.crc32(b";".join([source.read_bytes(), *map(_fingerprint, imported)]))
    function.__qualname__ += f"_{_stamps[module].decode()}"
    compiler = numba.njit(
        cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy", no_cfunc_wrapper=True, _nrt=allocates
    )
    dispatcher = compiler(function)
    # Numba would compile a kernel again for each constant that another kernel passes it.
    specialise = dispatcher.get_call_template
    dispatcher.get_call_template = lambda arguments, keywords: specialise(
        tuple(map(numba.types.unliteral, arguments)), keywords
    )
    return cast(Function, dispatcher)


def lean_kernel(function: Function) -> Function:
    """Compile a `kernel` that neither makes nor returns an array, and so need not count references to its slices."""
    return kernel(function, allocates=False)


@contextmanager
def on_first_compilation(notify: Callable[[], None]) -> Iterator[None]:
    """Call `notify` once if a kernel has to be compiled rather than loaded."""

    class Listener(event.Listener):  # type: ignore[misc]
        told = False

        def on_start(self, compilation: Any) -> None:
            if not self.told:
                self.told = True
                notify()

        def on_end(self, compilation: Any) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
