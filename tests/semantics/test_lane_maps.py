import itertools
import re
import subprocess

import numpy as np
import pytest

from wavesim import InputError
from wavesim.arch import load_arch, stock_targets
from wavesim.semantics.matrix.lane_maps import matrix_shape

CALCULATOR_TYPES = {"fp16": "f16", "fp32": "f32", "fp64": "f64", "int8": "i8", "int32": "i32"}


def shape_of(target, mnemonic, **modifiers):
    arch = load_arch(target)
    return matrix_shape(arch, mnemonic, arch.wave_sizes[0], modifiers)


def as_calculator_layout(shape, matrix):
    """The calculator gives the place of a sparse pair for each of the four k that it may stand for."""
    placement = getattr(shape, matrix.lower())
    lane, bit, bits = placement.lane, placement.bit, placement.bits
    if shape.sparse and matrix in ("A", "index"):
        assert (lane[..., 1::2] == lane[..., ::2]).all()
        assert (bit[..., 1::2] == bit[..., ::2] + bits).all()
        lane, bit, bits = lane[..., ::2].repeat(4, -1), bit[..., ::2].repeat(4, -1), 2 * bits
    entries = [
        [*element, bit[element] // 32, lane[element] + copy, bit[element] % 32]
        for element in np.ndindex(lane.shape)
        for copy in (0, *placement.copies)
    ]
    return bits, sorted(entries)


def test_maps_equal_those_of_amds_calculator(calculator):
    arch = load_arch(calculator["gfx"][0])
    assert arch.matrix.cycles == {name: facts["cycles"] for name, facts in calculator["instructions"].items()}
    for name, facts in calculator["instructions"].items():
        for wave_size, maps in facts["waves"].items():
            shape = matrix_shape(arch, name, int(wave_size))
            for key in ("m", "n", "k", "blocks", "sparse", "a_type", "b_type", "d_type"):
                expected = CALCULATOR_TYPES.get(facts[key], facts[key])
                assert str(getattr(shape, key)) == str(expected).removeprefix("amd_"), (name, key)
            for matrix, count in maps["registers"].items():
                assert getattr(shape, matrix.lower()).registers == count, (name, matrix)
            for matrix in ("A", "B", "C", "D", *["index"] * shape.sparse):
                layout = maps["D" if matrix == "C" else matrix]
                same = as_calculator_layout(shape, matrix) == (
                    layout["field_bits"],
                    sorted(layout["entries"]),
                )
                assert same, (name, wave_size, matrix)
    for case in calculator["modifier_cases"]:
        modifiers = dict(case["modifiers"])
        if opsel := modifiers.pop("opsel", 0):
            modifiers = {"index_key": opsel} if case["matrix"] == "index" else {"op_sel": (0, 0, opsel >> 2)}
        shape = matrix_shape(arch, case["instruction"], case["wave"], modifiers)
        same = as_calculator_layout(shape, case["matrix"]) == (case["field_bits"], sorted(case["entries"]))
        assert same, (case["instruction"], case["modifiers"])


def every_form(arch):
    for name, wave_size in itertools.product(arch.matrix.cycles, arch.wave_sizes):
        keys = ("cbsz", "blgp") if "mfma" in name else ("matrix_a_fmt", "matrix_b_fmt")
        for formats in itertools.product(range(5), repeat=2) if "f8f6f4" in name else [()]:
            modifiers = dict(zip(keys, formats, strict=False))
            yield name, wave_size, modifiers, matrix_shape(arch, name, wave_size, modifiers)


@pytest.mark.parametrize("target", stock_targets())
def test_no_two_elements_share_a_bit(target):
    for name, wave_size, _, shape in every_form(load_arch(target)):
        for placement in filter(None, (shape.a, shape.b, shape.c, shape.d, shape.index, shape.a_scale)):
            starts = np.sort((placement.lane * 32 * placement.registers + placement.bit).ravel())
            assert np.diff(starts).min() >= placement.bits, name
            assert placement.lane.max() < wave_size, name
        assert shape.a.lane.shape == (shape.blocks, shape.m, shape.k // (1 + shape.sparse))
        assert shape.b.lane.shape == (shape.blocks, shape.k, shape.n)
        assert shape.d.lane.shape == (shape.blocks, shape.m, shape.n)


@pytest.mark.parametrize("target", stock_targets())
def test_llvm_assembles_every_form_with_these_register_counts(llvm_tool, target):
    def registers(first, count, file="v"):
        return f"{file}[{first}:{first + count - 1}]"

    arch = load_arch(target)
    accumulators = "a" if arch.has("agprs") else "v"
    lines = {wave_size: [] for wave_size in arch.wave_sizes}
    for name, wave_size, modifiers, shape in every_form(arch):
        operands = [
            registers(0, (shape.c if shape.sparse else shape.d).registers, accumulators),
            registers(64, shape.a.registers),
            registers(96, shape.b.registers),
            registers(128, shape.index.registers)
            if shape.sparse
            else registers(32, shape.c.registers, accumulators),
            *(registers(130, scale.registers) for scale in (shape.a_scale, shape.b_scale) if scale),
        ]
        suffix = "".join(f" {key}:{value}" for key, value in modifiers.items())
        lines[wave_size].append(f"{name} {', '.join(operands)}{suffix}")
    for wave_size, text in lines.items():
        command = [
            llvm_tool("llvm-mc"),
            "-triple=amdgcn",
            f"-mcpu={target}",
            f"-mattr=+wavefrontsize{wave_size}",
        ]
        done = subprocess.run(command, input="\n".join(text), capture_output=True, text=True)
        assert done.stderr == ""
        assert set(re.findall(r"\bv_\w+", done.stdout)) == set(arch.matrix.cycles)


# From the tables of the CDNA4 and CDNA5 guides: an element, and its lane, register and bit.
@pytest.mark.parametrize(
    ("target", "mnemonic", "modifiers", "operand", "element", "place"),
    [
        ("gfx950", "v_mfma_f32_16x16x32_f16", {}, "a", (0, 3, 29), (51, 2, 16)),
        ("gfx950", "v_mfma_f32_16x16x128_f8f6f4", {}, "a", (0, 1, 80), (17, 4, 0)),
        ("gfx950", "v_mfma_f32_32x32x64_f8f6f4", {"blgp": 1}, "b", (0, 49, 20), (52, 4, 8)),
        ("gfx950", "v_mfma_f32_16x16x128_f8f6f4", {"cbsz": 2}, "a", (0, 0, 112), (48, 3, 0)),
        ("gfx950", "v_mfma_f32_32x32x64_f8f6f4", {"blgp": 4}, "b", (0, 63, 31), (63, 3, 28)),
        (
            "gfx950",
            "v_mfma_scale_f32_16x16x128_f8f6f4",
            {"op_sel": (1, 0, 0)},
            "a_scale",
            (15, 3),
            (63, 0, 8),
        ),
        (
            "gfx950",
            "v_mfma_scale_f32_32x32x64_f8f6f4",
            {"op_sel_hi": (0, 1, 0)},
            "b_scale",
            (1, 0),
            (32, 0, 16),
        ),
        ("gfx950", "v_smfmac_f32_16x16x64_f16", {}, "b", (0, 42, 0), (16, 5, 0)),
        ("gfx950", "v_smfmac_f32_16x16x64_f16", {"abid": 1}, "index", (0, 0, 7), (0, 0, 30)),
        ("gfx950", "v_smfmac_f32_16x16x64_f16", {"abid": 1, "cbsz": 1}, "index", (0, 0, 7), (0, 0, 14)),
        ("gfx950", "v_smfmac_i32_32x32x64_i8", {}, "b", (0, 56, 16), (48, 6, 0)),
        ("gfx950", "v_smfmac_i32_32x32x64_i8", {"abid": 1}, "index", (0, 0, 15), (0, 0, 30)),
        ("gfx1250", "v_wmma_f32_16x16x4_f32", {}, "a", (0, 1, 3), (17, 1, 0)),
        ("gfx1250", "v_wmma_f32_16x16x32_f16", {}, "a", (0, 2, 25), (18, 4, 16)),
        ("gfx1250", "v_wmma_f16_16x16x32_f16", {}, "d", (0, 11, 2), (18, 1, 16)),
        ("gfx1250", "v_wmma_bf16f32_16x16x32_bf16", {}, "c", (0, 11, 2), (18, 3, 0)),
        ("gfx1250", "v_wmma_i32_16x16x64_iu8", {}, "b", (0, 28, 0), (16, 3, 0)),
        ("gfx1250", "v_wmma_f32_16x16x128_f8f6f4", {}, "a", (0, 0, 80), (16, 8, 0)),
        (
            "gfx1250",
            "v_wmma_f32_16x16x128_f8f6f4",
            {"matrix_b_fmt": "MATRIX_FMT_BF6"},
            "b",
            (0, 96, 0),
            (16, 6, 0),
        ),
        ("gfx1250", "v_wmma_f32_32x16x128_f4", {}, "a", (0, 17, 40), (17, 9, 0)),
        ("gfx1250", "v_wmma_f32_32x16x128_f4", {}, "d", (0, 25, 3), (19, 9, 0)),
        ("gfx1250", "v_wmma_scale16_f32_32x16x128_f4", {}, "a_scale", (24, 5), (24, 1, 8)),
        ("gfx1250", "v_wmma_scale_f32_32x16x128_f4", {"matrix_b_scale": 1}, "b_scale", (2, 1), (17, 0, 16)),
        ("gfx1250", "v_swmmac_f32_16x16x64_f16", {}, "b", (0, 49, 0), (16, 8, 16)),
        ("gfx1250", "v_swmmac_f32_16x16x64_f16", {}, "index", (0, 1, 18), (17, 0, 4)),
    ],
)
def test_forms_that_the_calculator_lacks(target, mnemonic, modifiers, operand, element, place):
    placement = getattr(shape_of(target, mnemonic, **modifiers), operand)
    assert (placement.lane[element], *divmod(placement.bit[element], 32)) == place


def test_only_the_new_sparse_forms_are_inferred():
    inferred = {
        (target, name)
        for target in stock_targets()
        for name, _, _, shape in every_form(load_arch(target))
        if shape.inferred
    }
    new_on_gfx950 = load_arch("gfx950").matrix.cycles.keys() - load_arch("gfx942").matrix.cycles.keys()
    assert inferred == {
        *(("gfx950", name) for name in new_on_gfx950 if "smfmac" in name),
        *(("gfx1250", name) for name in load_arch("gfx1250").matrix.cycles if "swmmac" in name),
    }


def test_modifiers_choose_the_types():
    formats = {
        "matrix_a_fmt": "MATRIX_FMT_FP4",
        "matrix_b_fmt": 1,
        "matrix_a_scale_fmt": "MATRIX_SCALE_FMT_E4M3",
    }
    shape = shape_of("gfx1250", "v_wmma_scale16_f32_16x16x128_f8f6f4", **formats)
    assert (shape.a_type, shape.b_type, shape.a_scale_type, shape.b_scale_type) == (
        "fp4",
        "bf8",
        "e4m3",
        "e8m0",
    )


@pytest.mark.parametrize(
    ("target", "mnemonic", "modifiers", "message"),
    [
        ("gfx950", "v_mfma_f32_16x16x8_xf32", {}, "gfx950 has no matrix instruction"),
        ("gfx942", "v_mfma_f32_32x32x1_2b_f32", {"cbsz": 2}, "cbsz must be from 0 to 1 with 2 blocks"),
        ("gfx942", "v_mfma_f32_32x32x1_2b_f32", {"cbsz": 1, "abid": 2}, "abid must be from 0 to 1"),
        ("gfx950", "v_mfma_f32_16x16x128_f8f6f4", {"blgp": 5}, "blgp:5 is none of"),
        ("gfx1100", "v_wmma_f16_16x16x16_f16", {"op_sel": 4}, "a list of bits"),
        ("gfx1201", "v_swmmac_f32_16x16x32_f16", {"index_key": 2}, "index_key must be from 0 to 1"),
        ("gfx1250", "v_swmmac_f32_16x16x64_f16", {"index_key": 1}, "index_key must be 0"),
        ("gfx1250", "v_wmma_scale_f32_16x16x128_f8f6f4", {"matrix_a_scale_fmt": 1}, "only e8m0"),
        ("gfx1250", "v_wmma_scale_f32_32x16x128_f4", {"matrix_a_scale_fmt": 1}, "one format"),
    ],
)
def test_undefined_forms_are_refused(target, mnemonic, modifiers, message):
    with pytest.raises(InputError, match=message):
        shape_of(target, mnemonic, **modifiers)
