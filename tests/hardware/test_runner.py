"""The way to a GPU, against the stand-in for HIP and against the real library without a device."""

import ctypes
import dataclasses
import io
import math
import os

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

import wavesim
import wavesim.compiler as wc
from tests.paths import TRANSPOSE
from wavesim.arch import load_arch
from wavesim.gpu import hip, runner
from wavesim.gpu.jobs import Device, Outcome, Plan
from wavesim.gpu.staging import Staged
from wavesim.isa import toolchain
from wavesim.runtime.launch import Launch
from wavesim.runtime.options import Options
from wavesim.validate.capture.stored import read_capture
from wavesim.validate.dialect import Dialect, Handwritten

ADD_ONE = """
s_load_dwordx2 s[4:5], s[0:1], 0
s_waitcnt lgkmcnt(0)
{follow}
v_lshlrev_b32 v0, 2, v0
global_load_dword v1, v0, s[4:5]
s_waitcnt vmcnt(0)
v_add_u32 v1, 1, v1
global_store_dword v0, v1, s[4:5]
"""


def add_one(folder, follow=""):
    text = Dialect(load_arch("gfx942")).module([Handwritten("k", ADD_ONE.format(follow=follow), 1)], 64)
    (folder / "k.s").write_text(text)
    return wavesim.load(folder / "k.s")


@pytest.fixture
def job(tmp_path, stand_in):
    job = Staged(
        Launch.checked(add_one(tmp_path)._loaded, 1, 64, [np.arange(64, dtype=np.int32)], 0, Options())
    ).job
    return dataclasses.replace(job, memories=[*job.memories, 16])


@pytest.fixture
def real_hip(monkeypatch):
    library = os.environ.get("WAVESIM_REAL_HIP") or pytest.skip("WAVESIM_REAL_HIP does not name libamdhip64")
    monkeypatch.setenv("WAVESIM_HIP_LIBRARY", library)
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "-1")
    return library


def test_no_library(as_json, monkeypatch, tmp_path):
    monkeypatch.setenv("WAVESIM_HIP_LIBRARY", str(tmp_path / "libamdhip64.so"))
    status, report = as_json("capture", TRANSPOSE / "naive.yaml", "-o", tmp_path / "out")
    assert status == 2 and "cannot load the HIP library" in report["error"]["message"]
    assert not list(tmp_path.iterdir())


def test_real_library_without_a_device(real_hip, as_json, tmp_path):
    """Every entry point is resolved before the devices are counted."""
    status, report = as_json("capture", TRANSPOSE / "naive.yaml", "-o", tmp_path / "out")
    assert status == 2 and "HIP finds no AMD GPU (hipErrorNoDevice" in report["error"]["message"]


def test_a_missing_entry_point_is_named(quick_stand_in, monkeypatch):
    monkeypatch.setitem(hip.ENTRY_POINTS, "hipFromTheFuture", ())
    with pytest.raises(wavesim.InputError, match="lacks hipFromTheFuture"):
        runner.find_device()


def test_properties_are_laid_out_as_in_the_header(stand_in):
    fields = [getattr(hip.Properties, name) for name in ("clockRate", "multiProcessorCount", "gcnArchName")]
    ours = [ctypes.sizeof(hip.Properties), *(field.offset for field in fields)]
    assert ours == list((ctypes.c_int * 4).in_dll(ctypes.CDLL(stand_in), "standInProperties"))


def test_the_device_must_run_the_target(quick_stand_in, monkeypatch):
    monkeypatch.setenv("STAND_IN_TARGETS", "gfx1100,gfx942:xnack-")
    assert runner.find_device(None, "gfx942").index == 1
    for index, target, message in (
        (0, "gfx942", "device 0 does not"),
        (2, None, "no device 2"),
        (None, "gfx950", "no device runs"),
    ):
        with pytest.raises(wavesim.InputError, match=message):
            runner.find_device(index, target)


@pytest.mark.parametrize(
    ("name", "target", "units", "clock", "config"),
    [
        ("AMD Instinct MI325X", "gfx942", 304, 2100, "mi325x"),
        ("AMD Radeon Graphics", "gfx942", 228, 2100, "mi300a"),
        ("AMD Radeon Graphics", "gfx950", 256, 2200, "mi350x"),
    ],
)
def test_a_device_gets_its_own_config(name, target, units, clock, config):
    facts = {"index": 0, "hip_version": "7", "rocm_version": None, "is_hardware": True}
    device = Device(name=name, target_id=target, compute_units=units, clock_mhz=clock, **facts)
    assert runner.stock_config(device) == config


def test_a_failure_of_any_call_is_reported_and_frees_the_rest(quick_stand_in, tmp_path, monkeypatch):
    monkeypatch.setenv("STAND_IN_LAUNCH", "skip")
    variable = ".data\n.type count,@object\ncount: .long 0\n.size count, 4\n.text"
    launch = Launch.checked(add_one(tmp_path, variable)._loaded, 1, 64, [np.int32([0])], 0, Options())
    job = Staged(launch).job
    job = dataclasses.replace(job, memories=[*job.memories, 16])
    library, device, failed = ctypes.CDLL(quick_stand_in), runner.find_device(), set()
    calls, failing, status, live = (
        ctypes.c_int.in_dll(library, f"standIn{name}") for name in ("Calls", "FailingCall", "Status", "Live")
    )
    for plan in (Plan(), Plan(graph=True)):
        calls.value, status.value = 0, 2
        runner.run_jobs(device, [job], plan)
        try:
            for failing.value in range(1, calls.value + 1):
                calls.value = live.value = 0
                with pytest.raises(wavesim.InputError) as raised:
                    runner.run_jobs(device, [job], plan)
                name = ctypes.c_char_p.in_dll(library, "standInFailed").value.decode()
                assert str(raised.value) == f"{name} failed with hipErrorOutOfMemory (2)"
                assert live.value == name.endswith(("Destroy", "Free", "Unload")), name
                failed.add(name)
        finally:
            failing.value = 0
    assert failed == set(hip.ENTRY_POINTS) - {"hipGetErrorName"}


def test_the_timeout_is_for_launches_and_not_for_a_profilers_decoding(stand_in, job, monkeypatch):
    monkeypatch.setenv("STAND_IN_LAUNCH", "skip")
    device, slow = runner.find_device(), ["sh", "-c", '"$@" && sleep 6', "profiler"]
    assert len(runner.run_jobs(device, [job], Plan(timeout=4), slow)) == 1
    monkeypatch.setattr(runner, "_DECODING_SECONDS", 0.1)
    with pytest.raises(wavesim.InputError, match="sh was still at work"):
        runner.run_jobs(device, [job], Plan(timeout=4), slow)


def test_code_for_a_sister_gpu_is_rebuilt_or_refused(quick_stand_in, kernels, as_json, tmp_path, monkeypatch):
    monkeypatch.setenv("STAND_IN_TARGETS", "gfx1101")
    folder = kernels / "hip_saxpy_tail"
    status, _ = as_json("capture", folder / "gfx1100.json", "--arch", "rx7800xt", "-o", tmp_path / "c")
    assert status == 0 and read_capture(tmp_path / "c").job.code_object[48] == 0x46
    built = toolchain.code_object((folder / "gfx1100.s").read_text(), "saxpy", "gfx1100", 32)
    with pytest.raises(wavesim.InputError, match="built for gfx1100, and HIP does not load that on gfx1101"):
        toolchain.code_object(built, "saxpy", "gfx1101", 32)
    job = dataclasses.replace(read_capture(tmp_path / "c").job, code_object=built)
    with pytest.raises(wavesim.InputError, match="hipErrorNoBinaryForGpu"):
        runner.run_jobs(runner.find_device(), [job], Plan())


@pytest.mark.parametrize(("how", "message"), [("hang", "no launch in 4 s"), ("abort", "Memory access fault")])
def test_a_hang_or_a_fault_ends_only_the_worker(stand_in, job, monkeypatch, how, message):
    device = runner.find_device()
    monkeypatch.setenv("STAND_IN_LAUNCH", how)
    with pytest.raises(wavesim.KernelFault, match=message):
        runner.run_jobs(device, [job], Plan(timeout=4 if how == "hang" else 60))


def test_jobs_go_on_after_one_that_faults(quick_stand_in, job):
    stray = dataclasses.replace(job, argument_pointers=[])
    results = runner.run_each(runner.find_device(), [job, stray, job], Plan())
    assert list(map(type, results)) == [Outcome, wavesim.KernelFault, Outcome]


@pytest.mark.parametrize("graph", [False, True])
def test_inputs_are_restored_between_launches(quick_stand_in, job, graph):
    [outcome] = runner.run_jobs(runner.find_device(), [job], Plan(warmups=1, repeats=3, kept=2, graph=graph))
    assert [run[0] for run in outcome.outputs] == [np.arange(1, 65, dtype=np.int32).tobytes()] * 2
    assert len(outcome.microseconds) == 3 and min(outcome.microseconds) > 0


def test_one_option_sends_a_launch_to_a_worker_process(stand_in, tmp_path):
    data = np.arange(128, dtype=np.int32)
    result = add_one(tmp_path).run(1, 64, [data[32:]], device=0)
    assert data.tolist() == [*range(32), *range(33, 97), *range(96, 128)]
    assert "NOT HARDWARE" in result.device and result.microseconds > 0


@wc.kernel
def scale(source: wc.Tensor, target: wc.Tensor):
    target[wc.thread_idx.x] = 3 * source[wc.thread_idx.x]


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
def test_one_option_sends_the_bundled_compilers_launch(quick_stand_in, monkeypatch, target):
    monkeypatch.setenv("STAND_IN_TARGETS", target)
    source, columns = np.arange(64, dtype=np.float32), np.zeros((64, 2), np.float32)
    result = scale(source, columns[:, 1]).launch(grid=1, block=64, arch=target, device=0)
    assert columns.tolist() == [[0, 3 * n] for n in range(64)] and "NOT HARDWARE" in result.device


def test_the_bundled_compiler_sends_torch_tensors(quick_stand_in):
    torch = pytest.importorskip("torch")
    source, columns = torch.arange(64.0), torch.zeros(64, 2)
    scale(source, columns[:, 1]).launch(grid=1, block=64, arch="gfx942", device=0)
    assert columns.tolist() == [[0, 3 * n] for n in range(64)]


def test_one_option_sends_tritons_launches(quick_stand_in):
    torch = pytest.importorskip("torch")
    from tests.hardware.triton_kernel import double

    with wavesim.simulate("gfx942", device=0) as session:
        data = torch.arange(128, dtype=torch.float32, device="cuda")
        double[(2,)](data, 64)
        assert data.tolist() == list(range(0, 256, 2))
    assert not session.results and ["NOT HARDWARE" in each.device for each in session.device_results] == [
        True
    ]
    with pytest.raises(wavesim.InputError, match="needs the simulator"):
        session.assert_no_findings()


def test_a_pointer_in_a_buffer_is_translated_and_comes_back(quick_stand_in, tmp_path):
    data = np.zeros(72, np.int32)
    table = np.array([data.ctypes.data + 32], np.uint64)
    kernel = add_one(tmp_path, "s_load_dwordx2 s[4:5], s[4:5], 0\ns_waitcnt lgkmcnt(0)")
    kernel.run(1, 64, [table], reachable=[data], device=0)
    assert data.tolist() == [0] * 8 + [1] * 64 and table[0] == data.ctypes.data + 32


def test_a_gpu_gets_the_code_that_was_loaded_though_its_file_has_changed(quick_stand_in, tmp_path):
    kernel = add_one(tmp_path)
    add_one(tmp_path, "s_endpgm")
    numbers = np.zeros(64, np.int32)
    kernel.run(1, 64, [numbers], device=0)
    assert (numbers == 1).all()


@pytest.mark.parametrize(("name", "most"), [("tl_softmax/gfx1100", 63), ("tl_matmul_f16/gfx1201", 255)])
def test_assembly_from_a_newer_llvm_is_built(kernels, llvm_tool, name, most):
    llvm_tool("llvm-mc"), llvm_tool("ld.lld")
    text = (kernels / f"{name}.s").read_text()
    assert "instprefsize(" in text and '"amdgpu1' in text
    for padding in (0, 40_000):
        padded = text.replace(".Lfunc_end0:", f".fill {padding}\n.Lfunc_end0:")
        file = ELFFile(io.BytesIO(toolchain.code_object(padded, name, name.partition("/")[2], 32)))
        [symbol] = file.get_section_by_name(".symtab").get_symbol_by_name(name.partition("/")[0])
        resources = int.from_bytes(file.get_section_by_name(".rodata").data()[44:48], "little")
        assert resources >> 4 & most == min(math.ceil(symbol["st_size"] / 128), most)
