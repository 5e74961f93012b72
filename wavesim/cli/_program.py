"""Tells a HIP program from a script, and builds and runs it, for `wavesim exec`."""

from __future__ import annotations

import argparse
import itertools
import os
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from wavesim.base.errors import InputError
from wavesim.base.inputs import note_inputs

if TYPE_CHECKING:
    from wavesim.api.stream import Stream
    from wavesim.frontends.hip_program.process import Ending

_SOURCE_SUFFIXES = (".hip", ".cu", ".cpp", ".cc", ".cxx", ".c", ".o", ".a")
_BINDINGS, _FRONT_ENDS = {b"hip", b"rocm", b"cupy"}, {b"triton", b"flydsl", b"torch", b"wavesim"}
_MOST_GPUS = 32


def _gpu_count(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= _MOST_GPUS):
        raise argparse.ArgumentTypeError(f"it takes a number from 1 to {_MOST_GPUS}, not {text}")
    return int(text)


def add_program_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--gpus", type=_gpu_count, default=1, metavar="N", help="how many a HIP program finds; 1 by default"
    )
    build = parser.add_argument_group("building HIP sources")
    build.add_argument(
        "-D", dest="defines", action="append", default=[], metavar="NAME[=VALUE]", help="a macro"
    )
    build.add_argument(
        "-I", dest="includes", action="append", default=[], metavar="FOLDER", help="one with headers"
    )
    build.add_argument(
        "--flags",
        action="append",
        default=[],
        help="more options to compile and link with, as in --flags='-O2 -lm'",
    )


class Program(NamedTuple):
    sources: list[Path]  # none if it is built already
    flags: list[str]
    words: list[str]  # its command line

    @classmethod
    def named_by(cls, words: list[str], options: argparse.Namespace) -> Program | None:
        """None for a script that is to run in this process."""
        try:
            flags = [word for text in options.flags for word in shlex.split(text)]
        except ValueError as error:
            raise InputError(f"--flags: {error}") from None
        flags[:0] = [*(f"-D{each}" for each in options.defines), *(f"-I{each}" for each in options.includes)]
        sources = list(
            itertools.takewhile(lambda path: path.suffix.lower() in _SOURCE_SUFFIXES, map(Path, words))
        )
        if sources:
            own = words[len(sources) :]
            return cls(sources, flags, [str(sources[0].with_suffix("")), *own[own[:1] == ["--"] :]])
        if flags:
            raise InputError(f"-D, -I and --flags are for HIP source, which {words[0]} is not")
        if not os.path.exists(words[0]):
            return cls([], [], words) if shutil.which(words[0]) else None
        if not os.path.isfile(words[0]):
            return None
        with open(words[0], "rb") as file:
            start = file.read(1 << 20)
        is_other_script = start.startswith(b"#!") and not re.match(rb".*(python|uv )", start)
        if start.startswith(b"\x7fELF") or (is_other_script and not words[0].endswith(".py")):
            return cls([], [], words)
        imported = set(re.findall(rb"(?m)^\s*(?:import|from)\s+(\w+)", start))
        loads_hip = imported & _BINDINGS or b"amdhip64" in start
        return cls([], [], [sys.executable, *words]) if loads_hip and not imported & _FRONT_ENDS else None

    def run(self, stream: Stream, output: int, gpus: int) -> Ending:
        from wavesim.frontends.hip_program.library import check_platform

        check_platform()  # before anything that only Linux has is imported
        from wavesim.frontends.hip_program.building import build
        from wavesim.frontends.hip_program.process import run_program

        note_inputs(filter(os.path.isfile, self.words[bool(self.sources) :]))
        sys.stdout.flush()
        if not self.sources:
            executable = os.path.abspath(self.words[0]) if os.path.exists(self.words[0]) else self.words[0]
            return run_program(stream, executable, self.words, output, gpus)
        with tempfile.TemporaryDirectory(prefix="wavesim-") as folder:
            build(self.sources, stream.arch, self.flags, built := Path(folder, self.sources[0].stem))
            return run_program(stream, str(built), self.words, output, gpus)
