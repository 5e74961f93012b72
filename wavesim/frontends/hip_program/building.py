"""Builds a program from its sources, as hipcc would. Each object file is kept in the cache."""

from __future__ import annotations

import hashlib
import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from wavesim.arch import Arch
from wavesim.base.cache import cache_root
from wavesim.base.cores import usable_cores
from wavesim.base.errors import InputError
from wavesim.base.files import read_bytes, read_text
from wavesim.frontends.hip_program.library import MAJORS, library_folder
from wavesim.isa import hip_cache, hip_source
from wavesim.isa.hip_compilation import NEST, CompileError
from wavesim.isa.hip_libraries import INSTALL_HINT, OWN_HEADERS, brings_rocm, find_rocm, rocm_options

_LINKED_SUFFIXES = (".o", ".a")
_DEFAULTS = ("-O3", "-gline-tables-only", "-fno-color-diagnostics", "-Qunused-arguments")
_NO_BUILT_IN_HEADER = "--hiprtc-no-builtin-header"
_NOT_FOR_CLANG = ("--gpu-architecture", "--offload-arch", "-hip-pch", _NO_BUILT_IN_HEADER)
_NAMED = "__wavesim_named_"
_LINK_HINTS = {
    "`main'": "`wavesim run` launches a kernel of a file that has no main()",
    "-lomp": "-fopenmp needs LLVM's OpenMP library, which on Debian is libomp-N-dev for clang-N",
}


class _Toolchain:
    def __init__(self, arch: Arch, flags: Sequence[str]) -> None:
        self.arch, self.flags, self.compiler = arch, list(flags), hip_source.find_compiler()
        # clang refuses the plain target beside one with features, such as gfx90a:xnack+.
        has_features = any(re.match(rf"--offload-arch=(.*,)?{arch.target}:", flag) for flag in flags)
        self.major, self.for_device = None, [] if has_features else [f"--offload-arch={arch.target}"]
        if not brings_rocm(self.compiler):
            if not (rocm := find_rocm(self.compiler)):
                raise InputError(
                    f"building a whole program needs ROCm's headers and device libraries: {INSTALL_HINT}"
                )
            self.major = min(max([*rocm.version, MAJORS[-1]][0], MAJORS[0]), MAJORS[-1])
            self.for_device += rocm_options(self.compiler, rocm, arch, flags)

    def run(self, *arguments: str | Path, folder: Path | None = None) -> subprocess.CompletedProcess[str]:
        try:
            command = [self.compiler, *arguments]
            return subprocess.run(
                command, cwd=folder, input="", capture_output=True, text=True, errors="replace"
            )
        except (OSError, ValueError) as error:
            raise InputError(f"cannot run {self.compiler}: {error}") from None

    def object_of(self, path: Path) -> Path:
        if path.suffix in _LINKED_SUFFIXES:
            read_bytes(path)
            return path
        is_c, flags = path.suffix == ".c", self.flags
        if is_c:
            flags = [flag for flag in flags if not re.match(r"-std=\w+\+\+", flag)]
        language = ["-x", "c"] if is_c else ["-x", "hip", "-std=c++17"]
        command = [*language, *_DEFAULTS, "-iquote", str(path.absolute().parent), *flags]
        command += [each for each in self.for_device if not (is_c and each.startswith("--"))]
        text = f"#line 1 {json.dumps(str(path.absolute()), ensure_ascii=False)}\n{read_text(path)}\n"
        key = [
            self.compiler,
            hip_cache.file_version(self.compiler),
            command,
            text,
            os.getcwd(),
            hip_cache.environment(),
        ]
        output = (
            cache_root() / "hip" / hashlib.sha256(json.dumps(key).encode()).hexdigest()[:32] / "program.o"
        )
        if not hip_cache.is_current(output):
            self._compile(path, command, text.encode(errors="replace"), output)
        return output

    def _compile(self, path: Path, command: list[str], text: bytes, output: Path) -> None:
        started = time.time_ns()
        with tempfile.TemporaryDirectory(prefix="wavesim-") as scratch:
            # A copy, as clang reads only UTF-8.
            source, made, listed = (
                Path(scratch, *NEST, "source"),
                Path(scratch, "made"),
                Path(scratch, "headers"),
            )
            source.parent.mkdir(parents=True)
            source.write_bytes(text)
            listed.touch()
            listing = ("-Xclang", "-header-include-file", "-Xclang", listed, "-Xclang", "-sys-header-deps")
            done = self.run(*command, "-c", source, "-o", made, "-v", *listing)
            if done.returncode or not made.is_file():
                errors = _without_verbose_lines(done.stderr) or f"exit status {done.returncode}"
                raise InputError(hip_source.failure_text(self.compiler, path, self.arch.target, errors))
            names = os.fsdecode(listed.read_bytes()).replace("\\\\", "\\").splitlines()
            headers = [str(Path.cwd() / name) for name in dict.fromkeys(names)]
            inputs = hip_cache.Inputs(text, headers, done.stderr, command, Path.cwd(), started)
            code = made.read_bytes()
        hip_cache.store(output, code, inputs)  # only now, or the scratch files would count as inputs


def _without_verbose_lines(log: str) -> str:
    """What follows the last list of folders that -v gives."""
    return log.rpartition("End of search list.\n")[2].strip()


def build(sources: Sequence[Path], arch: Arch, flags: Sequence[str], executable: Path) -> None:
    libraries, tools = library_folder(), _Toolchain(arch, flags)
    with ThreadPoolExecutor(usable_cores()) as pool:
        objects = list(pool.map(tools.object_of, sources))
    own: list[str | Path] = []
    if tools.major:
        own = [
            "--driver-mode=g++",
            "-no-hip-rt",
            libraries / f"libamdhip64.so.{tools.major}",
            "-pthread",
            "-ldl",
        ]
    device_linking = ["--hip-link", *tools.for_device] if "-fgpu-rdc" in flags else []
    done = tools.run(*objects, *_DEFAULTS, *device_linking, *flags, *own, "-o", executable)
    if done.returncode:
        hint = "".join(f"\nnote: {text}" for sign, text in _LINK_HINTS.items() if sign in done.stderr)
        raise InputError(f"cannot link {', '.join(map(str, sources))}:\n{done.stderr.strip()}{hint}")


def compile_at_run_time(
    arch: Arch,
    name: str,
    files: Mapping[str, str],
    flags: Sequence[str],
    expressions: Sequence[str],
    folder: Path,
) -> tuple[bytes, list[str], str]:
    """For HIPRTC: the code object of the file `name`, the symbol of each expression, and the log."""
    built_in = [] if _NO_BUILT_IN_HEADER in flags else ["-include", str(OWN_HEADERS / "run_time.h")]
    flags = [flag for flag in flags if not flag.startswith(_NOT_FOR_CLANG)]
    tools = _Toolchain(arch, flags)
    pointers = "".join(
        f'\nextern "C" {{ __device__ void* {_NAMED}{number} = (void*)&{each}; }}'
        for number, each in enumerate(expressions)
    )
    with tempfile.TemporaryDirectory(prefix="wavesim-") as scratch:
        root, made = Path(scratch, *NEST), Path(scratch, "made")
        for file, text in files.items():
            path = Path(os.path.normpath(root / file.lstrip("/")))
            if not path.is_relative_to(scratch):
                raise InputError(f"the header {file} cannot have that name")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(os.fsencode(text + pointers * (file == name)))
        command: list[str | Path] = [
            "-x",
            "hip",
            "-std=c++17",
            *_DEFAULTS,
            f"-I{root}",
            *flags,
            *tools.for_device,
        ]
        command += [
            *built_in,
            "--cuda-device-only",
            "--no-gpu-bundle-output",
            root / name,
        ]
        done = tools.run(*command, "-o", made, folder=folder)
        log = done.stderr.replace(f"{root}/", "")
        if done.returncode:
            raise CompileError(log)
        code = tools.run(*command, "-S", "-emit-llvm", "-o", "-", folder=folder).stdout if expressions else ""
        symbols = dict(re.findall(rf"(?m)^@{_NAMED}(\d+) = [^@\n]*@([\w.$]+)", code))
        return made.read_bytes(), [symbols.get(str(number), "") for number in range(len(expressions))], log
