"""`wavesim exec` on programs, as a process of its own."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from wavesim.arch import load_arch
from wavesim.base.errors import InputError
from wavesim.cli import main
from wavesim.frontends.hip_program.library import library_folder
from wavesim.isa.origin import Origin

ROOT = Path(__file__).parents[2]
COMMAND = [
    sys.executable,
    "-c",
    "import sys, wavesim.cli; sys.exit(wavesim.cli.program())",
    "exec",
    "--arch",
    "gfx942",
]


def as_json(capfd, *words, arch="gfx942"):
    status = main(["exec", "--arch", arch, "--json", *map(str, words)])
    return status, json.loads(capfd.readouterr().out)


def test_arguments_streams_and_status_are_the_programs(program):
    done = subprocess.run(
        [*COMMAND, program, "echo", "--arch", "a b"],
        input="typed\n",
        capture_output=True,
        text=True,
        cwd=ROOT,
    )
    assert (done.returncode, done.stdout) == (7, "--arch|a b|typed\n")
    assert "PROGRAM FAILED" in done.stderr


def test_a_signal_reaches_the_program(program):
    with subprocess.Popen([*COMMAND, program, "await_signal"], stdout=subprocess.PIPE, cwd=ROOT) as process:
        assert process.stdout.readline() == b"ready\n"
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 9


def test_a_crash_leaves_the_report(program, capfd):
    status, report = as_json(capfd, program, "crash")
    assert status == report["exit_status"] == 128 + signal.SIGSEGV
    assert (report["ok"], len(report["launches"])) == (False, 1)


def test_findings_fail_a_program_that_exits_with_zero(program, capfd):
    status, report = as_json(capfd, program, "unordered_streams")
    assert (status, report["verdict"], report["exit_status"]) == (1, "errors found", 0)


@pytest.mark.parametrize("tools", [(), ("--advise", "--banks")])
def test_a_kernel_that_needs_the_host_is_no_fault_of_the_report(program, capfd, tools):
    status, report = as_json(capfd, *tools, program, "kernel_waits_for_the_host")
    assert (status, len(report["launches"])) == (0, 2)


def test_a_program_finds_as_many_gpus_as_are_asked_for(program, capfd):
    _, alone = as_json(capfd, program, "wrong_gpu")
    assert alone["exit_status"] == 3 and "asked for GPU 1" in alone["notes"][0]
    _, report = as_json(capfd, "--gpus", 2, program, "wrong_gpu")
    assert [each["stream"][:5] for each in report["launches"]] == ["GPU 1", "GPU 0"]


def test_the_code_that_was_built_for_the_mode_of_xnack_is_loaded(build, tmp_path, capfd, monkeypatch):
    (source := tmp_path / "main.hip").write_text(
        """#include <hip/hip_runtime.h>
        __global__ void tell(int* out) {
        #ifdef __amdgcn_feature_xnack__
          *out = 10 + __amdgcn_feature_xnack__;
        #endif
        }
        int main() {
          int* out;
          hipHostMalloc(&out, 4), tell<<<1, 1>>>(out), hipDeviceSynchronize();
          return *out;
        }"""
    )
    flags = ["--offload-arch=gfx942:xnack+,gfx942:xnack-"]
    build([source], load_arch("gfx942"), flags, tmp_path / "main")
    for mode in (0, 1):
        monkeypatch.setenv("HSA_XNACK", str(mode))
        assert as_json(capfd, tmp_path / "main")[1]["exit_status"] == 10 + mode


@pytest.mark.parametrize(
    ("header", "hint"), [("cuda_none.h", "hipify"), ("rocnone/a.hpp", "rocnone is a library")]
)
def test_a_missing_header_comes_with_a_hint(build, tmp_path, header, hint):
    (source := tmp_path / "main.cu").write_text(f"#include <{header}>")
    with pytest.raises(InputError, match=hint):
        build([source], load_arch("gfx942"), [], tmp_path / "main")


def test_code_for_another_gpu_is_refused_with_the_reason(program, capfd):
    _, report = as_json(capfd, program, "unwritten_memory", arch="gfx1201")
    assert not report["launches"] and "gfx942" in report["findings"][0]["message"]
    assert report["findings"][0]["severity"] == "error"


def test_the_example_finds_and_fixes_its_conflict(build, capfd, tmp_path):
    source = ROOT / "examples/hip/main.hip"
    status, before = as_json(capfd, "--save-launches", tmp_path, source)
    (launch,) = tmp_path.glob("*/launch.yaml")
    assert main(["run", str(launch), "--json"]) == status == 0
    again = json.loads(capfd.readouterr().out)
    _, after = as_json(capfd, "-D", "PAD=1", source)
    conflicts = [each["lds_conflict_cycles"] for each in (before["launches"][0], again, after["launches"][0])]
    # 64 tiles are read by 16 waves each. All 32 lanes of a half wave meet in one bank, which costs 31 cycles.
    assert conflicts == [64 * 16 * 2 * 31] * 2 + [0]


def test_unchanged_sources_are_not_compiled_again(program, build, tmp_path, monkeypatch):
    monkeypatch.setattr("wavesim.isa.hip_cache.store", lambda *given: pytest.fail("compiled again"))
    sources = [Path(__file__).with_name(name) for name in ("calls.hip", "main.c")]
    build(sources, load_arch("gfx942"), [], tmp_path / "again")
    assert (tmp_path / "again").stat().st_size == Path(program).stat().st_size


def test_a_changed_header_is_compiled_again_and_errors_name_the_line(build, capfd, tmp_path):
    source, header = tmp_path / "main.c", tmp_path / "status.h"
    source.write_text('#include "status.h"\nint main(void) { return STATUS; }\n', encoding="utf-16")
    for status in (4, 5):
        header.write_text(f"#define STATUS {status}\n")
        assert as_json(capfd, source)[0] == status
    header.write_text("")
    status, report = as_json(capfd, source)
    assert status == 2 and "main.c:2" in report["error"]["message"]


@pytest.mark.parametrize(
    ("name", "major"), [("libamdhip64.so.5", 5), ("/nowhere/libamdhip64.so.6", 6), ("libamdhip64.so", 7)]
)
def test_any_process_that_loads_hip_gets_the_simulator(build, capfd, name, major):
    script = f"""if True:
        import ctypes
        hip, version = ctypes.CDLL({name!r}), ctypes.c_int()
        assert hip.hipRuntimeGetVersion(ctypes.byref(version)) == 0
        properties = ctypes.create_string_buffer(792)  # as ROCm 5 lays them out
        assert hip.hipGetDeviceProperties(properties, 0) == 0 and properties.raw[396:403] == b"gfx942\\0"
        raise SystemExit(version.value // 10_000_000)"""
    assert as_json(capfd, sys.executable, "-c", script)[0] == major


@pytest.mark.skipif(
    not os.environ.get("WAVESIM_REAL_HIP") or not shutil.which("cc"), reason="needs AMD's library"
)
def test_a_program_that_was_linked_with_amds_library_and_finds_it_by_rpath(build, capfd, tmp_path):
    real = Path(os.environ["WAVESIM_REAL_HIP"])
    source = (
        "int hipGetDeviceCount(int*); int main(void) { int n; return hipGetDeviceCount(&n) ? 1 : 10 + n; }"
    )
    linking = f"-Wl,--disable-new-dtags,--allow-shlib-undefined,-rpath,{real.parent}"
    subprocess.run(
        ["cc", "-xc", "-", "-xnone", real, linking, "-o", tmp_path / "a"], input=source, text=True, check=True
    )
    assert main(["exec", "--arch", "gfx942", str(tmp_path / "a")]) == 11
    assert "version information" not in capfd.readouterr().err


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_library_for_another_rocm_may_call_hip_as_it_is_loaded(build, tmp_path):
    def link(source, *more):
        command = ["cc", "-xc", "-", "-xnone", "-Wl,--no-as-needed", *more]
        subprocess.run(command, input=source, text=True, check=True)

    library, runtimes = tmp_path / "libearly.so", library_folder()
    early = "int n, hipGetDeviceCount(int*); __attribute__((constructor)) void f() { hipGetDeviceCount(&n); }"
    link(early, "-shared", "-fPIC", runtimes / "libamdhip64.so.5", "-o", library)
    late = "extern int n; int main(void) { return 10 + n; }"
    link(late, runtimes / "libamdhip64.so.7", library, f"-Wl,-rpath-link,{runtimes}", "-o", tmp_path / "a")
    assert main(["exec", "--arch", "gfx942", str(tmp_path / "a")]) == 11


def test_an_error_is_shown_however_many_warnings_come_first(build, tmp_path):
    (source := tmp_path / "main.c").write_text("#warning noise\n" * 40 + "int main() { return absent; }\n")
    with pytest.raises(InputError, match="undeclared identifier 'absent'"):
        build([source], load_arch("gfx942"), [], tmp_path / "main")


def test_a_script_that_loads_hip_itself_is_a_program(build, capfd, tmp_path):
    (script := tmp_path / "count.py").write_text(
        "import ctypes\nhip, count = ctypes.CDLL('libamdhip64.so'), ctypes.c_int()\n"
        "hip.hipGetDeviceCount(ctypes.byref(count))\nraise SystemExit(10 + count.value)"
    )
    assert as_json(capfd, script)[0] == 11


def test_the_compiler_of_a_program_is_not_that_of_its_device_libraries():
    comment = b"\0AMD clang version 20.0.0git\0Debian clang version 22.1.8 (1)\0Linker: LLD 22\0"
    assert Origin(comment).compiler == "Debian clang version 22.1.8"
