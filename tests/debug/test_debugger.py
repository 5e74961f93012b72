import numpy as np
import pytest

import wavesim
from tests.handwritten import kernel
from tests.paths import TRANSPOSE
from wavesim import InputError, KernelFault
from wavesim.launchfile.reader import read_launch

ASSEMBLY = TRANSPOSE / "transpose.s"
MATRIX = np.arange(64 * 64, dtype=np.float32).reshape(64, 64)
LOOP = """
s_mov_b32 s4, 0
again: s_add_u32 s4, s4, 1
v_add_u32 v1, s4, v0
s_barrier
s_cmp_lt_u32 s4, 3
s_cbranch_scc1 again
"""


@pytest.fixture(scope="module")
def transpose():
    return wavesim.load(ASSEMBLY, kernel="naive")


def visits(debugger, *place, **where):
    found = []
    while debugger.run_to(*place, **where):
        found.append((debugger.workgroup[0], debugger.wave, int(debugger.read("s4"))))
    return found


@pytest.mark.parametrize("place", [2, "k.s:2", "again", "s_add"])
def test_every_visit_of_every_wave_stops_once(place):
    expected = [(group, wave, trip) for group in range(2) for trip in range(3) for wave in range(2)]
    assert visits(kernel(LOOP).debug(2, 128), place) == expected


def test_a_workgroup_a_wave_and_a_condition_narrow_the_stops():
    assert visits(kernel(LOOP).debug(3, 128), 3, workgroup=1, wave=1) == [(1, 1, 1), (1, 1, 2), (1, 1, 3)]
    debugger = kernel(LOOP).debug(3, 128)
    assert debugger.run_to(when=lambda at: at.read("v1")[0] == 66)
    assert str(debugger) == "workgroup (0,0,0), wave 1 at k.s:4: s_barrier"
    assert (debugger.read("v1") == np.arange(66, 130)).all()


def test_the_first_instruction_can_be_a_breakpoint():
    assert [each[:2] for each in visits(kernel(LOOP).debug(1, 128), 1)] == [(0, 0), (0, 1)]


def test_steps_follow_one_wave_through_barriers_and_branches():
    debugger = kernel(LOOP).debug(2, 128)
    debugger.run_to(wave=1)
    lines = [debugger.line]
    while debugger.step():
        assert (debugger.workgroup, debugger.wave) == ((0, 0, 0), 1)
        lines.append(debugger.line)
    assert lines == [1, *[2, 3, 4, 5, 6] * 3, 7]
    assert debugger.finish().instructions == 4 * len(lines)
    with pytest.raises(InputError, match="the launch has ended"):
        debugger.read("v0")


def test_lds_and_source_lines(transpose):
    out = np.zeros_like(MATRIX)
    debugger = transpose.debug((2, 2), (32, 8), [MATRIX, out, 64])
    assert debugger.run_to("transpose.hip:13", workgroup=(1, 0))
    assert (debugger.instruction, debugger.source[-16:]) == ("s_barrier", "transpose.hip:13")
    assert debugger.step()
    assert (debugger.lds(np.float32, (32, 32)) == MATRIX[:32, 32:]).all()
    assert (debugger.lds(np.float32, offset=31 * 128) == MATRIX[31, 32:]).all()
    assert not out[32:].any()
    result = debugger.finish()
    assert (out == MATRIX.T).all()
    assert result.findings == []


def test_counters_hold_what_no_wait_has_proved_done():
    body = """
    s_load_dwordx2 s[4:5], s[0:1], 0
    s_waitcnt lgkmcnt(0)
    v_mov_b32 v0, 0
    global_load_dword v1, v0, s[4:5]
    global_load_dword v2, v0, s[4:5]
    s_load_dword s6, s[0:1], 0
    ds_write_b32 v0, v0
    ds_write_b32 v0, v0
    s_waitcnt vmcnt(1) lgkmcnt(1)
    """
    debugger = kernel(body, kernarg_size=8).debug(2, 64, [MATRIX], 64)
    debugger.run_to(9, workgroup=1)
    assert debugger.counters == {"vmcnt": 2, "lgkmcnt": 3, "expcnt": 0}
    debugger.step()
    # Scalar loads finish in any order, so only a wait for zero proves one done.
    assert debugger.in_flight == {"vmcnt": [5], "lgkmcnt": [6, 8], "expcnt": []}


@pytest.mark.parametrize("target", ["gfx908", "gfx950", "gfx1100", "gfx1201", "gfx1250"])
def test_the_operands_of_a_compiled_gemm_multiply_to_its_result(kernels, target):
    launch = read_launch(kernels / "gl_gemm_layouts" / f"{target}.json")
    debugger = wavesim.Debugger(launch.launch.with_options(timing=False, threads=1))
    for _ in range(3):
        assert debugger.run_to("v_mfma" if target.startswith("gfx9") else "v_wmma", wave=1)
        a, b, c = (debugger.matrix(name).astype(np.float64) for name in "abc")
        debugger.step()
        assert (a @ b).any()
        np.testing.assert_allclose(debugger.matrix("d"), a @ b + c, atol=1e-3)
    assert debugger.finish().findings == []
    assert not any(each.mismatches for each in launch.compare())


def test_operands_are_laid_out_as_the_isa_guide_says():
    body = "v_cvt_f32_u32 v1, v0\ns_nop 4\nv_mfma_f32_16x16x4_f32 a[0:3], v1, v1, 1.0"
    debugger = kernel(body).debug(1, 64)
    debugger.run_to(4)
    by_lane = np.arange(64).reshape(4, 16)
    assert (debugger.matrix("a", line=3) == by_lane.T).all()
    assert (debugger.matrix("b", line=3) == by_lane).all()
    assert (debugger.matrix("d") == by_lane.T @ by_lane + 1).all()


@pytest.mark.parametrize(
    ("target", "product", "dtype"),
    [
        ("gfx942", "v_mfma_f32_4x4x4_16b_f16 v[16:19], v[2:3], v[10:11], 0", "float16"),
        ("gfx942", "v_mfma_f32_16x16x32_fp8_bf8 v[16:19], v[2:3], v[10:11], 0", "float8_e4m3fnuz"),
        ("gfx942", "v_smfmac_i32_16x16x64_i8 v[16:19], v[2:3], v[10:13], v1", "int8"),
        (
            "gfx950",
            "v_mfma_f32_16x16x128_f8f6f4 v[16:19], v[2:7], v[10:13], 0 cbsz:2 blgp:4",
            "float6_e2m3fn",
        ),
        ("gfx1201", "v_wmma_i32_16x16x16_iu4 v[16:23], v2, v10, 3 neg_lo:[1,0,0]", "int8"),
    ],
)
def test_narrow_sparse_and_blocked_operands(target, product, dtype):
    fill = "".join(
        f"v_mul_lo_u32 v{row}, v0, s4\nv_and_b32 v{row}, 0x3b3a393b, v{row}\ns_mul_i32 s4, s4, 7\n"
        for row in range(2, 20)
    )
    debugger = kernel(f"s_mov_b32 s4, 0x9e3779b1\nv_mov_b32 v1, 0x49cde849\n{fill}{product}", target).debug(
        1, 64
    )
    debugger.run_to(product.split()[0])
    assert debugger.matrix("a").dtype.name == dtype
    a, b, c = (debugger.matrix(name).astype(np.float64) for name in "abc")
    debugger.step()
    np.testing.assert_allclose(debugger.matrix("d"), a @ b + c, rtol=1e-4, atol=1e-4)


def test_a_wave_that_polls_for_a_later_workgroup_can_be_stopped_in_its_loop():
    body = """
    s_load_dwordx2 s[4:5], s[0:1], 0
    v_mov_b32 v0, 0
    s_waitcnt lgkmcnt(0)
    s_cmp_eq_u32 s2, 0
    s_cbranch_scc1 poll
    v_mov_b32 v1, 1
    global_store_dword v0, v1, s[4:5] sc0 sc1
    s_endpgm
    poll: global_load_dword v1, v0, s[4:5] sc0 sc1
    s_waitcnt vmcnt(0)
    v_cmp_eq_u32 vcc, 0, v1
    s_cbranch_vccnz poll
    """
    polling = kernel(body, kernarg_size=8)
    debugger = polling.debug(2, 64, [np.zeros(1, np.uint32)], max_instructions=500)
    assert debugger.run_to(when=lambda at: at.line == 13)
    assert (debugger.workgroup, debugger.read("v1")[0]) == ((0, 0, 0), 1)


def test_a_fault_leaves_its_wave_to_be_looked_at():
    debugger = kernel("v_mov_b32 v2, 8\nv_mov_b32 v3, 0\nglobal_load_dword v1, v[2:3], off").debug(1, 64)
    with pytest.raises(KernelFault):
        debugger.finish()
    assert (debugger.line, debugger.read("v[2:3]")[0]) == (3, 8)
    with pytest.raises(InputError, match="cannot go on"):
        debugger.step()


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda at: at.run_to(9), "k.s:9 has no instruction; the nearest line that has one is 7"),
        (lambda at: at.run_to("agian"), "did you mean 'again'"),
        (lambda at: at.run_to("k.hip:3"), "no source lines of k.hip"),
        (lambda at: at.run_to(workgroup=(0, 1)), "no workgroup"),
        (lambda at: at.run_to(wave=1), "no wave 1"),
        (lambda at: at.run_to(when=True), "must be a function"),
        (lambda at: at.run_to(when=lambda at: at.read("x")), "no register"),
        (lambda at: at.run_to(when=lambda at: at.step()), "cannot move"),
        (lambda at: at.lds(np.float32, 4), "beyond the workgroup's 0 bytes"),
        (lambda at: at.matrix("d"), "no matrix instruction"),
        (lambda _: kernel(LOOP).debug(1, 64, timing=True), "timing=False"),
    ],
)
def test_a_misuse_is_explained_and_does_not_lose_the_launch(misuse, message):
    debugger = kernel(LOOP).debug(1, 64)
    with pytest.raises(InputError, match=message):
        misuse(debugger)
    assert debugger.finish().instructions == 17
