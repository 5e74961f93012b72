"""Single lines. Sizes and encoded immediates are compared with llvm-mc."""

import random
import re
import subprocess

import pytest

from tests.instructions.case import TARGETS
from wavesim.base.errors import InputError
from wavesim.isa.loader import assemble, mnemonics, parse_statement
from wavesim.isa.program import EXEC, NULL, TTMP, VCC, Operand, Unit

CONSTANTS = re.findall(
    r"\S+",
    """0 -16 -17 64 65 0xffff 0xffffffff 0x3c00 0x3f80 0x3f800000 0x3e22f983 0x3ff00000 0x3ff0000000000000
    0x80000000 0x123456789 1.0 -4.0 -0.0 1.5 0.1 0.15915494
    s4 s[4:5] vcc vcc_lo m0 -v1 |v1| v200 v200.l v3.h""",
)
MODIFIERS = ["clamp", "mul:2", "row_shl:1", "dpp8:[0,1,2,3,4,5,6,7]", "src0_sel:WORD_1"]


def parse(text, target="gfx942"):
    return parse_statement(text, target, 32 if len(target) == 7 else 64)


@pytest.fixture
def encode(llvm_tool):
    """The bytes of each line that llvm-mc accepts."""

    def run(lines, target):
        command = [llvm_tool("llvm-mc"), "-triple=amdgcn-amd-amdhsa", f"-mcpu={target}", "-show-encoding"]
        text = "".join(f"L{i}:\n{line}\n" for i, line in enumerate(lines))
        output = subprocess.run(command, input=text, capture_output=True, text=True).stdout
        found = re.findall(r"^L(\d+):\s*\n\t.*; encoding: \[(.*)\]", output, re.M)
        return {lines[int(i)]: bytes(int(byte, 16) for byte in code.split(",")) for i, code in found}

    return run


@pytest.mark.parametrize("target", TARGETS)
def test_sizes_of_mutated_compiler_lines(target, kernels, encode):
    rng = random.Random(target)
    text = "".join(path.read_text() for path in sorted(kernels.glob(f"*/{target}.s")))
    by_name = dict(re.findall(r"^\t([sv]_\w+?)(?:_e32|_e64)? ([^;(:\n]*(?::\d+\][^;(:\n]*)*)$", text, re.M))
    lines = []
    for name, rest in by_name.items():
        for _ in range(20):
            operands = rest.split(", ")
            operands[rng.randrange(len(operands))] = rng.choice(CONSTANTS)
            lines.append(
                f"{name} {', '.join(operands)} {rng.choice(MODIFIERS) if rng.random() < 0.2 else ''}"
            )
    # LLVM cuts a 64-bit constant of a packed instruction down to 32 bits, where wavesim refuses it.
    left_out = re.compile(r"branch|s_wait|@|v_pk_.*0x\w{9}")
    encoded = encode([line for line in lines if not left_out.search(line)], target)
    assert len(encoded) > 500
    assert {line: parse(line, target).size for line in encoded} == {k: len(v) for k, v in encoded.items()}


@pytest.mark.parametrize(
    ("target", "line"),
    [
        ("gfx950", "v_mfma_scale_f32_16x16x128_f8f6f4 v[0:3], v[8:15], v[16:23], v[32:35], v0, v1"),
        ("gfx942", "v_fmaak_f32 v0, v1, v2, 1.0"),
        ("gfx942", "s_setreg_imm32_b32 hwreg(HW_REG_MODE), 0"),
        ("gfx942", "s_addc_u32 s0, s0, lit(0)"),
        ("gfx942", "v_add_co_u32 v0, s[2:3], v1, v2"),
        ("gfx942", "v_add_u32 v0, sext(v1), v2"),
        ("gfx1100", "v_dual_mov_b32 v0, 100 :: v_dual_add_f32 v1, 100, v2"),
        ("gfx1100", "v_add_f32 v0, -v1, v2 row_shr:1"),
        ("gfx1100", "v_add_f32 v0, -v1, v2 dpp8:[0,1,2,3,4,5,6,7]"),
        ("gfx1250", "v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v3, v2"),
        ("gfx1250", "v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v4, v2"),
        ("gfx1250", "v_dual_add_nc_u32 v0, v1, v2 :: v_dual_mov_b32 v3, v4"),
        ("gfx1250", "v_dual_add_f32 v0, -v1, v2 :: v_dual_mov_b32 v3, v4"),
        ("gfx1250", "v_fmamk_f64 v[0:1], v[2:3], 1.5, v[4:5]"),
        ("gfx1250", "s_mov_b64 s[0:1], lit64(1)"),
        ("gfx1250", "v_wmma_scale_f32_32x16x128_f4 v[0:15], v[16:31], v[32:39], v[0:15], v40, v41"),
        ("gfx1250", "tensor_load_to_lds s[0:3], s[4:11]"),
    ],
)
def test_sizes_of_special_forms(target, line, encode):
    assert parse(line, target).size == len(encode([line], target)[line])


@pytest.mark.parametrize("target", TARGETS)
def test_named_fields_encode_as_llvm_does(target, encode):
    registers = [
        "MODE",
        "HW_ID",
        "HW_ID1",
        "XCC_ID",
        "SHADER_CYCLES",
        "SHADER_CYCLES_HI",
        "WAVE_MODE",
        "IB_STS2",
    ]
    swizzles = ["SWAP,4", "REVERSE,8", "BROADCAST,8,3", "QUAD_PERM,3,0,1,2", 'BITMASK_PERM,"01pip"', "FFT,5"]
    lines = [
        "s_waitcnt vmcnt(37) & lgkmcnt(3)",
        "s_waitcnt expcnt(1), vmcnt_sat(100)",
        "s_delay_alu instid0(VALU_DEP_3) | instskip(SKIP_2) | instid1(SALU_CYCLE_1)",
        "s_waitcnt_depctr depctr_va_vdst(2) depctr_sa_sdst(0)",
        "s_sendmsg sendmsg(MSG_INTERRUPT)",
        "s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)",
        "s_set_gpr_idx_mode gpr_idx(SRC0,DST)",
        *(f"s_getreg_b32 s0, hwreg(HW_REG_{name}, 3, 5)" for name in registers),
        *(f"ds_swizzle_b32 v0, v1 offset:swizzle({mode})" for mode in [*swizzles, "ROTATE,1,7"]),
    ]
    encoded = encode(lines, target)
    assert len(encoded) >= 12
    for line, code in encoded.items():
        statement = parse(line, target)
        assert statement.modifiers.get("offset", statement.operands[-1].value) == code[0] | code[1] << 8, line


@pytest.mark.parametrize(
    ("text", "operand"),
    [
        ("v[2*2:2*2+1]", Operand("v", 4, 2)),
        ("[v4,v5, v6]", Operand("v", 4, 3)),
        ("acc[3]", Operand("a", 3)),
        ("V7", Operand("v", 7)),
        ("-|v1|", Operand("v", 1, neg=True, abs=True)),
        ("neg(abs(s3))", Operand("s", 3, neg=True, abs=True)),
        ("v3.h", Operand("v", 3, half="h")),
        ("ttmp[4:5]", Operand("s", TTMP + 4, 2)),
        ("exec_hi", Operand("s", EXEC + 1)),
        ("null", Operand("s", NULL)),
        ("shared_base", Operand("name", "src_shared_base")),
        ("-0.5", Operand("float", -0.5)),
        ("1e3", Operand("float", 1000.0)),
        ("1 -3", Operand("int", -2)),
        ("010 + 0b11 + 0FFh", Operand("int", 266)),
        ("1 + 2 << 3", Operand("int", 17)),
        ("-7 / 2", Operand("int", -3)),
        ("2 > 1", Operand("int", -1)),
    ],
)
def test_operands(text, operand):
    assert parse(f"v_mov_b32 v0, {text}").operands == (Operand("v", 0), operand)


def test_modifiers():
    statement = parse("BUFFER_LOAD_DWORD v0 v1 s[0:3], 0, OFFEN offset: 4*4 noglc // note")
    assert (statement.name, len(statement.operands)) == ("buffer_load_dword", 4)
    assert statement.modifiers == {"offen": True, "offset": 16}
    dpp = parse("v_mov_b32 v0, v1 quad_perm:[1, 0, 3, 2] bound_ctrl:0")
    assert dpp.modifiers == {"quad_perm": (1, 0, 3, 2), "bound_ctrl": 1}
    assert parse("global_inv scope:scope_se", "gfx1201").modifiers == {"scope": "SCOPE_SE"}


def test_omitted_vcc_is_put_back():
    assert parse("v_cmp_eq_u32 v0, v1").operands[0] == Operand("s", VCC, 2)
    carries = parse("v_add_co_ci_u32 v0, v1, v2", "gfx1100").operands
    assert carries[1] == carries[4] == Operand("s", VCC, 1)
    assert len(parse("v_cmpx_eq_u32 v0, v1", "gfx1100").operands) == 2


def test_an_f64_literal_keeps_only_its_high_half_unless_literals_are_wide():
    assert parse("v_rcp_f64 v[0:1], 0.1").operands[1].value == float.fromhex("0x1.99999p-4")
    assert parse("v_rcp_f64 v[0:1], 0.1", "gfx1250").operands[1].value == 0.1
    assert parse("v_rcp_f64 v[0:1], lit64(1)", "gfx1250").operands[1] == Operand("float", 5e-324)


def test_old_mnemonics_get_the_targets_name():
    assert parse("v_mfma_f32_32x32x8f16 a[0:15], v[0:1], v[2:3], 0").name == "v_mfma_f32_32x32x8_f16"
    assert parse("ds_read_b32 v0, v1", "gfx1201").name == "ds_load_b32"
    assert mnemonics("gfx1201")["ds_load_b32"] == "ds"
    assert "ds_read_b32" not in mnemonics("gfx1201")


@pytest.mark.parametrize(
    ("target", "line", "unit", "counters"),
    [
        ("gfx942", "flat_store_dword v[0:1], v2", Unit.VMEM, ("vmcnt", "lgkmcnt")),
        ("gfx942", "s_memtime s[0:1]", Unit.SMEM, ("lgkmcnt",)),
        ("gfx942", "v_rcp_f32 v0, v1", Unit.TRANSCENDENTAL, ()),
        ("gfx942", "v_accvgpr_read_b32 v0, a1", Unit.VALU, ()),
        ("gfx942", "s_setpc_b64 s[0:1]", Unit.BRANCH, ()),
        ("gfx1100", "global_atomic_add_u32 v0, v1, s[0:1]", Unit.VMEM, ("vscnt",)),
        ("gfx1100", "global_atomic_add_u32 v2, v0, v1, s[0:1] glc", Unit.VMEM, ("vmcnt",)),
        ("gfx1201", "global_atomic_add_u32 v2, v0, v1, s[0:1] th:TH_ATOMIC_RETURN", Unit.VMEM, ("loadcnt",)),
        ("gfx1201", "global_wb", Unit.VMEM, ("storecnt",)),
        ("gfx1201", "ds_store_b32 v0, v1", Unit.LDS, ("dscnt",)),
        ("gfx1201", "s_barrier_wait -1", Unit.BARRIER, ()),
        ("gfx1250", "global_load_async_to_lds_b32 v0, v[2:3], off", Unit.VMEM, ("asynccnt", "xcnt")),
        ("gfx1250", "tensor_load_to_lds s[0:3], s[4:11]", Unit.VMEM, ("tensorcnt",)),
    ],
)
def test_units_and_counters(target, line, unit, counters):
    statement = parse(line, target)
    assert (statement.unit, statement.counters) == (unit, counters)


@pytest.mark.parametrize(
    ("target", "line", "waits"),
    [
        ("gfx942", "s_waitcnt vmcnt(33)", {"vmcnt": 33}),
        ("gfx942", "s_waitcnt 0", {"vmcnt": 0, "expcnt": 0, "lgkmcnt": 0}),
        ("gfx1100", "s_waitcnt lgkmcnt(20)", {"lgkmcnt": 20}),
        ("gfx1100", "s_waitcnt_vscnt null, 0x2", {"vscnt": 2}),
        ("gfx1201", "s_wait_storecnt_dscnt 0x302", {"storecnt": 3, "dscnt": 2}),
    ],
)
def test_waits(target, line, waits):
    assert parse(line, target).waits == waits


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("v_ad_f32 v0, v1, v2", "did you mean 'v_add_f32'"),
        ("s_wait_dscnt 0", "it is one of gfx1200, gfx1250"),
        ("v_fma_f32 v0, v1, v2, 1.5", "takes no literal"),
        ("s_add_u32 s0, 100, 200", "only one literal"),
        ("v_fma_f32_sdwa v0, v1, v2, v3", "no _sdwa form"),
    ],
)
def test_what_the_target_lacks_loads_with_a_problem(line, problem):
    assert problem in assemble(line, "gfx942").instructions[0].statement.problem


@pytest.mark.parametrize(
    "line",
    [
        "v_mov_b32 v256, 0",
        "v_mov_b32 v0, [v1,v3]",
        "v_mov_b32 v0, 1<<32",
        "s_waitcnt lgkmcnt(16)",
        "s_nop 1/0",
        "",
    ],
)
def test_bad_lines(line):
    with pytest.raises(InputError):
        parse(line)


def test_a_lone_branch_keeps_its_number():
    assert parse("s_cbranch_scc1 65532").operands == (Operand("int", 65532),)


@pytest.mark.parametrize(
    ("first", "second", "are_alike"),
    [
        ("v_add_f32 v1, 100.5, v0", "v_add_f32 v1, 7.25, v0", True),
        ("s_mov_b32 s1, 0x12345", "s_mov_b32 s1, 0x54321", True),
        ("v_add_f32 v1, 100.5, v0", "v_add_f32 v1, 2.0, v0", False),
        ("v_add_f32 v1, 100.5, v0", "v_add_f32 v1, 7.25, v2", False),
        ("v_add_u32 v1, 0x12345, v0", "v_add_u32 v1, 0x3f800000, v0", False),
        ("s_setreg_imm32_b32 hwreg(1), 0x12345", "s_setreg_imm32_b32 hwreg(1), 0x54321", False),
    ],
)
def test_lines_that_differ_only_in_a_literal_share_a_pattern(first, second, are_alike):
    one, other = (each.statement for each in assemble(f"{first}\n{second}", "gfx942").instructions)
    assert (other.pattern is one) == are_alike
    assert (other.text, other.operands, other.size) == (second, parse(second).operands, parse(second).size)
