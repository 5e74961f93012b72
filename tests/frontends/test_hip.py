import json
from pathlib import Path

import numpy as np
import pytest

import wavesim
from tests.paths import EXAMPLES
from wavesim.cli import main
from wavesim.isa import hip_source
from wavesim.isa.hip_libraries import find_rocm
from wavesim.launchfile.reader import read_launch

pytestmark = pytest.mark.usefixtures("compiler_log")
EXAMPLE = EXAMPLES / "hip"
FILL = "// Größe\n__global__ void fill(int* out) {\n  out[threadIdx.x] = VALUE;\n}\n"
WITH_HOST_CODE = """#include <hip/hip_runtime.h>
#include <algorithm>
#include <iostream>
#define CHECK(call) if (hipError_t error = call) { std::cerr << hipGetErrorString(error); exit(1); }
template <int N> __global__ void fill(int* out) {
  assert(blockDim.x <= 4);
  if (blockDim.x == 3) printf("%d\\n", out[0]);
  out[threadIdx.x] = std::max(N, 2) + std::sqrt(16.f) + std::abs(-1);
}
int main() {
  int* out;
  CHECK(hipMalloc((void**)&out, 16));
  hipLaunchKernelGGL(HIP_KERNEL_NAME(fill<7>), dim3(1), dim3(4), 0, 0, out);
  printf("%f\\n", sqrtf(rand()) + max(1, 2));
  CHECK(hipDeviceSynchronize());
}
"""


def load(text, encoding="utf-8", arch="gfx942", **options):
    Path("my kernel.hip").write_bytes(text.encode(encoding))
    return wavesim.load("my kernel.hip", arch=arch, **options)


def filled(kernel, threads=4):
    out = np.zeros(8, np.int32)
    kernel.run(1, threads, [out], timing=False)
    return out[0]


def test_a_file_with_host_code_runs_and_its_assertion_faults_on_its_line(
    capsys, monkeypatch, llvm_tool, rocm_headers
):
    monkeypatch.setenv("WAVESIM_HIP_COMPILER", llvm_tool("clang"))
    monkeypatch.setattr(hip_source, "find_rocm", find_rocm)
    kernel = load(WITH_HOST_CODE)
    assert filled(kernel) == 12
    with pytest.raises(wavesim.KernelFault, match=r"my kernel\.hip:6"):
        filled(kernel, 8)
    filled(kernel, 3)
    assert capsys.readouterr().out == "0\n" * 3


def test_printf_without_rocm_says_what_it_needs():
    with pytest.raises(wavesim.KernelFault, match=r"printf.*ROCm"):
        filled(load(WITH_HOST_CODE), 3)


def test_a_file_may_have_its_own_stand_ins():
    own = "struct float4 { int only; };\n__attribute__((global)) void fill(float4* out) { out->only = 5; }"
    assert filled(load(own)) == 5


def test_the_cache_follows_headers_and_defines(compiler_log):
    header, source = Path("a #1.h"), '#include "a #1.h"\n' + FILL.replace("\n", "\r\n")
    header.write_text("#define VALUE (10 + MORE)")
    values = [filled(load(source, "utf-16", defines={"MORE": more})) for more in (True, True, 2)]
    compilations = compiler_log.read_text().count("-dependency-file")
    assert (values, compilations) == ([11, 11, 12], 2)
    header.write_text("#define VALUE (20 + MORE)")
    assert filled(load(source, "utf-16", defines={"MORE": 2})) == 22


@pytest.mark.parametrize(
    "text, options, message",
    [
        (FILL, {}, r"my kernel\.hip:3:\d+: error: use of undeclared identifier 'VALUE'"),
        ("#define VALUE 1\n" + FILL, {"defines": {"VALUE": 2}}, "'VALUE' macro redefined"),
        ("template <int> __global__ void k() {}", {}, "templates that nothing instantiates"),
        (FILL, {"arch": None}, "needs an arch"),
        (FILL, {"defines": {"A B": 1}}, "not the name of a macro"),
        (FILL, {"flags": "-O2"}, "list of strings"),
    ],
)
def test_bad_source_is_refused(text, options, message):
    with pytest.raises(wavesim.InputError, match=message):
        load(text, **options)


def test_no_compiler_is_a_message_with_the_remedy(monkeypatch, tmp_path):
    monkeypatch.delenv("WAVESIM_HIP_COMPILER")
    for name in ("PATH", "ROCM_PATH"):
        monkeypatch.setenv(name, str(tmp_path))
    with pytest.raises(wavesim.InputError, match="apt install clang"):
        load(FILL)


def test_the_command_line_adds_to_a_launch_files_defines():
    Path("include").mkdir()
    Path("include/value.h").write_text("#define VALUE (A * 10 + B)")
    Path("k.hip").write_text("#include <value.h>\n" + FILL)
    Path("k.yaml").write_text(
        "{code: k.hip, arch: gfx1100, grid: 1, block: 4, defines: {A: 4, B: 1}, flags: -O2 -ffast-math,\n"
        " buffers: {out: {dtype: i32, shape: 4}}, args: [out]}"
    )
    assert main(["run", "k.yaml", "-DB=2", "-I", "include", "--save", "out.npz", "--timing", "off"]) == 0
    assert np.load("out.npz")["out"].tolist() == [42] * 4


@pytest.mark.parametrize("flag", ["-fplugin=x", "-Xclang", "-o out.s", "-mllvm -info-output-file=x", "@more"])
def test_a_launch_file_has_only_plain_flags(flag):
    Path("k.hip").write_text(FILL)
    Path("k.json").write_text(json.dumps({"code": "k.hip", "grid": 1, "block": 1, "flags": [flag]}))
    with pytest.raises(wavesim.InputError, match=r"k\.json:1: .* not one of the flags allowed"):
        read_launch(Path("k.json"))


def test_the_example_goes_from_source_to_a_fix_that_works(capsys):
    shape = ["--arch", "gfx942", "--grid", "2", "--block", "64", "--arg", "f32[128,32]", "f32[128]"]
    assert main(["banks", str(EXAMPLE / "row_sums.hip"), *shape]) == 0
    report = capsys.readouterr().out
    assert "row_sums.hip:21" in report and "i + i / 32 * 4" in report
    assert main(["run", str(EXAMPLE / "row_sums.yaml"), "-DPAD=4", "--json"]) == 0
    fixed = json.loads(capsys.readouterr().out)
    assert (fixed["verdict"], fixed["lds_conflict_cycles"]) == ("pass", 0)
