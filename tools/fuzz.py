"""Feed wavesim damaged input: `NUMBA_BOUNDSCHECK=1 python -m tools.fuzz [--inputs N] [--seed S] [KIND...]`.

An input must give a result or a WavesimError. It is a function of its kind and number, and
`--only NUMBER KIND` repeats it with a traceback. Numba's bounds checks do not see the engine's raw
pointers, so registers, LDS, scratch and buffers are put against pages that cannot be touched. Needs Linux.
"""

from __future__ import annotations

import argparse
import collections
import contextlib
import dataclasses
import functools
import gzip
import io
import multiprocessing
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import wavesim
from tests.hardware.profiler_tables import COUNTERS, STATISTICS
from tests.instructions.case import TARGETS, Case
from tests.instructions.families import FAMILIES, cases_of
from tools import mutations
from tools.fuzz_programs import hip_calls, printf, variables
from tools.guard_pages import guarded
from wavesim.api.kernel import Kernel
from wavesim.arch import load_arch
from wavesim.checks.tables import study
from wavesim.cli import replay
from wavesim.engine import residents
from wavesim.isa.loader import assemble, load_program
from wavesim.isa.program import KernelInfo
from wavesim.launchfile.reader import read_launch
from wavesim.report.summary import summarize
from wavesim.runtime.kernel import LoadedKernel
from wavesim.runtime.launch import Launch
from wavesim.timing.tables import build_ops

TESTS = Path(__file__).parent.parent / "tests"
_BUDGET = 5000  # instructions of a wave
_HANG_SECONDS = 20  # of processor time

Random = random.Random


def _guarded_copy(array: np.ndarray, rng: Random) -> np.ndarray:
    copy = guarded(array.nbytes, rng.random() < 0.75).view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


@functools.cache
def _launch_files() -> list[Path]:
    return sorted(TESTS.glob("kernels/*/gfx*.json"))


@functools.cache
def _launch(path: Path) -> Launch:
    return read_launch(path).launch


@functools.cache
def _lines(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").splitlines()


def _run(loaded: LoadedKernel, launch: Launch, rng: Random) -> None:
    kernel = Kernel(loaded)
    buffers = {id(array): _guarded_copy(array, rng) for _, array in launch.arrays}
    args = [dataclasses.replace(each, value=buffers.get(id(each.value), each.value)) for each in launch.args]
    cluster = launch.kernel.info.cluster_size
    grid = launch.grid if cluster else (min(launch.grid[0], 2), 1, 1)
    shape = (grid, launch.block, args, launch.dynamic_lds)
    options: dict[str, Any] = {"threads": 1, "max_instructions": _BUDGET}
    if rng.random() < 0.03:
        str(kernel.banks(*shape, **options))
    else:
        result = kernel.run(*shape, checks=rng.choice((True, "all")), exact=rng.random() < 0.1, **options)
        summarize(result, [])


def kernel(rng: Random, _: Path) -> None:
    """A compiled kernel with edited code or descriptor, through the engine, timing and checks."""
    path = rng.choice(_launch_files())
    launch = _launch(path)
    text = mutations.of_kernel(_lines(path.with_suffix(".s")), path.stem, rng)
    program = assemble(text, path.stem)
    for info in program.kernels[:1]:
        _run(LoadedKernel.alone(program, launch.kernel.arch, info.name), launch, rng)


def _case(rng: Random) -> tuple[Case, str]:
    target = rng.choice(TARGETS)
    cases = cases_of(rng.choice(FAMILIES), target)
    return (rng.choice(cases), target) if cases else _case(rng)


def instruction(rng: Random, _: Path) -> None:
    """An instruction test with other operands, modifiers or values in its registers, through the engine."""
    case, target = _case(rng)
    registers = {name: mutations.of_value(value, rng) for name, value in case.registers.items()}
    lines = case.code.strip().splitlines()
    if rng.random() < 0.7:
        place = rng.randrange(len(lines))
        lines[place] = mutations.of_instruction(lines[place], target, rng)
    buffers = {name: _guarded_copy(array, rng) for name, array in case.buffers.items()}
    with mock.patch("wavesim.runtime.snippet.DEFAULT_BUDGET", _BUDGET):
        wavesim.run_snippet(
            "\n".join(lines), target, registers, buffers=buffers, lds=case.lds, wave_size=case.wave_size
        )


@functools.cache
def _statements(target: str) -> list[list[str]]:
    """The corpus's instructions by mnemonic, so that rare ones are chosen as often as common ones."""
    found: dict[str, list[str]] = {}
    for path in _launch_files():
        for line in _lines(path.with_suffix(".s")) if path.stem == target else ():
            if mutations.INSTRUCTION.match(line):
                found.setdefault(line.split()[0], []).append(line.partition(";")[0])
    return list(found.values())


def statement(rng: Random, _: Path) -> None:
    """An instruction that no wave reaches is still lowered, and studied for timing and checks."""
    target = rng.choice(TARGETS)
    line = mutations.of_instruction(rng.choice(rng.choice(_statements(target))), target, rng)
    if rng.random() < 0.5:
        line = mutations.of_instruction(line, target, rng)
    program, arch = assemble(line, target), load_arch(target)
    build_ops(program.instructions, arch, arch.wave_sizes[0])
    kernel = KernelInfo("k", 0, {}, None, 0, arch.wave_sizes[0], 256, 0, 104, 0, 0)
    study(program, arch, kernel, 256)


def assembly(rng: Random, _: Path) -> None:
    """A piece of compiled or handwritten assembly, through the parser."""
    path = rng.choice(_launch_files())
    lines, target = _lines(path.with_suffix(".s")), path.stem
    if rng.random() < 0.4:
        lines, target = _lines(TESTS / "isa" / "handwritten.s"), "gfx942"
    if rng.random() < 0.995:
        first = rng.randrange(len(lines))
        lines = lines[first : first + rng.randint(1, 8)]
    assemble(mutations.of_text("\n".join(lines), rng), target)


def _damage(sample: Path, folder: Path, rng: Random) -> Path:
    path = folder / f"damaged{sample.suffix}"
    text = mutations.of_text(sample.read_text(encoding="utf-8"), rng)
    data = text.encode(rng.choice(("utf-8",) * 6 + ("utf-16", "cp1252")), errors="replace")
    path.write_bytes(mutations.of_bytes(data, rng) if rng.random() < 0.1 else data)
    return path


def config(rng: Random, folder: Path) -> None:
    load_arch(_damage(TESTS / "arch" / "samples" / "version1.yaml", folder, rng))


def gpu(rng: Random, folder: Path) -> None:
    """A sound kernel on a GPU whose config has an odd number."""
    launch = _launch(rng.choice(_launch_files()))
    arch = launch.kernel.arch
    *sections, key = rng.choice([path for path in arch.provenance if "*" not in path]).split(".")
    setting = f"{key}: {rng.choice((0, 1, 2, 3, 8, 63, 64, 1024, 4096, 'null', 'true', 'false'))}"
    for section in reversed(sections):
        setting = f"{section}: {{{setting}}}"
    (folder / "gpu.yaml").write_text(f"inherits: {arch.target}\n{setting}", encoding="utf-8")
    _run(
        LoadedKernel.alone(launch.kernel.file, load_arch(folder / "gpu.yaml"), launch.kernel.name),
        launch,
        rng,
    )


def _read_launch(path: Path) -> None:
    with mock.patch("wavesim.launchfile.arrays.MAX_ARRAY_BYTES", 1 << 22):
        read_launch(path)


def launch_file(rng: Random, folder: Path) -> None:
    _read_launch(_damage(folder / "launch.yaml", folder, rng))


def arrays(rng: Random, folder: Path) -> None:
    name = rng.choice(("data.npz", "want.npy"))
    whole = (folder / name).read_bytes()
    try:
        (folder / name).write_bytes(mutations.of_bytes(whole, rng))
        _read_launch(folder / "launch.yaml")
    finally:
        (folder / name).write_bytes(whole)


@functools.cache
def _code_object() -> bytes:
    source = TESTS / "kernels" / "hip_scratch_call" / "gfx942.s"
    with tempfile.TemporaryDirectory() as folder:
        command = ["clang-22", "--target=amdgcn-amd-amdhsa", "-mcpu=gfx942", source, "-o", "k"]
        subprocess.run(command, cwd=folder, check=True)
        return Path(folder, "k").read_bytes()


def code_object(rng: Random, folder: Path) -> None:
    (folder / "k.hsaco").write_bytes(mutations.of_bytes(_code_object(), rng))
    load_program(folder / "k.hsaco")


def _replay(path: Path, *options: str) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        command = argparse.ArgumentParser()
        replay.add_arguments(command)
        replay.run(command.parse_args([str(path), *options], argparse.Namespace(json=True)))


def recording(rng: Random, folder: Path) -> None:
    path = _damage(TESTS / "hardware" / "sample-v1.json", folder, rng)
    if rng.random() < 0.05:
        path.write_bytes(mutations.of_bytes(gzip.compress(path.read_bytes(), mtime=0), rng))
    _replay(path, "--memory", rng.choice(("recorded", "model")))


def table(rng: Random, folder: Path) -> None:
    (folder / "table.csv").write_text(rng.choice((COUNTERS, STATISTICS)), encoding="utf-8")
    _replay(_damage(folder / "table.csv", folder, rng))


# Each kind's share of 1,000 inputs. The slower ones get fewer.
SHARES: dict[Callable[[Random, Path], None], int] = {
    assembly: 340,
    statement: 200,
    printf: 60,
    variables: 40,
    hip_calls: 40,
    instruction: 90,
    config: 70,
    table: 60,
    recording: 40,
    launch_file: 30,
    kernel: 15,
    arrays: 7,
    gpu: 4,
    code_object: 4,
}
KINDS = {kind.__name__: kind for kind in SHARES}


@contextlib.contextmanager
def workspace() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield shutil.copytree(TESTS / "launchfile" / "version1", Path(folder, "fuzz"))


def attempt(kind: str, number: int, folder: Path) -> str:
    """How an input ended: "result", or the name of its WavesimError. Anything else is raised."""
    rng = Random(f"{kind} {number}")

    def guarded_words(words: int) -> np.ndarray:
        return guarded(4 * words, rng.random() < 0.75).view(np.uint32)

    try:
        with mock.patch.object(residents, "aligned_words", guarded_words), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            KINDS[kind](rng, folder)
    except wavesim.WavesimError as error:
        return type(error).__name__
    return "result"


def _work(kind: str, numbers: range, current: Any, failures: Any) -> None:
    outcomes: collections.Counter[str] = collections.Counter()
    places, start = set(), time.process_time()
    with workspace() as folder:
        for current.value in numbers:
            signal.setitimer(signal.ITIMER_PROF, _HANG_SECONDS)
            try:
                outcomes[attempt(kind, current.value, folder)] += 1
            except Exception as error:
                failures.value += 1
                frame = traceback.extract_tb(error.__traceback__)[-1]
                if (place := f"{frame.filename}:{frame.lineno}") not in places:
                    places.add(place)
                    print(f"FAILED {kind} {current.value}: {place}: {error!r:.200}", flush=True)
    counts = ", ".join(f"{count:,} {name}" for name, count in sorted(outcomes.items()))
    print(f"{kind}: {len(numbers):,} inputs in {time.process_time() - start:.0f} s: {counts}", flush=True)


def campaign(kind: str, numbers: range) -> int:
    """The number of failures. A child does the work, so that a crash or a hang is just one more."""
    context = multiprocessing.get_context("fork")
    current, failures = context.RawValue("q"), context.RawValue("q")
    while numbers:
        child = context.Process(target=_work, args=(kind, numbers, current, failures))
        child.start()
        child.join()
        if not child.exitcode:
            break
        ending = "hangs" if child.exitcode == -signal.SIGPROF else f"ends with status {child.exitcode}"
        print(f"FAILED {kind} {current.value}: {ending}", flush=True)
        failures.value += 1
        numbers = range(max(current.value, numbers.start) + 1, numbers.stop)
    return failures.value


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=f"of {', '.join(KINDS)}; by default all")
    parser.add_argument("--inputs", type=int, default=100_000, help="of all kinds together")
    parser.add_argument("--seed", type=int, default=0, help="the number of the first input")
    parser.add_argument("--only", type=int, metavar="NUMBER", help="run one input, in this process")
    options = parser.parse_args()
    if unknown := set(options.kinds) - set(KINDS):
        parser.error(f"there is no kind '{min(unknown)}'")
    kinds = options.kinds or list(KINDS)
    if options.only is not None:
        with workspace() as folder:
            print(*(attempt(kind, options.only, folder) for kind in kinds))
        return 0
    # Compiling would look like a hang.
    launch = _launch(TESTS / "kernels" / "hip_transpose_naive" / "gfx942.json")
    Kernel(launch.kernel).banks(launch.grid, launch.block, launch.args)
    _replay(TESTS / "hardware" / "sample-v1.json")
    whole = sum(SHARES[KINDS[kind]] for kind in kinds)
    counts = {kind: -(-options.inputs * SHARES[KINDS[kind]] // whole) for kind in kinds}
    failures = sum(campaign(kind, range(options.seed, options.seed + counts[kind])) for kind in kinds)
    print(f"{sum(counts.values()):,} inputs, {failures:,} failures")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
