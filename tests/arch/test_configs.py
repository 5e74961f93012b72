import re
from pathlib import Path

import pytest

from wavesim import InputError
from wavesim.arch import load_arch, stock_names, stock_targets
from wavesim.arch.catalog import STOCK_FOLDER
from wavesim.isa.targets import mnemonics

SAMPLE = Path(__file__).parent / "samples" / "version1.yaml"


@pytest.fixture
def config(tmp_path):
    def load(text):
        (tmp_path / "mine.yaml").write_text(text)
        return load_arch(tmp_path / "mine.yaml")

    return load


@pytest.mark.parametrize("name", stock_names())
def test_every_stock_number_has_a_grade_and_a_source(name):
    for path, (grade, source) in load_arch(name).provenance.items():
        assert grade != "assumed" or path.startswith("timing."), path
        assert source and not source.startswith(str(STOCK_FOLDER)), path


@pytest.mark.parametrize("target", stock_targets())
def test_a_target_has_cycles_for_each_of_its_matrix_instructions(target):
    arch = load_arch(target)
    assert arch.target == target
    names = {name for name in mnemonics(target) if re.match(r"v_(s?mfmac?|s?wmmac?)_(?!ld_scale)", name)}
    if target == "gfx1250":
        # LLVM 22 also assembles RDNA4's forms for it, which the CDNA5 guide does not have.
        names -= mnemonics("gfx1201").keys()
    assert set(arch.matrix.cycles) == names


def test_names_as_people_write_them():
    assert load_arch("MI300X") is load_arch("gfx942:sramecc+:xnack-") is load_arch(load_arch("gfx942"))
    assert load_arch("AMD Radeon RX 7900 XTX") is load_arch("gfx1100")


def test_a_users_file_changes_numbers_and_inherits_the_rest():
    arch = load_arch(str(SAMPLE))
    assert (arch.name, arch.target, arch.compute_units, arch.clock_mhz) == (
        "Small MI300X",
        "gfx942",
        38,
        1750.5,
    )
    assert (arch.lds.bytes, arch.lds.max_workgroup_bytes, arch.lds.rules["read_b64"].banks) == (
        131072,
        65536,
        64,
    )
    assert arch.has("fp8_fnuz") and not arch.has("kernarg_preload")
    assert arch.matrix_cycles("v_mfma_f32_16x16x16_f16") == 8
    assert "v_mfma_f32_16x16x8_xf32" not in arch.matrix.cycles
    grades = [arch.grade(path) for path in ("clock_mhz", "dies", "lds.bytes", "lds.granule_bytes", "lds")]
    assert grades == ["measured", "assumed", "inferred", "documented", "inferred"]
    assert load_arch("mi300x").lds.bytes == 65536


def test_a_file_inherits_from_one_beside_it_and_is_read_afresh(config, tmp_path):
    for units in (100, 200):
        (tmp_path / "base.yaml").write_text(f"inherits: gfx950\ncompute_units: {units}")
        arch = config("inherits: base.yaml")
        assert (arch.name, arch.compute_units) == ("mine", units)


@pytest.mark.parametrize("text", ["1000", "'1000'", "1e3", "0x3E8", "1_000", "1000.0", "+1000", "01000"])
def test_ways_to_write_a_number(config, text):
    assert config(f"inherits: mi300x\ncompute_units: {text}").compute_units == 1000


def test_a_section_whose_keys_are_commented_out_changes_nothing(config):
    assert config("inherits: mi300x\nlds:\n  # bytes: 1024\n").lds.bytes == 65536


def test_anchors_merge_keys_and_replace(config):
    arch = config(
        "inherits: mi300x\ncounters:\n  replace: true\n"
        "  vmcnt: &first {bits: 7, ordering: in_order}\n  lgkmcnt: {<<: *first, bits: 5}"
    )
    counters = {name: (counter.bits, counter.ordering) for name, counter in arch.counters.items()}
    assert counters == {"vmcnt": (7, "in_order"), "lgkmcnt": (5, "in_order")}


@pytest.mark.parametrize(
    ("modifiers", "cycles"),
    [({}, 32), ({"cbsz": 4}, 32), ({"cbsz": 4, "blgp": 2}, 16), ({"cbsz": 4, "blgp": 4}, 16)],
)
def test_an_8_bit_operand_doubles_the_cycles_of_f8f6f4(modifiers, cycles):
    assert load_arch("gfx950").matrix_cycles("v_mfma_scale_f32_16x16x128_f8f6f4", modifiers) == cycles


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compute_unit: 4", "unknown key 'compute_unit'; did you mean 'compute_units'"),
        ("lds: {byte: 4}", "unknown key 'lds.byte'; did you mean 'bytes'"),
        ("inherit: mi100", "did you mean 'inherits'"),
        ("features: {agpr: true}", "did you mean 'agprs'"),
        ("features: {agprs: maybe}", "true or false"),
        ("timing: {power: {core_watts: {matrx: 9}}}", "did you mean 'matrix'"),
        ("simds:", "has no value"),
        ("simds: 0", "from 1 to 16"),
        ("simds: 2.5", "whole number"),
        ("clock_mhz: nan", "must be a number"),
        ("clock_mhz: 2,100", "must be a number"),
        ("simds: [4]", "single value"),
        ("simds: {valeu: 4}", "takes a value"),
        ("simds: {value: 4, grade: mesured}", "did you mean 'measured'"),
        ("lds: 4", "keys with their values"),
        ("lds: {rules: {read_b32: {banks: 48}}}", "powers of two"),
        ("lds: {rules: {read_b32: {lane_order: crosed_8}}}", "did you mean 'crossed_8'"),
        ("lds: {rules: {read_b32: null}}", "read_b32 is missing"),
        ("lds: {lane_orders: {mine: [1, 2]}}", "each lane"),
        ("version: 2", "version 1"),
        ("inherits: mi100", "already set"),
        ("\tsimds: 4", "not tabs"),
        ("simds: &a [*a]", "no complete value"),
        ("simds: " + "[" * 20 + "]" * 20, "nested deeper"),
        ("simds: " + "[" * 100_000, "nest"),
        ("simds: [&a [" + "1, " * 1000 + "], " + "*a, " * 100 + "]", "aliases stand for more"),
        ("simds: \x07", "character 0x7"),
        ("Inherits: mi100", "already set"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_named_with_its_line(config, line, message):
    with pytest.raises(InputError, match=f"mine.yaml:2: .*{message}"):
        config(f"inherits: mi300x\n{line}")


def test_keys_take_any_letter_case_and_tabs_indent(config):
    arch = config("INHERITS: mi300x\nLDS:\n\tBytes: {Value: 0x20000, Grade: measured}")
    assert (arch.lds.bytes, arch.grade("lds.bytes")) == (131072, "measured")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("- 1", "must hold keys"),
        ("compute_units: 4", "target is missing"),
        ("inherits: mi300", "did you mean 'mi300"),
        ("inherits: mine.yaml", "inherits from itself"),
        ("inherits: gone.yaml", "no such file"),
        ("inherits: mi300x\nwave_sizes: [16]", "32, 64 or both"),
        ("inherits: mi300x\ncompute_units: 4", "cannot fill 8 dies"),
        ("inherits: mi300x\n---\nsimds: 2", "second YAML document"),
    ],
)
def test_files_that_are_no_config(config, text, message):
    with pytest.raises(InputError, match=message):
        config(text)


@pytest.mark.parametrize(
    ("arch", "message"), [("gfx906", "Targets: gfx908"), ("gone.yaml", "cannot read"), (942, "not 942")]
)
def test_unknown_gpus(arch, message):
    with pytest.raises(InputError, match=message):
        load_arch(arch)


def test_a_misspelt_feature_is_not_taken_for_an_absent_one():
    with pytest.raises(KeyError, match="did you mean 'true16'"):
        load_arch("gfx1100").has("true_16")


def test_a_config_of_version_1_may_name_what_its_target_lacks(tmp_path):
    (tmp_path / "own.yaml").write_text("inherits: mi300x\nmatrix: {cycles: {v_mfma_f32_32x32x8f16: 8}}")
    with pytest.warns(UserWarning, match="no effect"):
        assert load_arch(tmp_path / "own.yaml").matrix_cycles("v_mfma_f32_32x32x8_f16") == 32


@pytest.mark.parametrize(
    ("text", "nearest"),
    [
        ("counters: {vmcont: {bits: 4, ordering: in_order}}", "vmcnt"),
        ("counters: {lgkmcont: null}", "lgkmcnt"),
        ("counters: {xyz: {bits: 4}}", "vmcnt, lgkmcnt, expcnt"),
        ("matrix: {cycles: {v_mfma_f32_32x32x8f16: 64}}", "v_mfma_f32_32x32x8_f16"),
        ("matrix: {fp4_cycles: {v_mfma_f32_16x16x128_f8f6f4: 8}}", "no such f8f6f4"),
        ("timing: {alu: {matrix_holds_valu: {'v_wmma_*': 8}}}", "no such matrix"),
        ("timing: {alu: {cycles: {v_mul_lo_u23: 8}}}", "v_mul_lo_u32"),
        ("timing: {alu: {unpaired: [v_add_f64, 'v_pkk_*']}}", "'v_pkk_"),
    ],
)
def test_a_name_that_the_target_lacks_is_pointed_out(config, text, nearest):
    with pytest.warns(UserWarning, match=f"(?=.*has no effect).*{nearest}") as caught:
        arch = config(f"inherits: mi300x\n{text}")
    assert [(Path(each.filename).name, each.lineno) for each in caught] == [("mine.yaml", 2)]
    stock = load_arch("mi300x")
    assert (arch.counters, arch.matrix) == (stock.counters, stock.matrix)


@pytest.mark.filterwarnings("error")
def test_names_are_those_of_the_target_that_a_config_ends_up_with(config, tmp_path):
    (tmp_path / "base.yaml").write_text("inherits: mi300x\nmatrix: {cycles: {v_mfma_f32_32x32x16_f16: 8}}")
    assert config("inherits: base.yaml\ntarget: gfx950").matrix_cycles("v_mfma_f32_32x32x16_f16") == 8
    config("inherits: 890m\ntarget: gfx1153\ncounters: {vscnt: {bits: 5}}")
    load_arch(SAMPLE)
