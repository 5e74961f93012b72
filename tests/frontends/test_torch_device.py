"""torch's "cuda" device in a session behaves as a GPU's does."""

import gc
from concurrent.futures import ThreadPoolExecutor

import pytest

import wavesim
from wavesim.arch import load_arch

torch = pytest.importorskip("torch")
EVENT_MICROSECONDS = load_arch("mi300x").timing.dispatch.event_microseconds


def test_tensors_know_their_device(session):
    host = torch.arange(4.0)
    device = torch.ones(4, device="cuda")
    for tensor in (device, device[1:], device * 2, host.cuda(), host.to("cuda:0"), host.to(device)):
        assert tensor.is_cuda and tensor.device == torch.device("cuda", 0)
    assert torch.empty_like(device).is_cuda and device.to(torch.half).is_cuda
    for tensor in (host, device.cpu(), device.to("cpu"), torch.empty_like(device, device="cpu")):
        assert not tensor.is_cuda and tensor.device.type == "cpu"
    assert not host.copy_(device).is_cuda


def test_moving_copies_and_staying_does_not(session):
    host = torch.zeros(4)
    for device in (host.cuda(), torch.as_tensor(data=host.numpy(), device="cuda")):
        back = device.cpu()
        device += 1
        assert host.sum() == 0 and back.sum() == 0
        assert device.cuda().data_ptr() == device.data_ptr()


def test_default_device_modules_and_generators(session):
    with torch.device("cuda"):
        assert torch.zeros(2).is_cuda
    assert torch.nn.Linear(2, 2).to("cuda").weight.is_cuda
    generator = torch.Generator(device="cuda").manual_seed(1)
    assert torch.rand(2, device="cuda", generator=generator).is_cuda


def test_a_custom_backward_is_on_the_device(session):
    class Double(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return 2 * x

        @staticmethod
        def backward(context, gradient):
            assert gradient.is_cuda
            return gradient * torch.full((3,), 2.0, device="cuda")

    x = torch.ones(3, device="cuda", requires_grad=True)
    Double.apply(x).sum().backward()
    assert x.grad.is_cuda and x.grad.tolist() == [2, 2, 2]


def test_the_device_describes_the_gpu_and_goes_with_the_session():
    before = torch.cuda.is_available(), torch.version.hip
    with wavesim.simulate("mi300x"):
        properties = torch.cuda.get_device_properties(0)
        assert (properties.gcnArchName, properties.multi_processor_count) == ("gfx942", 304)
        with wavesim.simulate("gfx1100"):
            assert torch.cuda.get_device_capability() == (11, 0)
        assert torch.cuda.is_available() and torch.cuda.get_device_capability() == (9, 4)
    assert (torch.cuda.is_available(), torch.version.hip) == before


def test_halves_on_the_device_are_summed_in_float32(session):
    torch.manual_seed(0)
    x, gradient = torch.randn(2, 4096, 8, device="cuda", dtype=torch.float16)
    bias = torch.zeros(8, device="cuda", dtype=torch.float16, requires_grad=True)
    y = torch.nn.functional.layer_norm(x, (8,), torch.ones_like(bias), bias)
    y.backward(gradient)
    assert y.is_cuda and y.dtype == torch.float16
    torch.testing.assert_close(bias.grad.cpu(), gradient.double().sum(0).half().cpu())


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "autocast, low",
    [
        (lambda: torch.autocast("cuda", torch.bfloat16), torch.bfloat16),
        (lambda: torch.amp.autocast("cuda"), torch.float16),
        (lambda: torch.cuda.amp.autocast(), torch.float16),
    ],
)
def test_autocast_follows_cudas_rules(session, autocast, low):
    """The types are those of the CUDA op reference in torch.amp's manual."""
    functional = torch.nn.functional
    x, host = torch.full((8, 8), 1 + 2**-12, device="cuda"), torch.ones(8, 8)
    attention, half = torch.nn.MultiheadAttention(8, 2).cuda(), x.to(low)
    with autocast():
        assert (x @ x).tolist() == [[8.0] * 8] * 8  # the inputs are rounded first
        for each in (
            x @ half,
            functional.linear(x, x),
            attention(x, x, x)[0],
            half + 1,
            half[0].dot(half[0]),
        ):
            assert each.dtype == low and each.is_cuda
        for each in (half.softmax(0), half.sum(), half**2, functional.layer_norm(half, (8,)), half.atan2(x)):
            assert each.dtype == torch.float32
        assert (host @ host).dtype == torch.float32 and (x.double() @ x.double()).dtype == torch.float64
        assert half.sum(dtype=low).dtype == low
        with torch.autocast("cuda", enabled=False):
            assert (x @ x).dtype == torch.float32
    assert (x @ x).dtype == torch.float32


def test_a_gradient_scaler_skips_a_step_that_overflows(session):
    weight = torch.nn.Parameter(torch.ones(1, 1, device="cuda"))
    optimizer, scaler = torch.optim.SGD([weight], lr=0.25), torch.amp.GradScaler("cuda", init_scale=2.0**15)
    seen = []
    for _ in range(2):
        optimizer.zero_grad()
        with torch.autocast("cuda"):
            loss = (torch.full((1, 1), 2.0, device="cuda") @ weight).sum()
        scaler.scale(loss).backward()  # 2 * 2**15 is beyond float16
        scaler.step(optimizer)
        scaler.update()
        seen.append((weight.item(), scaler.get_scale()))
    assert seen == [(1.0, 2.0**14), (0.5, 2.0**14)]


def test_tensors_load_onto_the_device(session, tmp_path):
    torch.save({"x": torch.arange(3.0)}, tmp_path / "x.pt")
    for place in ("cuda", torch.device("cuda", 0), {"cpu": "cuda:0"}, lambda storage, _: storage.cuda()):
        loaded = torch.load(tmp_path / "x.pt", map_location=place)["x"]
        assert loaded.is_cuda and loaded.tolist() == [0, 1, 2]
    assert not torch.load(tmp_path / "x.pt")["x"].is_cuda


def test_a_custom_operator_runs_its_cuda_implementation():
    @torch.library.custom_op("wavesim_test::triple", mutates_args=(), device_types="cuda")
    def triple(x: torch.Tensor) -> torch.Tensor:
        return x * torch.full((1,), 3.0, device="cuda")

    triple.register_autograd(lambda context, gradient: triple(gradient))
    library = torch.library.Library("wavesim_test", "FRAGMENT")
    library.define("which(Tensor x) -> Tensor")
    library.impl("which", lambda x: x + 1, "CPU")
    library.impl("which", lambda x: x + 2, "CUDA")
    library.define("composite(Tensor x) -> Tensor")
    library.impl("composite", lambda x: x + torch.ones(1, device="cuda"), "CompositeImplicitAutograd")
    for _ in range(2):
        with wavesim.simulate("gfx942"):
            x = torch.ones(1, device="cuda", requires_grad=True)
            y = triple(x)
            y.backward()
            assert y.is_cuda and (y.item(), x.grad.item()) == (3, 3)
            assert [torch.ops.wavesim_test.which(each).item() for each in (x, x.cpu())] == [3, 2]
            assert torch.ops.wavesim_test.composite(x).item() == 2
    with pytest.raises(NotImplementedError):
        triple(torch.ones(1))


@pytest.mark.parametrize(
    "arch, gib, l2_mib, registers, integrated",
    [("mi300x", 192, 4, 131072, 0), ("mi300a", 128, 4, 131072, 1), ("rx7900xtx", 24, 6, 196608, 0)],
)
def test_the_devices_properties_are_the_gpus(arch, gib, l2_mib, registers, integrated):
    with wavesim.simulate(arch):
        own = torch.cuda.get_device_properties(0)
        assert own.total_memory == torch.cuda.mem_get_info()[1] == gib * 2**30
    assert own.L2_cache_size == l2_mib * 2**20
    assert (own.regs_per_multiprocessor, own.is_integrated) == (registers, integrated)


def test_calls_that_only_a_gpu_has(session):
    x = torch.full((1, 1), 2047.0, device="cuda").half()
    assert torch.accelerator.is_available() and torch.accelerator.current_accelerator().type == "cuda"
    torch.accelerator.synchronize()
    x.record_stream(torch.accelerator.current_stream())
    assert torch.mm(x, x, out_dtype=torch.float32).item() == 2047**2
    assert torch.bmm(x[None], x[None], torch.float32).item() == 2047**2
    assert torch.addmm(x.float(), x, x, out_dtype=torch.float32).item() == 2047 * 2048


@pytest.mark.parametrize("options", [{}, {"foreach": True}, {"fused": True}])
def test_an_optimizer_steps(session, options):
    weight = torch.nn.Parameter(torch.ones(1, device="cuda"))
    weight.sum().backward()
    torch.optim.Adam([weight], lr=0.25, **options).step()
    assert weight.item() == pytest.approx(0.75)  # Adam's first step is its learning rate


def test_a_type_names_the_device(session):
    x = torch.ones(1).type("torch.cuda.HalfTensor")
    assert x.type() == "torch.cuda.HalfTensor" and x.type(torch.int32).type() == "torch.cuda.IntTensor"
    assert x.type(torch.FloatTensor).type() == "torch.FloatTensor"


def test_generic_events_and_the_devices_generator(session):
    start, end = torch.Event(enable_timing=True), torch.Event("cuda", enable_timing=True)
    start.record()
    session._stream.microseconds += 500
    end.record()
    assert start.elapsed_time(end) == pytest.approx(0.5 + EVENT_MICROSECONDS / 1000)
    torch.cuda.default_generators[0].manual_seed(3)
    state, first = torch.cuda.get_rng_state(), torch.rand(4, device="cuda")
    for rewind in (lambda: torch.cuda.manual_seed(3), lambda: torch.cuda.set_rng_state(state)):
        rewind()
        assert torch.equal(torch.rand(4, device="cuda"), first)


def test_libraries_find_the_gpu_by_torchs_other_names():
    with wavesim.simulate("gfx942"):
        assert torch.get_device_module() is torch.cuda
        assert torch.cuda.memory.mem_get_info() == ((192 << 30) - torch.cuda.memory_allocated(), 192 << 30)
        assert isinstance(torch.cuda.device(0), torch.cuda.device)
        assert isinstance(torch.Generator("cuda"), torch.Generator)
        outer = torch.cuda.current_stream()
        with torch.cuda.stream(side := torch.cuda.streams.Stream()):
            assert torch.cuda.current_stream() is side
        assert torch.cuda.current_stream() is outer
        experts = torch.tensor([0, 2, 2], device="cuda")
        assert torch.histc(experts, 3, 0, 2).tolist() == [1, 0, 2]
        assert torch.vmap(lambda each: each + 1)(experts).is_cuda


def test_a_number_or_another_tensor_names_the_device(session):
    index, host = torch.cuda.current_device(), torch.ones(1)
    assert torch.device(index) == torch.device("cuda", 0)
    for tensor in (torch.ones(1, device=index), host.to(index), torch.nn.Linear(1, 1).to(index).weight):
        assert tensor.is_cuda
    assert host.type_as(host.cuda()).is_cuda and not host.cuda().type_as(host).is_cuda


def triple_on_device(x):
    assert x.is_cuda
    return x * torch.full((1,), 3.0, device="cuda")


def test_hooks_and_gradients_are_where_their_tensors_are(session):
    host = torch.ones(1, requires_grad=True)
    x = host.cuda()
    x.register_hook(triple_on_device)
    (2 * x).sum().backward()
    assert host.grad.item() == 6 and not host.grad.is_cuda


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_a_checkpoint_recomputes_on_the_device(session, use_reentrant):
    def block(x):
        y = triple_on_device(x)
        return y @ y

    x = torch.ones(1, 1, device="cuda", requires_grad=True)
    with torch.autocast("cuda"):
        y = torch.utils.checkpoint.checkpoint(block, x, use_reentrant=use_reentrant)
    y.backward()
    assert y.dtype == torch.float16 and x.grad.item() == 18


def test_a_thread_has_the_device_as_long_as_the_session_lasts():
    with ThreadPoolExecutor(1) as pool:
        with wavesim.simulate("gfx942"):
            x = torch.ones(1, device="cuda")
            assert pool.submit(triple_on_device, x).result().item() == 3
        assert not pool.submit(lambda: x.is_cuda).result()


def test_memory_counts_the_live_tensors_in_blocks_of_512_bytes(session):
    gc.collect()
    before, free = torch.cuda.memory_allocated(), torch.cuda.mem_get_info()[0]
    torch.cuda.reset_peak_memory_stats()
    x = torch.empty(1000, device="cuda")[1:]
    assert (x + 1).numel() == torch.ones(999).numel()
    assert torch.cuda.memory_allocated() - before == free - torch.cuda.mem_get_info()[0] == 4096
    del x
    assert torch.cuda.memory_allocated() == before
    assert (
        torch.cuda.max_memory_allocated()
        == torch.cuda.memory_stats()["allocated_bytes.all.peak"]
        == before + 8192
    )


def test_attention_runs_whichever_backend_is_asked_for(session):
    x = torch.ones(1, 1, 2, 8, device="cuda")
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.EFFICIENT_ATTENTION):
        assert torch.equal(torch.nn.functional.scaled_dot_product_attention(x, x, x), x)


def test_a_graph_holds_a_training_step(session):
    weight, graph = torch.nn.Parameter(torch.ones(1, device="cuda")), torch.cuda.CUDAGraph()
    optimizer = torch.optim.SGD([weight], lr=0.25)
    with torch.cuda.graph(graph):
        loss = (weight * weight).sum()
        loss.backward()
        optimizer.step()
    assert loss.isnan() and weight.item() == 1
    graph.replay()
    graph.replay()
    assert (loss.item(), weight.item()) == (0.25, 0.25)  # each step halves the weight


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_graph_repeats_conversions_and_copies(session, mode):
    x, graph = torch.zeros(2, 2, device="cuda"), torch.cuda.CUDAGraph()
    with mode(), torch.cuda.graph(graph):
        routes = torch.nn.functional.one_hot(x.t().reshape(4).long(), 3).t().contiguous()
    x[0, 1] = 2
    graph.replay()
    assert routes.tolist() == [[1, 1, 0, 1], [0, 0, 0, 0], [0, 0, 1, 0]]


@pytest.mark.parametrize(
    "wait", [torch.Tensor.item, torch.Tensor.tolist, torch.Tensor.nonzero, lambda x: torch.cuda.synchronize()]
)
def test_a_graph_cannot_wait_for_the_gpu(session, wait):
    x = torch.ones(1, device="cuda")
    with pytest.raises(wavesim.InputError, match="cannot capture"), torch.cuda.graph(torch.cuda.CUDAGraph()):
        wait(x)
