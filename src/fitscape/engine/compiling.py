"""Compiling a loop once for each installation."""

import sys
from collections.abc import Callable
from typing import Any

from numba import njit, types
from numba.core import event


class _Announcer(event.Listener):
    said = False

    def on_start(self, event: Any) -> None:
        if not _Announcer.said:
            _Announcer.said = True
            print("fitscape is compiling its engine, once for this installation.", file=sys.stderr)

    def on_end(self, event: Any) -> None:
        pass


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
        with event.install_listener("numba:compile", _Announcer()):
            options: Any = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
            compiled: Callable[..., Any] = njit([arguments], cache=True, **options)(function)
            return compiled

    return compile_now
