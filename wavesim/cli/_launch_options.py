"""The options that describe a launch, for every command that runs one."""

from __future__ import annotations

import argparse
import contextlib
import math
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wavesim.base.errors import InputError
from wavesim.cli._progress import progress_display

if TYPE_CHECKING:
    from wavesim.api.result import Result
    from wavesim.arch.document import Node
    from wavesim.debug.expectation import Comparison
    from wavesim.launchfile.reader import LaunchFile
    from wavesim.runtime.launch import Launch
    from wavesim.runtime.outcome import Outcome

LAUNCH_KEYS = ("kernel", "grid", "block", "dynamic_lds", "arg", "data", "defines", "includes", "flags")
SIMULATION_KEYS = (
    *("timing", "no_checks", "excess_waits", "silence", "exact", "what_if", "sample_only", "caches"),
    *("threads", "max_instructions"),
)
_SHORT_FLAGS = {"defines": "-D", "includes": "-I"}
_LAUNCH_SUFFIXES = (".json", ".jsonc", ".yaml", ".yml")
_CODE_SUFFIXES = (".s", ".asm", ".amdgcn", ".hsaco", ".co", ".o", ".so", ".out")
_TIMING = {"sample": True, "all": "all", "off": False}
_NEW_BUFFER = re.compile(r"(?P<dtype>\w+)\[(?P<shape>[^]]*)\](?:=(?P<fill>.+))?")
_TYPED = re.compile(r"(\w{2,})[:=](.*)")  # a single letter would be a Windows drive


def add_code_options(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--kernel", metavar="NAME", help="which one, if the code holds several")
    parser.add_argument("--arch", help="a GPU (mi300x), a target (gfx942) or a config file")
    parser.add_argument("--block", metavar="X[,Y,Z]", help="threads of a workgroup")
    parser.add_argument("--dynamic-lds", metavar="BYTES", help="LDS beyond the kernel's static size")
    parser.add_argument(
        "-D", dest="defines", action="append", metavar="NAME[=VALUE]", help="a macro for HIP source"
    )
    parser.add_argument(
        "-I", dest="includes", action="append", metavar="FOLDER", help="where HIP source has headers"
    )
    parser.add_argument("--flags", help="more options for the HIP compiler, as in --flags='-O2 -ffast-math'")


def add_launch_options(
    parser: argparse.ArgumentParser, required: bool = True, simulated: bool = True
) -> None:
    parser.add_argument(
        "launch",
        nargs=None if required else "?",
        metavar="LAUNCH",
        help="a JSON or YAML launch file, or a code file",
    )
    launch = parser.add_argument_group("launch", "These take the place of a launch file's keys.")
    add_code_options(launch)
    launch.add_argument("--grid", metavar="X[,Y,Z]", help="workgroups")
    launch.add_argument(
        "--arg",
        action="extend",
        nargs="+",
        help="the arguments in order: i32:64, f32:0.5, null, x.npy, the name of an array in --data, "
        "or a new buffer such as 'f32[64,64]' or 'f32[64,64]=random'",
    )
    launch.add_argument("--data", action="append", metavar="FILE", help="an .npz or .npy file of arrays")
    if simulated:
        add_simulation_options(parser)


def add_simulation_options(parser: argparse.ArgumentParser) -> None:
    simulation = parser.add_argument_group("simulation")
    simulation.add_argument(
        "--timing",
        choices=_TIMING,
        type=str.lower,
        help="time a sample of a large launch's compute units (the default), all of them, or none",
    )
    simulation.add_argument("--no-checks", action="store_true", help="do not look for findings")
    simulation.add_argument(
        "--excess-waits", action="store_true", help="also report waits that are stricter than needed"
    )
    simulation.add_argument(
        "--silence",
        action="append",
        metavar="KIND[:[FILE:]LINE]",
        help="leave out these findings",
    )
    simulation.add_argument(
        "--exact", action="store_true", help="round matrix products as the GPU does, where that is published"
    )
    simulation.add_argument(
        "--what-if",
        action="append",
        metavar="no-conflicts|ideal-memory",
        help="time it without LDS conflicts, or with every access hitting the nearest cache",
    )
    simulation.add_argument(
        "--sample-only", action="store_true", help="execute only the timed workgroups; outputs are incomplete"
    )
    simulation.add_argument(
        "--caches", choices=("cold", "warm"), type=str.lower, help="warm is as after the same launch"
    )
    simulation.add_argument("--threads", metavar="N", help="host threads; by default one for each core")
    simulation.add_argument(
        "--max-instructions", metavar="N", help="after which a wave counts as having run away"
    )


def _flag(name: str) -> str:
    return _SHORT_FLAGS.get(name, f"--{name.replace('_', '-')}")


def refuse(options: argparse.Namespace, names: Iterable[str], needed: str) -> None:
    """For options that would have no effect."""
    for name in names:
        if (value := getattr(options, name, None)) is not None and value is not False:
            raise InputError(f"{_flag(name)} goes with {needed}")


def option_node(options: argparse.Namespace, name: str) -> Node:
    """An option as a value of a launch file, whose errors name the option."""
    from wavesim.arch.document import Node

    return Node(getattr(options, name), _flag(name))


def block_threads(options: argparse.Namespace) -> int | None:
    from wavesim.launchfile.fields import sizes

    return None if options.block is None else math.prod(sizes(option_node(options, "block"), "block"))


def build_nodes(options: argparse.Namespace) -> dict[str, Node]:
    """The `defines` and `flags` of a launch file, from -D, -I and --flags."""
    from wavesim.arch.document import Node

    flags = [Node(f"-I{_absolute(folder)}", "-I") for folder in options.includes or ()]
    flags += [Node(options.flags.strip(), "--flags")] if options.flags else []
    defines = [Node(text, "-D") for text in options.defines or ()]
    return {"defines": Node(defines, "-D"), "flags": Node(flags, "--flags")}


def launch_from(options: argparse.Namespace) -> LaunchFile:
    from wavesim.launchfile.reader import build_launch

    return build_launch(*launch_document(Path(options.launch), options))


def source_folders(file: LaunchFile, options: argparse.Namespace) -> list[Path]:
    """Where the files that the code was compiled from may be."""
    beside = (path.parent for path in (Path(options.launch), *file.files))
    included = map(Path, options.includes or ())
    return list(dict.fromkeys([*getattr(options, "sources", ()), *beside, *included, Path()]))


def source_files(file: LaunchFile, options: argparse.Namespace) -> Iterator[Path]:
    """The paths that those files may have."""
    from wavesim.report.excerpts import possible_paths

    yield from possible_paths(file.launch.kernel.program, source_folders(file, options))


def refuse_launch(path: Path) -> None:
    """For `wavesim exec`, which would read it as Python."""
    if path.suffix.lower() in (*_LAUNCH_SUFFIXES, *_CODE_SUFFIXES):
        raise InputError(f"{path} is no script or program; run it with: wavesim run {path}")


def launch_document(path: Path, options: argparse.Namespace) -> tuple[Node, Path]:
    """The launch of a launch file or a code file, and the folder that its paths are relative to."""
    from wavesim.arch.document import Node
    from wavesim.isa.hip_source import is_source
    from wavesim.launchfile.fields import read_document
    from wavesim.launchfile.reader import overridden

    keys, suffix = _overrides(options), path.suffix.lower()
    if suffix == ".py":
        raise InputError(f"{path} is a script, not a launch; run it with: wavesim exec --arch GPU {path}")
    has_shape = "grid" in keys and "block" in keys
    may_be_program = is_source(path) or _is_executable(path)
    if suffix in _LAUNCH_SUFFIXES or not (has_shape or suffix in _CODE_SUFFIXES or may_be_program):
        return overridden(read_document(path), keys), path.parent
    if not has_shape:
        whole = f". To run its main(): wavesim exec --arch GPU {path}" if may_be_program else ""
        raise InputError(f"{path} is code, which needs --grid, --block and --arg, or a launch file{whole}")
    keys.setdefault("args", Node([], "--arg"))
    return Node(keys | {"code": Node(str(path), str(path))}, str(path)), Path()


def _is_executable(path: Path) -> bool:
    """Whether it is an ELF file for x86-64, as a built HIP program is."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        header = file.read(20)
    return header.startswith(b"\x7fELF") and header[18:] == b"\x3e\0"


def simulation_options(options: argparse.Namespace) -> dict[str, Any]:
    """As keywords of `Kernel.run`. A flag that has an option's name gives that option its value."""
    from wavesim.launchfile.fields import integer
    from wavesim.runtime.options import NAMES

    if options.no_checks:
        refuse(options, ["excess_waits"], "the checks, which --no-checks turns off")
    if options.timing == "off":
        refuse(options, ["caches"], "the timing, which --timing off leaves out")
    given = {name: value for name in NAMES if (value := getattr(options, name, None))}
    counts = given.keys() & {"threads", "max_instructions"}
    return given | {
        "timing": _TIMING[options.timing or "sample"],
        "checks": not options.no_checks and ("all" if options.excess_waits else True),
        **{name: integer(option_node(options, name), name) for name in counts},
    }


def simulate(file: LaunchFile, options: argparse.Namespace) -> Result:
    with progress_display(file.launch.kernel.name) as progress:
        return file.run(progress=progress, **simulation_options(options))


@contextlib.contextmanager
def as_before(file: LaunchFile, options: argparse.Namespace) -> Iterator[Launch]:
    """The launch that has run, with the memory that it started from."""
    with file.as_before():
        yield file.launch.with_options(**simulation_options(options))


def compare(file: LaunchFile, result: Outcome, options: argparse.Namespace) -> list[Comparison]:
    """Nothing, if the result is incomplete."""
    with progress_display(f"{result.kernel.name}, again") as progress:
        return file.explain(progress=progress, **simulation_options(options)) if result.complete else []


def _overrides(options: argparse.Namespace) -> dict[str, Node]:
    """Paths are made absolute, as those of a launch file are relative to that file."""
    from wavesim.arch.document import Node

    names = ("kernel", "arch", "grid", "block", "dynamic_lds")
    keys = {name: option_node(options, name) for name in names if getattr(options, name) is not None}
    keys |= {name: node for name, node in build_nodes(options).items() if node.value}
    if options.arch and os.path.isfile(options.arch):
        keys["arch"] = Node(os.path.abspath(options.arch), "--arch")
    if options.data:
        keys["data"] = Node([Node(_absolute(path), "--data") for path in options.data], "--data")
    if options.arg:
        entries, buffers = [], {}
        for position, text in enumerate(options.arg):
            place = f"--arg {text}"
            if new := _NEW_BUFFER.fullmatch(text):
                described = {key: Node(value, place) for key, value in new.groupdict("0").items()}
                buffers[f"arg{position}"] = Node(described, place)
                entries.append(Node(f"arg{position}", place))
            elif typed := _TYPED.fullmatch(text):
                entries.append(Node({typed[1]: Node(_absolute_if_file(typed[2]), place)}, place))
            else:
                is_null = text.lower() in ("null", "none")
                entries.append(Node(None if is_null else _absolute_if_file(text), place))
        keys["args"] = Node(entries, "--arg")
        if buffers:
            keys["buffers"] = Node(buffers, "--arg")
    return keys


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))


def _absolute_if_file(name: str) -> str:
    return _absolute(name) if name.lower().endswith(".npy") else name
