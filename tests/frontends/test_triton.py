"""Triton kernels, launched as on a GPU."""

import math
import tracemalloc
from collections import namedtuple

import numpy as np
import pytest

import wavesim
from tests.instructions.case import TARGETS
from wavesim.arch import load_arch
from wavesim.launchfile.reader import read_launch

torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")
tl = pytest.importorskip("triton.language")
TensorDescriptor = pytest.importorskip("triton.tools.tensor_descriptor").TensorDescriptor
axpy = pytest.importorskip("tests.frontends.triton_kernels").axpy
EVENT_MICROSECONDS = load_arch("mi300x").timing.dispatch.event_microseconds


@pytest.mark.parametrize("arch", TARGETS)
def test_one_kernel_runs_on_every_target(arch):
    with wavesim.simulate(arch) as session:
        x, y = torch.arange(1000.0, device="cuda"), torch.ones(1000, device="cuda")
        compiled = axpy[(4,)](x, y, 2.0, 1000, 1, BLOCK=256)
        assert torch.equal(y, 2 * x + 1)
    assert compiled.metadata.target.arch == arch
    [result] = session.results
    assert result.grid == (4, 1, 1) and result.cycles > 0 and not result.findings


def test_triton_sees_a_hip_gpu_only_within_a_session():
    from triton.language.target_info import current_target

    before = current_target()
    with wavesim.simulate("mi355x"):
        assert (current_target().backend, current_target().arch) == ("hip", "gfx950")
    assert current_target() == before


def test_arguments_are_specialised_as_in_a_real_launch(session):
    x, y = np.ones(1025, np.float32), np.zeros(1024, np.float32)
    aligned = axpy[(1,)](x, y, 1.0, 1024, 1, BLOCK=1024).asm["amdgcn"]
    shifted = axpy[(1,)](x[1:], y, 1.0, 1024, 1, BLOCK=1024).asm["ttir"]
    assert aligned.count("buffer_load_dwordx4") == 2
    assert "%x: !tt.ptr<f32> {tt.pointer_range" in shifted and (y == 2).all()


@pytest.mark.parametrize("library", [np, torch])
def test_views_and_aliases_share_memory(session, library):
    memory = library.arange(0, 400, dtype=library.float32)
    axpy[(1,)](memory[1::3], memory[300:], -1.0, 100, 3, BLOCK=128)
    assert memory.tolist() == [*range(300), *(300 + i - (1 + 3 * i) for i in range(100))]


def test_an_overrun_is_a_fault_that_names_the_tensor_and_the_line(session):
    with pytest.raises(wavesim.KernelFault, match=r"(?s)triton_kernels\.py:\d+.* x\b"):
        axpy[(1,)](torch.ones(100), torch.ones(128), 1.0, 128, 1, BLOCK=128)


def test_a_read_only_array_is_not_written(session):
    x, y = np.ones(128, np.float32), np.ones(128, np.float32)
    y.flags.writeable = False
    with pytest.raises(wavesim.KernelFault, match="read-only"):
        axpy[(1,)](x, y, 1.0, 128, 1, BLOCK=128)


def test_hipblaslt_multiplies_on_the_host(session):
    blas = triton._C.libtriton.amd.hipblas.HipblasLt(torch.empty(16, device="cuda"))
    a, b = (torch.tensor(rows, device="cuda").half() for rows in ([[1, 2]], [[3, 4], [5, 6]]))
    c = torch.empty(1, 2, dtype=torch.half, device="cuda")
    blas.matmul(a, b, c)
    assert c.tolist() == [[11, 17]]
    blas.gemm(a, b, c, c, 2, -3)
    assert c.tolist() == [[-11, -17]]


def test_an_empty_grid_launches_nothing(session):
    axpy[(0,)](torch.ones(0), torch.ones(0), 1.0, 0, 1, BLOCK=128)
    assert session.results == []


@triton.jit
def store_scalars(out, half: tl.float16, brain: tl.bfloat16, small: tl.int8, flag, wide, pair):
    tl.store(out, half)
    tl.store(out + 1, brain)
    tl.store(out + 2, small)
    tl.store(out + 3, flag)
    tl.store(out + 4, wide)
    tl.store(out + 5, tl.load(pair.numbers) * pair.factor)


def test_scalars_and_tuples(session):
    out, pair = np.zeros(6), namedtuple("Pair", "numbers factor")(np.array([3.0]), -7)
    store_scalars[(1,)](out, 0.25, -1.5, -3, True, 1 << 40, pair)
    assert out.tolist() == [0.25, -1.5, -3, 1, 1 << 40, -21]


@triton.jit
def sum_each(table, out):
    row = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    tl.store(out + tl.program_id(0), tl.sum(tl.load(row + tl.arange(0, 64))))


def launch_with_a_table():
    rows = [torch.full((64,), value, device="cuda") for value in (1.0, 2.0, 3.0)]
    out = torch.zeros(3, device="cuda")
    addresses = [rows[0].data_ptr(), rows[1].data_ptr(), rows[2].untyped_storage().data_ptr()]
    sum_each[(3,)](torch.tensor(addresses, device="cuda"), out)
    return "out", out.numpy(), np.array([64, 128, 192], np.float32)


@triton.jit
def double_tiles(source, out):
    destination = tl.make_tensor_descriptor(out, [24, 32], [32, 1], [16, 32])
    row = tl.program_id(0) * 16
    destination.store([row, 0], 2 * source.load([row, 0]))


def launch_with_descriptors():
    triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device="cuda"))
    x, out = torch.arange(24 * 48.0).reshape(24, 48)[:, 16:], torch.zeros(24, 32)
    double_tiles[(2,)](TensorDescriptor.from_tensor(x, [16, 32]), out)
    return "out", out.numpy(), 2 * x.numpy()


def launch_with_views():
    memory = np.arange(256, dtype=np.float32)
    axpy[(1,)](memory, memory[128:], 0.5, 128, 1, BLOCK=128)
    return "x", memory, np.r_[0:128, 128 + 1.5 * np.arange(128)].astype(np.float32)


@pytest.mark.parametrize(
    ("arch", "launch"),
    [
        ("mi325x", launch_with_views),
        ("gfx942", launch_with_a_table),
        ("gfx942", launch_with_descriptors),
        ("gfx1250", launch_with_descriptors),
    ],
)
def test_a_launch_runs_and_so_does_its_launch_file(arch, launch, tmp_path):
    with wavesim.simulate(arch, save_launches=tmp_path) as session:
        name, got, expected = launch()
    assert (got == expected).all()
    [file] = tmp_path.glob("1-*/launch.yaml")
    saved = read_launch(file)
    result = saved.run()
    assert saved.buffers[name].tobytes() == expected.tobytes()
    assert (result.instructions, result.arch.name) == (session.results[0].instructions, session.arch)


def test_a_launch_that_faults_is_saved_too(tmp_path):
    with pytest.raises(wavesim.KernelFault), wavesim.simulate("gfx942", save_launches=tmp_path):
        axpy[(1,)](torch.ones(100), torch.ones(128), 1.0, 128, 1, BLOCK=128)
    with pytest.raises(wavesim.KernelFault):
        read_launch(tmp_path / "1-axpy" / "launch.yaml").run()


def test_benchmarks_and_events_give_the_predicted_time(session):
    x, y = torch.ones(1024), torch.ones(1024)
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    axpy[(1,)](x, y, 1.0, 1024, 1, BLOCK=1024)
    end.record()
    milliseconds = pytest.approx((session.results[0].microseconds + EVENT_MICROSECONDS) / 1000)
    assert start.elapsed_time(end) == milliseconds
    axpy[(1,)](x, y, 1.0, 1024, 1, BLOCK=1024)
    warm = pytest.approx(session.results[1].microseconds / 1000)
    with wavesim.simulate("gfx942", timing=False) as untimed:
        for bench, expected in (
            (triton.testing.do_bench, milliseconds),
            (triton.testing.do_bench_cudagraph, warm),
        ):
            times = bench(lambda: axpy[(1,)](x, y, 1.0, 1024, 1, BLOCK=1024), quantiles=[0.5, 0.2])
            assert times == [expected] * 2
        assert math.isnan(triton.testing.do_bench(lambda: x + y))
    assert untimed.results == []


@triton.autotune([triton.Config({"BLOCK": size}) for size in (64, 4096)], key=["n"], restore_value=["x"])
@triton.jit
def increment(x, n, BLOCK: tl.constexpr):
    for start in range(0, n, BLOCK):
        at = start + tl.arange(0, BLOCK)
        tl.store(x + at, tl.load(x + at) + 1)


def test_autotuning_picks_the_faster_config_for_each_gpu():
    x = np.zeros(4096, np.float32)
    for arch, trials in (("mi300x", 2), ("mi325x", 2), ("mi300x", 0)):
        with wavesim.simulate(arch) as session:
            increment[(1,)](x, 4096)
        assert increment.best_config.kwargs == {"BLOCK": 4096}
        assert (len(session.results), len(session._stream.trials)) == (1, trials)
    assert (x == 3).all()
    assert not increment.cache, "a real GPU must tune for itself"


def test_a_graph_runs_when_it_is_replayed(session):
    x, y = torch.ones(128, device="cuda"), torch.zeros(128, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.stream(torch.cuda.Stream()), torch.cuda.graph(graph):
        axpy[(1,)](x + 1, y, 1.0, 128, 1, BLOCK=128)
        y.mul_(10)
        total = y.sum()
    assert not y.any() and not session.results
    graph.replay()
    x.fill_(4)
    graph.replay()
    assert total.item() == 128 * (20 + 5) * 10 and len(session.results) == 2


def test_a_graph_holds_an_operator_whose_kernel_makes_indices(session):
    @torch.library.custom_op("wavesim_test::doubled", mutates_args=())
    def doubled(x: torch.Tensor) -> torch.Tensor:
        y = torch.zeros_like(x)
        axpy[(1,)](x, y, 2, 128, 1, BLOCK=128)
        return y

    x, table = torch.full((128,), 999.0, device="cuda"), torch.arange(8, device="cuda") * 10
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        found = table[doubled(x).long()]
    x.fill_(3)
    graph.replay()
    assert (found == 60).all() and len(session.results) == 1


def test_a_graph_cannot_hold_a_tuning(session):
    tuned = triton.autotune([triton.Config({"BLOCK": block}) for block in (64, 128)], key=["n"])(axpy)
    x = torch.ones(64, device="cuda")
    with pytest.raises(wavesim.InputError, match="first tuning"), torch.cuda.graph(torch.cuda.CUDAGraph()):
        tuned[(1,)](x, x, 2.0, 64, 1)


def test_what_a_graph_allocates_is_unwritten(session):
    y = torch.zeros(128, device="cuda")
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        axpy[(1,)](torch.empty_like(y), y, 2.0, 128, 1, BLOCK=128)
    graph.replay()
    assert [each.kind for each in session.findings] == ["uninitialized"]


def test_too_much_lds_is_out_of_resources(session):
    from triton.experimental import gluon
    from triton.experimental.gluon import language as gl

    @gluon.jit
    def hoard(out):
        layout: gl.constexpr = gl.BlockedLayout([1], [64], [4], [0])
        tiles = gl.allocate_shared_memory(gl.int32, [128, 256], gl.SwizzledSharedLayout(1, 1, 1, [0]))
        gl.store(out + gl.arange(0, 256, layout), tiles.index(127).load(layout))

    with pytest.raises(triton.runtime.OutOfResources, match="65536"):
        hoard[(1,)](np.zeros(256, np.int32))


def test_a_long_session_cuts_later_timelines_short_but_for_the_longest(session, monkeypatch):
    monkeypatch.setattr("wavesim.api.stream._TIMELINE_ENTRIES", 1)
    monkeypatch.setattr("wavesim.api.stream._SHORT_TIMELINE", 10)
    x, y = torch.ones(2, 4096, device="cuda")
    for block in (256, 256, 4096):
        axpy[(1,)](x, y, 2.0, block, 1, BLOCK=block)
    first, second, _ = session.results
    assert [result.profile.timelines[0].complete for result in session.results] == [True, False, True]
    assert second.cycles < first.cycles and second.figure().axes  # its caches are warm


def test_tuning_runs_only_a_sample_but_do_bench_and_the_choice_run_whole(session):
    configs = [triton.Config({"BLOCK": block}) for block in (64, 128)]
    tuned = triton.autotune(configs, key=["n"], restore_value=["y"])(axpy)
    x, y = torch.ones(1 << 16, device="cuda"), torch.zeros(1 << 16, device="cuda")
    tuned[lambda config: (len(x) // config["BLOCK"],)](x, y, 2.0, len(x), 1)
    assert [trial.complete for trial in session._stream.trials] == [False, False] and (y == 2).all()
    triton.testing.do_bench(lambda: axpy[(512,)](x, y, 2.0, len(x), 1, BLOCK=128))
    assert (y == 6).all()  # the warm-up call and the timed one


@pytest.mark.parametrize("first_blocks", [(8,), (8, 1)])
def test_do_bench_leaves_out_what_only_a_first_call_launches(session, first_blocks):
    x, y = torch.ones(2, 1024, device="cuda")
    calls = [first_blocks]

    def launch():
        for blocks in calls.pop() if calls else (1,):
            axpy[(blocks,)](x, y, 2.0, 1024, 1, BLOCK=1024 // blocks)

    milliseconds = triton.testing.do_bench(launch)
    triton.runtime.driver.active.clear_cache(None)
    launch()
    assert milliseconds * 1000 == pytest.approx(session.results[0].microseconds + EVENT_MICROSECONDS)
    *warm_up, timed = session._stream.trials
    assert all(each.options["checks"] and each.cycles is None for each in warm_up)
    assert timed.options["checks"] == (1 not in first_blocks)


@pytest.mark.parametrize("own_bench", [False, True])
def test_do_bench_leaves_out_the_trials_of_autotuning(session, own_bench):
    def with_events(call, quantiles):
        start, end = torch.cuda.Event(), torch.cuda.Event()
        start.record()
        call()
        end.record()
        return [start.elapsed_time(end)] * 3

    configs = [triton.Config({"BLOCK": block}) for block in (64, 128)]
    tuned = triton.autotune(configs, key=["n"], do_bench=with_events if own_bench else None)(axpy)
    x, y = torch.ones(2, 1024, device="cuda")

    def launch():
        tuned[lambda config: (1024 // config["BLOCK"],)](x, y, 2.0, 1024, 1)

    milliseconds = triton.testing.do_bench(launch)
    triton.runtime.driver.active.clear_cache(None)
    launch()
    assert milliseconds * 1000 == pytest.approx(session.results[0].microseconds + EVENT_MICROSECONDS)


def test_triton_is_told_the_gpus_bandwidth_and_registers():
    with wavesim.simulate("mi100"):
        assert triton.testing.get_dram_gbps(0) == pytest.approx(1228.8)  # 4,096 bits at 2.4 Gbit/s
        assert triton.runtime.driver.active.utils.get_device_properties(0)["max_num_regs"] == 256 * 4 * 64


def test_a_cooperative_launch_must_fit_the_gpu(session):
    x = torch.ones(1, device="cuda")
    options = {"BLOCK": 1024, "num_warps": 16, "launch_cooperative_grid": True}
    axpy[(2,)](x, x, 1.0, 1, 1, **options)
    # Each of 304 compute units holds 32 waves.
    with pytest.raises(wavesim.InputError, match=r"609 workgroups.* holds 608"):
        axpy[(609,)](x, x, 1.0, 1, 1, **options)


def test_an_overridden_target_is_reported_and_cannot_run(session, monkeypatch):
    monkeypatch.setenv("TRITON_OVERRIDE_ARCH", "gfx950")
    assert triton.runtime.driver.active.get_current_target().arch == "gfx950"
    with pytest.raises(wavesim.InputError, match="TRITON_OVERRIDE_ARCH"):
        triton.jit(axpy.fn)[(1,)](torch.ones(1), torch.ones(1), 1.0, 1, 1, BLOCK=64)


@pytest.mark.parametrize("version", ["3.7.1", "3.10.0"])
def test_another_version_of_triton_is_named(monkeypatch, version):
    monkeypatch.setattr(triton, "__version__", version)
    with pytest.raises(wavesim.InputError, match=f"3.8 and 3.9, not {version}"), wavesim.simulate("gfx942"):
        pass


def test_a_launch_does_not_scan_its_int64_tensors(session):
    indices, out = torch.randint(1, 1 << 30, (1 << 22,)), torch.zeros(64)
    axpy[(1,)](indices, out, 1.0, 64, 1, BLOCK=64)
    tracemalloc.start()
    try:
        axpy[(1,)](indices, out.zero_(), 1.0, 64, 1, BLOCK=64)
        with_many = tracemalloc.get_traced_memory()[1]
        few = indices[:64].clone()
        tracemalloc.reset_peak()
        axpy[(1,)](few, out.zero_(), 1.0, 64, 1, BLOCK=64)
        with_few = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert torch.equal(out, few.float())
    assert with_many - with_few < len(indices) // 2  # any mask over them takes a byte for each


@triton.jit
def copy_page(pages, table, out, n):
    at = tl.arange(0, 64)
    tl.store(out + at, tl.load(pages + tl.load(table) * 64 + at, at < n))


@pytest.mark.parametrize(("page", "n", "kinds"), [(1, 40, []), (-1, 0, []), (-1, 40, ["negative-offset"])])
def test_a_page_number_of_minus_one(session, page, n, kinds):
    table = torch.tensor([page], dtype=torch.int32, device="cuda")
    copy_page[(1,)](torch.ones(256, device="cuda"), table, torch.ones(64, device="cuda"), n)
    assert [each.kind for each in session.results[0].findings] == kinds
