"""The `wavesim` command.

A command is an entry in `COMMANDS` and the module of that name, which has `add_arguments(parser)` and
`run(options)`; that returns the exit status. Only the chosen module is imported, and it imports what is slow
inside `run`, so that `--help` is quick. Every command has `--json`; `main` reports the errors that it raises.
"""

from __future__ import annotations

import argparse
import contextlib
import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from wavesim.base.errors import InputError, KernelFault, WavesimError, did_you_mean
from wavesim.base.inputs import own_inputs
from wavesim.cli import _streams
from wavesim.cli._output import Status, findings_as_json, print_json

COMMANDS = {
    "run": "Run a launch, compare its results and summarise its performance",
    "exec": "Run a HIP program, or a Triton, Gluon or FlyDSL script, on the simulator",
    "advise": "Say what to change in a kernel, with the gain from simulating each change",
    "sweep": "Run variants of a kernel by parameters and GPUs, and rank them",
    "replay": "Set the timing model against a recording from a real GPU",
    "capture": "Run a launch on a real GPU through HIP, and keep what it did in a file",
    "compare": "Set a capture, or rocprofv3's output, against the simulation",
    "calibrate": "Fit a config to a real GPU with microbenchmarks",
    "verify": "Rerun the instruction tests of a source checkout on a real GPU",
    "banks": "Explain the LDS bank conflicts of a launch or a pattern, and find their fix",
    "check": "Find missing waits and fences, races, hazards and unwritten values",
    "report": "Make pages, figures and traces from a saved result, or compare two",
    "info": "List a code file's kernels, arguments, registers and occupancy",
    "layout": "Show which lane and register hold each element of a matrix instruction",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see '{self.prog} --help')")


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    as_json = "--json" in words
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with own_inputs():
            return _run_command(words)
    except KernelFault as fault:
        return _fail(Status.KERNEL_AT_FAULT, "fault", fault, as_json)
    except WavesimError as error:
        return _fail(Status.BAD_INPUT, "input", error, as_json)
    except KeyboardInterrupt:
        return _fail(Status.INTERRUPTED, "interrupted", "interrupted", as_json)
    except MemoryError:
        return _fail(Status.BAD_INPUT, "input", "out of memory", as_json)
    except Exception as error:
        if os.environ.get("WAVESIM_TRACEBACK"):
            raise
        if isinstance(error, OSError) and error.strerror:  # such as a full disk
            cause = ": ".join(str(part) for part in (error.filename, error.strerror) if part)
            return _fail(Status.BAD_INPUT, "input", cause, as_json)
        message = f"a bug in wavesim: {error!r}. Set WAVESIM_TRACEBACK=1 to see where"
        return _fail(Status.BAD_INPUT, "internal", message, as_json)


def program() -> int:
    """`main`, as a process of its own."""
    output, _ = _streams.guard("stdout"), _streams.guard("stderr")
    streams = sys.stdout, sys.stderr
    try:
        # A script may count on its objects being finalised.
        status = main() if sys.argv[1:2] == ["exec"] else _main_with_few_collections()
    except SystemExit as exit:  # after --help
        status = int(exit.code or 0)
    for stream in (sys.stdout, *streams):
        with contextlib.suppress(ValueError, AttributeError):  # a script may have closed or replaced it
            stream.flush()
    if status == Status.INTERRUPTED:
        background = sys.modules.get("wavesim.native.background")  # importing it now would take long
        if background and background.is_compiling():  # a normal exit would wait for LLVM
            os._exit(status)
    elif output and isinstance(output.failure, BrokenPipeError):
        return status or Status.BROKEN_PIPE
    elif output and output.failure:
        return _fail(
            Status.BAD_INPUT, "input", f"cannot write standard output: {output.failure.strerror}", False
        )
    return status


def _main_with_few_collections() -> int:
    """The collector would take a third of a short run."""
    gc.set_threshold(100_000)
    status = main()
    gc.freeze()
    return status


def _run_command(words: list[str]) -> int:
    chosen = words[0] if words and not words[0].startswith("-") else None
    if chosen is not None and chosen not in COMMANDS:
        raise InputError(f"there is no command '{chosen}'{did_you_mean(chosen, COMMANDS)}")
    parser = _Parser(
        prog="wavesim", description="Run, check and profile AMD GPU kernels.", allow_abbrev=False
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(metavar="COMMAND", title="commands")
    for name, purpose in COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        if name == chosen:
            module = importlib.import_module(f"{__name__}.{name}")
            module.add_arguments(command)
            command.add_argument("--json", action="store_true", help="print one JSON document instead")
    options, unknown = parser.parse_known_args(words)
    if unknown:  # the command's own parser names the right --help
        commands.choices.get(chosen or "", parser).error(f"unrecognized arguments: {' '.join(unknown)}")
    if chosen:
        return int(module.run(options))
    if options.version:
        print(f"wavesim {importlib.import_module('wavesim').__version__}")
        return Status.FINE
    parser.print_help()
    return Status.BAD_INPUT


def _fail(status: Status, kind: str, error: Exception | str, as_json: bool) -> int:
    findings = error.findings if isinstance(error, KernelFault) else []
    for finding in findings:
        print(finding, file=sys.stderr)
    print(f"wavesim: {'kernel fault: ' if kind == 'fault' else ''}{error}", file=sys.stderr)
    if as_json:
        report = {"kind": kind, "message": str(error)}
        print_json({"ok": False, "error": report, "findings": findings_as_json(findings)})
    return status
