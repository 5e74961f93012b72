"""How wavesim compiles with numba: no reference counting, no GIL, and a cache that cannot go stale."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

from wavesim.base.cache import cache_root
from wavesim.base.collector import without_collection
from wavesim.native.background import in_background, stop_if_abandoned
from wavesim.native.code_cache import enable_cache
from wavesim.native.pipeline import Callee, EntryCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parent
_OPTIONS = {"_nrt": False, "nogil": True, "error_model": "numpy"}
_HELPER_SECONDS = 60
_CHECKED_CALLS = 2
_entries: set[Any] = set()
_helpers: dict[Any, list[list[str]]] = {}


def jit(function: Function) -> Function:
    """Compile a function that only compiled code calls. It cannot allocate."""
    return cast(Function, Callee(function, **_OPTIONS))


def entry(function: Function) -> Function:
    """Compile a function that Python calls, and keep the machine code on disk."""
    compiled = numba.njit(no_cfunc_wrapper=True, pipeline_class=EntryCompiler, **_OPTIONS)(function)
    compile_for = compiled.compile

    def compile_with_cache(signature: Any) -> Any:
        # Not before the first call is every function and constant that it names defined.
        with global_compiler_lock, without_collection():
            stop_if_abandoned()
            if not compiled.signatures:
                enable_cache(compiled)
            return compile_for(signature)

    def compile_interruptibly(signature: Any) -> Any:
        if global_compiler_lock.is_locked():  # by this thread, for a function that calls this one
            return compile_with_cache(signature)
        try:
            return in_background(lambda: compile_with_cache(signature))
        except BaseException:
            _first_run.stop_helpers()
            raise

    compiled.compile = compile_interruptibly
    _entries.add(compiled)
    return cast(Function, compiled)


class Repeated:
    """Calls an entry with arguments of the same types each time. numba takes longer to tell those than a
    short call takes, so after a few calls they are no longer looked at.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._entry: Any = function
        self._call, self._calls = function, 0

    def __call__(self, *arguments: Any) -> Any:
        self._calls += 1
        if self._calls == _CHECKED_CALLS and len(self._entry.overloads) == 1:
            # An ordered dict's own view would hash each signature, which is slow too.
            [self._call] = [each.entry_point for each in dict.values(self._entry.overloads)]
        return self._call(*arguments)


def while_compiling(function: Callable[..., Any], module: str, parts: Iterable[str]) -> None:
    """Whenever an entry is compiled, run a module in another process for each part: numba uses one core."""
    _helpers[function] = [[module, part] for part in parts]


def _start_helper(arguments: list[str]) -> subprocess.Popen[bytes] | None:
    """It only fills the cache: if it fails, this process compiles the rest when it needs it.

    Its standard input ends when this process does, however that dies.
    """
    if not sys.executable or hasattr(sys, "frozen"):
        return None
    paths = os.pathsep.join([str(_PACKAGE.parents[1]), *filter(None, sys.path)])
    environment = os.environ | {"WAVESIM_CACHE": str(cache_root()), "PYTHONPATH": paths}
    command, nowhere = [sys.executable, "-P", "-m", *arguments], subprocess.DEVNULL
    try:
        return subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=nowhere, stderr=nowhere, env=environment
        )
    except OSError:
        return None


class _FirstRun(event.Listener):
    """Says once why the first run is slow, and runs the helpers. numba compiles one entry at a time."""

    def __init__(self) -> None:
        self._said = False
        self._helpers: list[subprocess.Popen[bytes]] = []

    def on_start(self, started: Any) -> None:
        function = started.data["dispatcher"]
        if function in _entries and not self._said:
            self._said = True
            print("wavesim: compiling a part of the simulator, once; this can take a minute", file=sys.stderr)
        if function in _helpers:
            self._helpers = [*filter(None, map(_start_helper, _helpers[function]))]

    def on_end(self, ended: Any) -> None:
        if ended.data["dispatcher"] in _helpers:
            try:
                for helper in self._helpers:
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        helper.wait(0 if sys.exception() else _HELPER_SECONDS)
            finally:
                self.stop_helpers()

    def stop_helpers(self) -> None:
        for helper in self._helpers:
            with helper:
                helper.kill()


_first_run = _FirstRun()
event.register("numba:compile", _first_run)
