import json

import cloudpickle
import numpy as np
import pytest

import wavesim
from wavesim.cli import main
from wavesim.launchfile.reader import read_launch

SOURCE = """
__device__ float table[64];
__device__ int counter = 5;
__device__ int* where = &counter;
__constant__ float scale;
__constant__ float offset = 0;
__global__ void fill() { table[threadIdx.x] = 7; }
__global__ void use(float* out) { out[threadIdx.x] = table[threadIdx.x]; }
__global__ void bump(int* out) { *out = ++*where; }
__global__ void address(long* out) { *out = (long)&table[2]; }
__global__ void apply(float* x) { x[threadIdx.x] *= scale; }
__global__ void shift(float* x) { x[threadIdx.x] += offset; }
extern "C" __global__ void typed(const float* x, int n, double a) {}
"""


def bumped(kernel, **options):
    out = np.zeros(1, np.int32)
    kernel.run(1, 1, [out], **options)
    return int(out[0])


def test_the_kernels_of_a_file_share_its_variables(load):
    load(SOURCE, "fill").run(1, 64)
    out, use = np.ones(64, np.float32), load(SOURCE, "use")
    assert not use.run(1, 64, [out]).findings
    assert (out == 7).all()
    assert (use.module.variables["table"] == 7).all()
    assert not load(SOURCE, "use", "mi355x").module.variables["table"].any()


def test_variables_last_until_a_reset(load):
    bump = load(SOURCE, "bump")
    assert [bumped(bump), bumped(bump, exact=True)] == [6, 7]
    bump.module.variables["counter"] = 40
    assert bumped(bump) == 41
    bump.module.reset()
    assert bumped(bump) == 6


def test_changed_code_is_another_module(load):
    assert bumped(load(SOURCE, "bump")) == 6
    assert bumped(load(SOURCE.replace("= 5", "= 50"), "bump")) == 51


def test_a_variable_has_the_address_of_its_array(load):
    address, out = load(SOURCE, "address"), np.zeros(1, np.int64)
    address.run(1, 1, [out])
    assert out[0] == address.module.variables["table"].ctypes.data + 8


def test_a_pickled_kernel_takes_its_variables_along(load):
    bump = load(SOURCE, "bump")
    bumped(bump)
    assert bumped(cloudpickle.loads(cloudpickle.dumps(bump))) == 7
    assert bumped(bump) == 7


def test_an_unset_constant_is_a_finding(load):
    apply, x = load(SOURCE, "apply"), np.ones(64, np.float32)
    assert apply.module.variables["scale"][0] == 0
    [finding] = apply.run(1, 64, [x]).findings
    assert (finding.kind, finding.severity) == ("uninitialized", "error")
    assert "scale" in finding.message
    assert not load(SOURCE, "shift").run(1, 64, [x]).findings


@pytest.mark.parametrize("value", [0, 2.5])
@pytest.mark.parametrize(
    "assign",
    [
        lambda variables, value: variables.__setitem__("scale", value),
        lambda variables, value: variables["scale"].__setitem__(..., value),
        lambda variables, value: variables["scale"].fill(value),
        lambda variables, value: np.copyto(variables["scale"], value),
        lambda variables, value: variables.__setitem__("scale", np.float32(value).tobytes()),
    ],
)
def test_a_constant_can_be_set_even_to_zero(load, assign, value):
    apply, x = load(SOURCE, "apply"), np.full(64, 2, np.float32)
    assign(apply.module.variables, value)
    assert not apply.run(1, 64, [x]).findings
    assert (x == 2 * value).all()
    apply.module.reset()
    assert apply.run(1, 64, [x]).findings


@pytest.mark.parametrize(
    "name, value, complaint",
    [
        ("tabel", 1, "did you mean 'table'"),
        ("table", [1, 2], "64 elements"),
        ("counter", 1.5, "does not fit"),
        ("counter", 1 << 40, "does not fit"),
        ("counter", b"12345", "4 bytes"),
        ("counter", "many", "numbers or bytes"),
    ],
)
def test_a_wrong_value_is_refused(load, name, value, complaint):
    variables = load(SOURCE, "fill").module.variables
    with pytest.raises(wavesim.InputError, match=complaint):
        variables[name] = value
    assert variables["counter"][0] == 5


def test_parameters_are_public(load):
    described = [(each.name, each.offset, each.size, each.type) for each in load(SOURCE, "typed").parameters]
    assert described == [("x", 0, 8, "const float *"), ("n", 8, 4, "int"), ("a", 16, 8, "double")]


def test_the_search_for_fixes_runs_a_launch_once_as_far_as_variables_show(load):
    source = """
    __device__ int launches;
    __global__ void k(float* out) {
      __shared__ float tile[2048];
      tile[32 * threadIdx.x] = threadIdx.x; __syncthreads();
      out[threadIdx.x] = tile[32 * (63 - threadIdx.x)];
      if (!threadIdx.x) ++launches;
    }"""
    kernel = load(source)
    report = kernel.banks(1, 64, [np.zeros(64, np.float32)])
    assert report.cycles_without_conflicts < report.result.cycles
    assert kernel.module.variables["launches"][0] == 1


def test_each_point_of_a_sweep_starts_afresh(load, source_file):
    outside, seen = load(SOURCE, "bump"), []

    def variant(arch, n):
        seen.append((bumped(wavesim.load(source_file, "bump", arch)), bumped(outside)))
        return outside.run(1, 1, [np.zeros(1, np.int32)])

    assert bumped(outside) == 6
    wavesim.sweep(variant, {"n": [1, 2, 3]}, "mi300x", workers=0)
    assert seen == [(6, 7)] * 3
    assert bumped(load(SOURCE, "bump")) == 7


@pytest.mark.parametrize(
    "value",
    ["3", "3.0", "{f32: 3}", "[3.0]", "threes", "{buffer: threes}", "{dtype: f32, shape: 1, fill: 3}"],
)
def test_a_launch_file_sets_a_variable(load, source_file, tmp_path, value):
    load(SOURCE, "apply")
    launch_file = source_file.with_name("launch.yaml")
    launch_file.write_text(
        f"""{{code: kernels.hip, kernel: apply, arch: mi300x, grid: 1, block: 64, args: [x],
        buffers: {{x: {{dtype: f32, shape: 64, fill: 2}}, want: {{dtype: f32, shape: 64, fill: 6}},
                  threes: {{dtype: f32, shape: 1, fill: 3}}}},
        variables: {{scale: {value}}}, expect: [{{buffer: x, equals: want}}]}}"""
    )
    assert main(["run", str(launch_file), "--save", str(tmp_path / "out.npz")]) == 0
    assert np.load(tmp_path / "out.npz")["scale"].tolist() == [3]


@pytest.mark.parametrize("fill, status", [(7, 0), (8, 1)])
def test_a_launch_file_expects_a_variable(load, source_file, capsys, fill, status):
    load(SOURCE, "fill")
    launch_file = source_file.with_name("launch.yaml")
    launch_file.write_text(
        f"""{{code: kernels.hip, kernel: fill, arch: mi300x, grid: 1, block: 64,
        buffers: {{want: {{dtype: f32, shape: 64, fill: {fill}}}}},
        expect: [{{variable: table, equals: want}}]}}"""
    )
    assert main(["run", str(launch_file), "--json"]) == status
    [comparison] = json.loads(capsys.readouterr().out)["expect"]
    assert comparison["mismatches"] == 64 * status
    assert bool(comparison["store"]) == bool(status)


FIXED = """
__device__ const int table[4] = {1, 2, 3, 4};
__global__ void look(int* out) { out[threadIdx.x] = table[threadIdx.x] + table[1]; }
"""


def test_a_variable_that_the_code_may_hold_a_copy_of_cannot_be_set(load, source_file):
    look = load(FIXED)
    variables = look.module.variables
    for write in (
        lambda: variables.__setitem__("table", 9),
        lambda: variables["table"][1:].__setitem__(0, 9),
        lambda: variables["table"].fill(9),
        lambda: np.copyto(variables["table"], 9),
    ):
        with pytest.raises(wavesim.InputError, match="table cannot be set"):
            write()
    with pytest.raises(ValueError, match="read-only"):
        np.add(variables["table"], 1, out=variables["table"])
    own = variables["table"].copy()
    own[0] = 9
    assert variables["table"].tolist() == [1, 2, 3, 4]
    launch = {"code": "kernels.hip", "arch": "mi300x", "grid": 1, "block": 1, "args": [None]}
    launch_file = source_file.with_name("launch.json")
    launch_file.write_text(json.dumps(launch | {"variables": {"table": 9}}))
    with pytest.raises(wavesim.InputError, match=r"launch\.json.*table cannot be set"):
        read_launch(launch_file)


@pytest.mark.parametrize("value", [[1, [2, 3]], np.datetime64("2020"), np.zeros(1, "V4")], ids=repr)
def test_what_is_no_number_cannot_be_assigned(load, value):
    with pytest.raises(wavesim.InputError, match="counter takes numbers or bytes"):
        load(SOURCE, "bump").module.variables["counter"] = value


POINTING = """
__device__ int counter = 5;
__device__ int* stored;
__device__ int* initialised = &counter;
__global__ void aim(int* other) { stored = &counter; initialised = other; }
__global__ void bump(int* out) { out[0] = ++*stored; out[1] = ++*initialised; }
"""


def test_a_rerun_follows_the_pointers_that_kernels_stored_in_variables(load):
    other, out = np.array([20], np.int32), np.zeros(2, np.int32)
    with wavesim.simulate("mi300x", timing=False) as session:
        load(POINTING, "aim").run(1, 1, [other])
        (bump := load(POINTING, "bump")).run(1, 1, [out])
    again = session.results[1].debug()
    again.finish()
    assert again.arguments["out"].tolist() == out.tolist() == [6, 21]
    assert (bump.module.variables["counter"][0], other[0]) == (6, 21)
