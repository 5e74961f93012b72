"""`torch.compile` in a session launches Inductor's kernels on the simulator, or says why it cannot."""

import json
import os
import re

import pytest

import wavesim
from tests.paths import EXAMPLES
from wavesim.cli import main
from wavesim.frontends.session import current_stream

torch = pytest.importorskip("torch")
pytest.importorskip("triton")
pytest.importorskip("torch._inductor.config")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def test_gradients_equal_the_hosts_on_each_gpu():
    def block(x, weight):
        return torch.nn.functional.gelu(x @ weight).softmax(-1)

    host = [torch.randn(shape, requires_grad=True) for shape in ((4, 8), (8, 16))]
    upstream = torch.randn(4, 16)
    expected = block(*host)
    expected.backward(upstream)
    compiled = torch.compile(block)
    for target in ("gfx942", "gfx1201"):
        with wavesim.simulate(target) as session:
            inputs = [each.detach().cuda().requires_grad_() for each in host]
            result = compiled(*inputs)
            forward = len(session.results)
            result.backward(upstream.cuda())
            assert 0 < forward < len(session.results)
            assert current_stream().log.host_operations == 3  # the product, and one for each gradient
            assert result.is_cuda and inputs[0].grad.is_cuda
            assert f"wavesim/{target}" in os.environ["TORCHINDUCTOR_CACHE_DIR"]
            torch.testing.assert_close(result.cpu(), expected)
            torch.testing.assert_close([each.grad.cpu() for each in inputs], [each.grad for each in host])
    assert "wavesim/gfx" not in os.environ["TORCHINDUCTOR_CACHE_DIR"]


@pytest.mark.parametrize(("target", "words"), [("gfx942", []), ("gfx950", ["bfloat16"]), ("gfx1201", [])])
def test_a_transformer_block_trains_with_eagers_gradients(target, words, capsys):
    example = EXAMPLES / "transformer.py"
    # Compiling every config for a tuning would take most of the time.
    with torch._inductor.config.patch({"triton.autotune_pointwise": False}):
        assert main(["exec", "--arch", target, "--timing", "off", "--json", str(example), *words]) == 0
    out, err = capsys.readouterr()
    losses = [float(each) for each in re.findall(r"loss ([\d.]+)", err)]
    assert len(losses) == 3 and losses == sorted(set(losses), reverse=True)
    kernels = " ".join(each["kernel"] for each in json.loads(out)["launches"])
    assert kernels.count("softmax_backward") == 3 and "gelu" in kernels


def test_compiled_code_sees_the_device_across_a_graph_break():
    @torch.compile
    def shifted(x):
        sign = 1 if x.is_cuda and not x.is_cpu and x.device.type == "cuda" else -1
        y = sign * x + torch.arange(4, device=x.device) + torch.ones(4, device="cuda").to("cuda")
        return y.cpu(), y.to("cpu"), y.mul_(2)

    with wavesim.simulate("gfx950") as session:
        copy, other_copy, doubled = shifted(torch.ones(4, device="cuda"))
        assert copy.tolist() == other_copy.tolist() == [2, 3, 4, 5] and doubled.tolist() == [4, 6, 8, 10]
        assert doubled.is_cuda and not copy.is_cuda and not other_copy.is_cuda
        assert len(session.results) == 2


def test_the_default_device_reaches_compiled_code():
    with wavesim.simulate("gfx942") as session:
        torch.set_default_device("cuda")
        assert torch.compile(lambda x: x.cuda() + torch.arange(3))(torch.ones(3)).tolist() == [1, 2, 3]
        assert len(session.results) == 1


def test_tuning_a_kernel_that_works_in_place_applies_it_once():
    with wavesim.simulate("gfx942") as session:
        x = torch.zeros(4096, device="cuda")
        torch.compile(lambda x: x.add_(1))(x)
        assert x.tolist() == [1] * 4096 and len(session.results) == 1


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"options": {"cpp_wrapper": True}}, "cpp_wrapper"),
        ({"backend": "cudagraphs"}, "backend cudagraphs"),
    ],
)
def test_options_that_cannot_work_are_refused(options, cause):
    with wavesim.simulate("gfx942"), pytest.raises(wavesim.InputError, match=cause):
        torch.compile(lambda x: x + 1, **options)(torch.ones(2, device="cuda"))


def test_autocast_casts_as_in_eager_mode_and_graphs_change_nothing():
    def mixed(x):
        with torch.autocast("cuda", enabled=False):
            whole = x @ x
        with torch.autocast("cuda", torch.bfloat16):
            other = x @ x
        return x @ x, (x @ x).exp(), whole, other, (x @ x).dtype == torch.float16

    with wavesim.simulate("gfx942"), torch.autocast("cuda"):
        x = torch.rand(4, 4, device="cuda")
        *tensors, saw_halves = torch.compile(mixed, mode="reduce-overhead", fullgraph=True)(x)
        assert [each.dtype for each in tensors] == [torch.half, torch.float, torch.float, torch.bfloat16]
        torch.testing.assert_close(tensors, mixed(x)[:-1])
        assert saw_halves


def test_inputs_are_taken_for_aligned_and_stalls_lie_on_the_generated_source():
    with wavesim.simulate("gfx942") as session:
        x, double = torch.rand(4097, device="cuda"), torch.compile(lambda x: 2 * x)
        assert torch.equal(double(x[:-1]), 2 * x[:-1]) and torch.equal(double(x[1:]), 2 * x[1:])
    result = session.results[0]
    assert (
        "'tt.divisibility', 16"
        in re.search(r"\(0,\): .*?\]\]", result.variant.generated_source.read_text())[0]
    )
    source = next(
        each.source
        for each in result.program.instructions
        if re.match("(buffer|global)_load", each.statement.name)
    )
    generated = result.variant.generated_source
    assert generated.name == source.file and generated.parent in result.variant.source_folders
    assert "tl.load(in_ptr0" in generated.read_text().splitlines()[source.line - 1]


def test_a_triton_kernel_within_compiled_code_is_part_of_its_graph():
    from tests.frontends.triton_kernels import axpy

    @torch.compile(fullgraph=True)
    def added(x):
        y = torch.ones_like(x)
        axpy[(1,)](x, y, 2.0, 4, 1, BLOCK=64)
        return y

    with wavesim.simulate("gfx942") as session:
        assert added(torch.arange(4.0, device="cuda")).tolist() == [1, 3, 5, 7]
    assert session.results[-1].kernel.name.startswith("axpy")


def test_host_tensors_are_refused_but_for_custom_operators():
    @torch.library.custom_op("wavesim_tests::scaled", mutates_args=())
    def scaled(x: torch.Tensor, on_host: torch.Tensor) -> torch.Tensor:
        return x * on_host.sum().item()

    scaled.register_fake(lambda x, on_host: torch.empty_like(x))
    with wavesim.simulate("gfx942"):
        with pytest.raises(wavesim.InputError, match="host tensors"):
            torch.compile(lambda x: x.t())(torch.ones(2, 2))
        shifted = torch.compile(lambda x, on_host: torch.ops.wavesim_tests.scaled(x, on_host) + 1)
        assert shifted(torch.ones(2, device="cuda"), torch.ones(3)).tolist() == [4, 4]


@pytest.mark.filterwarnings("ignore:flex_attention called without")
def test_flex_attention_runs_inductors_template():
    from torch.nn.attention.flex_attention import create_block_mask, flex_attention

    with wavesim.simulate("gfx942") as session:
        inputs = torch.randn(3, 1, 1, 128, 16, device="cuda", dtype=torch.half).unbind()
        mask = create_block_mask(lambda batch, head, row, column: row >= column, 1, 1, 128, 128, "cuda")
        expected = torch.nn.functional.scaled_dot_product_attention(*inputs, is_causal=True)
        for attend in (flex_attention, torch.compile(flex_attention)):
            torch.testing.assert_close(attend(*inputs, block_mask=mask), expected, atol=2e-3, rtol=2e-3)
    assert [each.kernel.name for each in session.results] == ["triton_tem_fused_flex_attention_0"]


def test_another_version_of_torch_is_refused(monkeypatch):
    compiled = torch.compile(lambda x: x.sin())
    monkeypatch.setattr(torch, "__version__", "2.12.1")
    with wavesim.simulate("gfx942"), pytest.raises(wavesim.InputError, match=r"not 2\.12\.1"):
        compiled(torch.ones(2, device="cuda"))


def test_backends_without_kernels_run_as_plain_torch():
    with wavesim.simulate("gfx942"):
        x = torch.zeros(2, device="cuda")
        assert torch.compile(lambda x: x + 1, backend="eager", fullgraph=True)(x).tolist() == [1, 1]
    assert torch.compile(lambda x: x + 1, backend="eager")(torch.zeros(1)).item() == 1


def test_exec_says_how_many_operations_ran_on_the_host(tmp_path, capsys):
    script = tmp_path / "products.py"
    script.write_text(
        "import torch\n"
        "cube = torch.compile(lambda x: x @ x @ x)\n"
        "cube(cube(torch.ones(8, 8, device='cuda')))\n"
    )
    assert main(["exec", "--arch", "gfx942", str(script)]) == 0
    assert "left 4 operations to torch" in capsys.readouterr().out
    assert main(["exec", "--arch", "gfx942", "--json", str(script)]) == 0
    assert json.loads(capsys.readouterr().out)["host_operations"] == 4
