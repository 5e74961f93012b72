"""Switches `torch.compile` over to the simulator once a program uses it, as importing it takes seconds."""

from __future__ import annotations

import contextlib
import functools
import importlib
import importlib.util
import sys
from collections.abc import Iterator
from typing import Any

import torch

from wavesim.base.errors import InputError
from wavesim.frontends.hooks import install_hint, replaced

TORCH_VERSIONS = ("2.13", "2.14")  # the hooks are internals of Dynamo and Inductor
_FRAMES = "torch._dynamo.eval_frame"


def _check_libraries() -> None:
    if ".".join(torch.__version__.split(".")[:2]) not in TORCH_VERSIONS:
        raise InputError(
            f"torch.compile reaches the simulator with torch {' and '.join(TORCH_VERSIONS)}, "
            f"not {torch.__version__}. "
            "Install one, or set TORCHDYNAMO_DISABLE=1, and torch's operations run on the host"
        )
    if importlib.util.find_spec("triton") is None:
        raise InputError(install_hint("triton"))


@contextlib.contextmanager
def activate() -> Iterator[None]:
    real_compile = torch.compile
    with contextlib.ExitStack() as patches:

        @functools.cache
        def inductor() -> Any:
            _check_libraries()
            from wavesim.frontends.torch_inductor import Inductor

            return patches.enter_context(contextlib.closing(Inductor()))

        @functools.cache
        def watch_calls() -> None:
            frames = importlib.import_module(_FRAMES)
            choose = frames._callback_from_stance

            def choose_compiler(callback: Any) -> Any:
                """Every call of a compiled function asks this. Merely defining one is harmless."""
                if chosen := choose(callback):
                    inductor().follow_session()
                return chosen

            patches.enter_context(replaced(frames, {"_callback_from_stance": choose_compiler}))

        @functools.wraps(real_compile)
        def compile(*args: Any, **options: Any) -> Any:
            if options.get("backend") in ("eager", "aot_eager"):  # these generate no kernel on a GPU either
                options["disable"] = True
            if is_open:
                watch_calls()
            return real_compile(*args, **options)

        if _FRAMES in sys.modules:
            watch_calls()
        patches.enter_context(replaced(torch, {"compile": compile}))
        is_open = True
        try:
            yield
        finally:
            is_open = False  # `from torch import compile` outlasts the session
