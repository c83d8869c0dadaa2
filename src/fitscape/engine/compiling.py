"""Compiling a loop once for each installation."""

import sys
from collections.abc import Callable
from typing import Any

from numba import njit, types
from numba.core import event


class _Announcer(event.Listener):
    said = False

    def __init__(self, cache: bool) -> None:
        self.when = (
            "once for this installation"
            if cache
            else "as in every run until NUMBA_CACHE_DIR names a folder that you can write to"
        )

    def on_start(self, event: Any) -> None:
        if not _Announcer.said:
            _Announcer.said = True
            print(f"fitscape is compiling its engine, {self.when}.", file=sys.stderr)

    def on_end(self, event: Any) -> None:
        pass


def _can_cache(function: Callable[..., Any]) -> bool:
    try:
        njit(cache=True)(function)  # with no signature, this compiles nothing
    except RuntimeError:  # neither the installation nor the user's cache folder can be written
        return False
    return True


def kernel(signature: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """f, i and u are float64, int64 and uint32; a digit gives dimensions, and ! allows writing."""
    kinds = {"f": types.float64, "i": types.int64, "u": types.uint32}
    arguments = tuple(
        types.Array(kinds[word[0]], int(word[1]), "C", readonly="!" not in word)
        if word[1:]
        else kinds[word]
        for word in signature.split()
    )

    def compile_now(function: Callable[..., Any]) -> Callable[..., Any]:
        cache = _can_cache(function)
        with event.install_listener("numba:compile", _Announcer(cache)):
            options: Any = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
            compiled: Callable[..., Any] = njit([arguments], cache=cache, **options)(function)
            return compiled

    return compile_now
