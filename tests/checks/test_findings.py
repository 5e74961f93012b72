"""Small kernels with one bug each, and their mended twins. Several are bugs that people have shipped."""

import re

import numpy as np
import pytest

import wavesim
from tests.checks.small_kernels import CDNA_START, FIRST_LINE, READ, WAIT, WRITE, errors, run
from tests.handwritten import kernel

GEMM_STEP = """ds_read_b64 v[8:9], v1
    ds_read_b64 v[10:11], v1
    ds_read_b64 v[12:13], v1
    ds_read_b64 v[14:15], v1
    s_waitcnt lgkmcnt({})
    v_mfma_f32_16x16x16_f16 v[20:23], v[8:9], v[8:9], 0"""


def test_a_wait_that_is_one_too_loose():
    (finding,) = run(GEMM_STEP.format(4), grid=5)
    assert str(finding) == (
        "error[missing-wait] k.s:10: v_mfma_f32_16x16x16_f16 reads v[8:9] before its load has landed\n"
        "  loaded at k.s:5 by ds_read_b64; s_waitcnt lgkmcnt(4) at k.s:9 leaves it in flight\n"
        "  fix: wait for lgkmcnt(3). First in workgroup (0,0,0), wave 0; 5 times in all."
    )
    assert run(GEMM_STEP.format(3)) == []


def test_scalar_loads_finish_in_any_order():
    body = "s_load_dword s8, s[4:5], 0\ns_load_dword s9, s[4:5], 4\ns_waitcnt lgkmcnt({})\ns_mov_b32 s10, s8"
    assert "lgkmcnt(0), as scalar operations finish in any order" in run(body.format(1))[0].message
    assert run(body.format(0)) == []


def test_a_younger_scalar_load_does_not_prove_an_lds_read_done():
    body = "ds_read_b32 v3, v1\ns_load_dword s9, s[4:5], 4\ns_waitcnt lgkmcnt(1)\nv_mov_b32 v4, v3"
    assert errors(body) == [("missing-wait", 3)]


def test_overwriting_a_register_in_flight():
    load = "global_load_dword v3, v1, s[4:5]\n"
    assert errors(load + "v_mov_b32 v3, 0") == [("missing-wait", 1)]
    assert errors(load + "ds_read_b32 v3, v1") == [("missing-wait", 1)]
    assert errors(load + load) == []


@pytest.mark.parametrize(
    ("store", "is_early"), [("b8", False), ("b16", False), ("b8_d16_hi", True), ("b32", True)]
)
def test_a_narrow_store_takes_only_its_half_of_a_register_in_flight(store, is_early):
    body = f"v_mov_b32 v3, 0\nglobal_load_d16_hi_u8 v3, v1, s[4:5]\nds_store_{store} v1, v3"
    assert errors(body, "gfx1100", 32) == [("missing-wait", 2)] * is_early


@pytest.mark.parametrize(("count", "early"), [(0, []), (1, [4]), (2, [3, 4])])
def test_the_halves_of_a_register_land_one_after_the_other(count, early):
    body = f"""global_load_d16_b16 v3, v1, s[4:5]
        global_load_d16_hi_b16 v3, v1, s[4:5]
        s_waitcnt vmcnt({count})
        ds_store_b16 v1, v3
        ds_store_b16_d16_hi v1, v3"""
    findings = run(body, "gfx1100", 32)
    lines = {
        int(line) - FIRST_LINE for each in findings for line in re.findall(r"k.s:(\d+): ds_store", str(each))
    }
    assert sorted(lines) == early


def test_other_lanes_of_a_register_in_flight_are_free():
    body = "s_mov_b64 exec, 15\nglobal_load_dword v3, v1, s[4:5]\ns_mov_b64 exec, {}\nv_mov_b32 v3, 0"
    assert errors(body.format(16)) == []
    assert "lane 3;" in run(body.format(24))[0].message


def test_an_async_copy_that_crosses_a_barrier():
    body = """v_readfirstlane_b32 s8, v1
        s_mov_b32 m0, s8
        s_nop 0
        global_load_lds_dword v1, s[4:5]
        global_load_lds_dword v1, s[4:5] offset:1024
        s_waitcnt vmcnt({})
        s_barrier
        ds_read_b32 v3, v2 offset:1024"""
    (finding,) = run(body.format(1), block=128)
    assert (finding.kind, finding.line) == ("missing-wait", FIRST_LINE + 7)
    assert "wait for vmcnt(0) before the barrier" in finding.message
    assert run(body.format(0), block=128) == []


@pytest.mark.parametrize(
    ("body", "kinds"),
    [
        (WRITE + WAIT + "s_barrier\n" + READ, set()),
        ("s_barrier\n" + WRITE + WAIT + READ, {"lds-race"}),  # the store sank below the barrier
        (WRITE + "s_barrier\n" + READ, {"missing-wait"}),
        (WRITE + WAIT + "s_barrier\n" + READ + WAIT + WRITE, {"lds-race"}),
        (WRITE + WAIT + "s_barrier\n" + READ + WAIT + "s_barrier\n" + WRITE, set()),
        ("v_and_b32 v1, 255, v1\n" + WRITE, {"lds-race"}),
        ("v_and_b32 v1, 255, v1\nds_write_b32 v1, v1\nds_read_b32 v3, v1", set()),  # the same value
        ("v_and_b32 v3, 63, v0\nv_mov_b32 v1, 0\nds_write_b32 v1, v3", set()),  # each wave's lanes vie alike
        ("v_mov_b32 v1, 0\nds_write_b32 v1, v0", {"lds-race"}),
        ("v_and_b32 v1, 255, v1\nds_add_u32 v1, v0", set()),
        ("v_and_b32 v1, 255, v1\nds_add_u32 v1, v0\nds_read_b32 v3, v1", {"lds-race"}),
        ("v_lshrrev_b32 v3, 6, v0\nv_and_or_b32 v1, v1, 60, v3\nds_write_b8 v1, v3", set()),  # own bytes
    ],
)
@pytest.mark.parametrize("timing", [False, True])
def test_two_waves_in_lds(body, kinds, timing):
    assert {kind for kind, _ in errors(body, block=128, timing=timing)} == kinds


def test_a_flag_in_lds_orders_waves():
    body = """v_mov_b32 v5, 2048
        v_mov_b32 v6, 0
        ds_write_b32 v5, v6
        s_waitcnt lgkmcnt(0)
        s_barrier
        v_cmp_gt_u32 vcc, 64, v0
        s_cbranch_vccnz poll
        {}
        s_endpgm
    poll:
        ds_read_b32 v4, v5
        s_waitcnt lgkmcnt(0)
        v_cmp_eq_u32 vcc, 0, v4
        s_cbranch_vccnz poll
        ds_read_b32 v3, v2"""
    data, flag = "ds_write_b32 v1, v0\n", "ds_write_b32 v5, v5\n"
    assert errors(body.format(data + flag), block=128) == []
    assert [kind for kind, _ in errors(body.format(flag + data), block=128)] == ["lds-race"]


MFMA_THEN_READ = (
    "{} a[0:{}], v[8:11], v[8:11], 0\n.rept {}\ns_mov_b32 s9, 0\n.endr\nv_accvgpr_read_b32 v3, a0"
)


def test_an_mfma_result_read_at_once():
    (finding,) = run(MFMA_THEN_READ.format("v_mfma_f32_16x16x32_bf16", 3, 0), "gfx950")
    assert finding.kind == "hazard" and "after 0 wait states of the 8 needed" in finding.message
    assert "s_nop 7" in finding.message
    assert run(MFMA_THEN_READ.format("v_mfma_f32_16x16x32_bf16", 3, 8), "gfx950") == []


def test_a_hazard_of_twenty_wait_states():
    body = """v_mfma_f32_32x32x4_2b_f16 a[0:31], v[8:9], v[8:9], 0
        .rept {}
        s_mov_b32 s9, 0
        .endr
        v_accvgpr_read_b32 v3, a0"""
    assert [kind for kind, _ in errors(body.format(19), "gfx950")] == ["hazard"]
    assert errors(body.format(20), "gfx950") == []
    assert errors(body.format(19), "gfx942") == []


# The distances of the tables in the ISA guides' chapter 4.5.
@pytest.mark.parametrize(
    ("target", "first", "second", "needed"),
    [
        ("gfx908", "v_readfirstlane_b32 s8, v0", "buffer_load_dword v3, off, s[12:15], s8", 5),
        ("gfx90a", "v_readfirstlane_b32 s8, v0", "v_readlane_b32 s9, v0, s8", 4),
        ("gfx90a", "v_readfirstlane_b32 s8, v0", "v_mov_b32 v3, s8", 0),
        ("gfx942", "v_readfirstlane_b32 s8, v0", "v_mov_b32 v3, s8", 2),
        ("gfx942", "v_cmp_eq_u32 vcc, 0, v0", "v_div_fmas_f32 v3, v0, v0, v0", 4),
        ("gfx942", "v_mov_b32 v3, v0", "v_mov_b32_dpp v4, v3 row_shr:1", 2),
        ("gfx942", "v_cmpx_eq_u32 vcc, v0, v0", "v_mov_b32_dpp v4, v0 row_shr:1", 5),
        ("gfx942", "v_exp_f32 v3, v0", "v_mov_b32 v4, v3", 1),
        ("gfx942", "global_store_dwordx4 v1, v[0:3], s[4:5]", "v_mov_b32 v3, 0", 2),
        ("gfx942", "s_mov_b32 m0, 0", "global_load_lds_dword v1, s[4:5]", 1),
        ("gfx950", "v_mov_b32 v3, v0", "v_permlane32_swap_b32 v4, v3", 2),
    ],
)
def test_wait_states(target, first, second, needed):
    start = CDNA_START + "s_mov_b64 s[12:13], 0\ns_mov_b64 s[14:15], 0\ns_nop 7\n"

    def kinds(gap):
        return [
            kind for kind, _ in errors("\n".join([first, *["s_nop 0"] * gap, second]), target, start=start)
        ]

    assert kinds(needed) == []
    assert needed == 0 or kinds(needed - 1) == ["hazard"]


def test_a_hazard_across_a_loop_counts_only_when_the_loop_goes_round():
    body = """s_mov_b32 s8, {}
    again:
        v_accvgpr_read_b32 v3, a0
        v_mfma_f32_16x16x16_f16 a[0:3], v[8:9], v[8:9], 0
        s_sub_u32 s8, s8, 1
        s_cbranch_scc0 again"""
    assert errors(body.format(0)) == []
    assert errors(body.format(1)) == [("hazard", 2)]


@pytest.mark.parametrize(
    ("target", "load", "wait"),
    [
        ("gfx1100", "global_load_b32 v3, v1, s[4:5]", "s_waitcnt vmcnt({})"),
        ("gfx1100", "ds_load_b32 v3, v1", "s_waitcnt lgkmcnt({})"),
        ("gfx1201", "global_load_b32 v3, v1, s[4:5]", "s_wait_loadcnt {}"),
        ("gfx1201", "ds_load_b32 v3, v1", "s_wait_dscnt {}"),
        (
            "gfx1250",
            "global_load_async_to_lds_b32 v1, v1, s[4:5]",
            "s_wait_asynccnt {}\nds_load_b32 v3, v1\ns_wait_dscnt 0",
        ),
    ],
)
def test_the_counters_of_later_targets(target, load, wait):
    idle = "s_waitcnt lgkmcnt(0)" if target == "gfx1100" else "s_wait_kmcnt 0"
    start = f"s_load_b128 s[4:7], s[0:1], 0\n{idle}\nv_lshlrev_b32 v1, 2, v0\n\n"
    body = f"{load}\n{wait}\nv_mov_b32 v4, v3"
    assert errors(body.format(0), target, 32, start=start) == []
    assert [kind for kind, _ in errors(body.format(1), target, 32, start=start)] == ["missing-wait"]


STORE = "\nglobal_store_dword v1, v4, s[4:5]"


@pytest.mark.parametrize(
    ("body", "source"),
    [
        ("v_add_u32 v4, v0, v30" + STORE, "v30"),
        ("v_mov_b32 v4, s20" + STORE, "s20"),
        ("ds_read_b32 v3, v1\ns_waitcnt lgkmcnt(0)\nv_add_u32 v4, 1, v3" + STORE, "LDS"),
        ("s_mov_b64 exec, 3\nv_mov_b32 v4, 0\ns_mov_b64 exec, -1" + STORE, "v4"),
        ("v_mov_b32 v5, v30\nv_mov_b32 v4, v0" + STORE, None),
        ("s_mov_b64 vcc, -1\nv_cndmask_b32 v4, v30, v0, vcc" + STORE, None),
        (WRITE + "ds_read_b32 v4, v1\n" + WAIT + STORE, None),
    ],
)
def test_values_that_were_never_written(body, source):
    findings = run(body)
    assert [(each.kind, each.severity) for each in findings] == [("uninitialized", "warning")] * bool(source)
    assert not source or f"from {source} that" in findings[0].message


def test_an_excess_wait_is_reported_on_request_with_its_cost():
    body = """global_load_dword v3, v1, s[4:5]
        global_load_dword v4, v1, s[6:7]
        s_waitcnt vmcnt({})
        v_add_u32 v3, 1, v3
        s_waitcnt vmcnt(0)
        v_add_u32 v4, v3, v4"""
    assert run(body.format(0)) == run(body.format(1), checks="all") == []
    (finding,) = run(body.format(0), checks="all")
    assert (finding.kind, finding.severity, finding.line) == ("excess-wait", "warning", FIRST_LINE + 2)
    assert "vmcnt(1) would do" in finding.message and "cycles" in finding.message


def test_a_site_can_be_silenced():
    body = GEMM_STEP.format(4)
    for entry in ("missing-wait", "missing-wait:10", "missing-wait:k.s:10"):
        assert run(body, silence=[entry]) == []
    assert len(run(body, silence=["missing-wait:1", "hazard", "missing-wait:k.s:1"])) == 1
    assert run(body, checks=False) == []
    with pytest.raises(wavesim.InputError, match="did you mean 'lds-race'"):
        run(body, silence=["lds-races"])


def test_findings_do_not_depend_on_the_threads():
    seen = {tuple(map(str, run(GEMM_STEP.format(4), grid=700, block=128, threads=n))) for n in (1, 3)}
    assert len(seen) == 1 and "1400 times" in seen.pop()[0]


def test_a_fault_carries_the_findings_before_it():
    with pytest.raises(wavesim.KernelFault) as caught:
        run("ds_read_b64 v[8:9], v1\nglobal_load_dword v3, v[8:9], off")
    assert "missing-wait" in {finding.kind for finding in caught.value.findings}


def test_a_grid_swizzle_that_runs_past_the_last_tile():
    # Tile rows are dealt in groups of 8: row = group * 8 + id % 8, with two columns to a row.
    swizzled = kernel(f"""{CDNA_START}s_lshr_b32 s8, s2, 4
        s_and_b32 s9, s2, 7
        s_lshl3_add_u32 s8, s8, s9
        v_lshl_add_u32 v1, s8, 8, v1
        global_store_dword v1, v0, s[4:5]""")
    tiles = np.zeros((8, 64), np.uint32)
    assert swizzled.run(16, 64, [tiles, None]).findings == [] and (tiles == np.arange(64)).all()
    with pytest.raises(wavesim.KernelFault, match=r"workgroup \(17,0,0\)"):
        swizzled.run(18, 64, [np.zeros((9, 64), np.uint32), None])


@pytest.mark.parametrize("odd_one", [0, 1, 20, 39])
@pytest.mark.parametrize("timing", [False, "all"])
def test_one_workgroup_among_identical_clean_ones_is_caught(odd_one, timing):
    # Only that workgroup skips the barrier, after both of its waves have repeated the others for a while.
    body = f"""{WRITE}{WAIT}s_barrier
        {READ}{WAIT}s_cmp_eq_u32 s2, {odd_one}
        s_cbranch_scc1 skip
        s_barrier
    skip:
        v_add_u32 v3, 1, v3
        ds_write_b32 v1, v3"""
    findings = run(body, block=128, grid=40, timing=timing, threads=1)
    assert findings and {each.kind for each in findings} == {"lds-race"}
    assert all(
        f"workgroup ({odd_one},0,0)" in each.message and "1 time in all" in each.message for each in findings
    )


@pytest.mark.parametrize(("odd_one", "trip"), [(0, 150), (3, 1), (3, 77), (4, 300), (9, 128)])
@pytest.mark.parametrize("timing", [False, "all"])
def test_one_lane_that_strays_once_in_a_long_loop_is_caught(odd_one, trip, timing):
    # Workgroups have loops of different lengths. In one trip, thread 37 stores where thread 101 does.
    body = f"""s_and_b32 s8, s2, 1
        s_lshl4_add_u32 s8, s8, 300
    again:
        s_lshl_b32 s9, s2, 16
        s_add_u32 s9, s9, s8
        v_lshl_add_u32 v3, v0, 24, s9
        v_cmp_eq_u32 vcc, {37 << 24 | odd_one << 16 | trip}, v3
        v_cndmask_b32 v4, v1, v2, vcc
        s_and_b32 s9, s8, 3
        v_lshl_add_u32 v4, s9, 9, v4
        ds_write_b32 v4, v0
        {WAIT}s_barrier
        s_sub_u32 s8, s8, 1
        s_cmp_lg_u32 s8, 0
        s_cbranch_scc1 again"""
    (finding,) = run(body, block=128, grid=10, timing=timing, threads=1)
    assert finding.kind == "lds-race"
    assert f"workgroup ({odd_one},0,0)" in finding.message and "1 time in all" in finding.message


@pytest.mark.parametrize("timing", [False, "all"])
def test_equal_values_excuse_a_race_only_in_the_workgroup_that_stores_them(timing):
    body = "v_and_b32 v1, 255, v1\ns_lshr_b32 s8, s2, 3\nv_mul_u32_u24 v3, s8, v0\nds_write_b32 v1, v3"
    (finding,) = run(body, block=128, grid=10, timing=timing, threads=1)
    assert "workgroup (8,0,0)" in finding.message and "2 times" in finding.message


WIDE_START = "s_load_b128 s[4:7], s[0:1], 0\ns_wait_kmcnt 0\nv_lshlrev_b32 v1, 2, v0\n\n"


def test_changing_the_high_bits_of_vgprs_waits_for_translations():
    body = "global_store_b32 v1, v0, s[4:5]\n{}\nv_mov_b32 v1, 0"
    assert errors(body.format("s_nop 0"), "gfx1250", 32, start=WIDE_START) == [("missing-wait", 2)]
    assert errors(body.format("s_set_vgpr_msb 0"), "gfx1250", 32, start=WIDE_START) == []


@pytest.mark.parametrize(
    ("filler", "kinds"),
    [
        ("s_mov_b32 s8, 0", ["hazard"]),
        ("v_nop", []),
        ("s_wait_alu depctr_va_vdst(0)", []),
        ("s_wait_alu depctr_va_vdst(1)", ["hazard"]),
        ("global_load_async_to_lds_b32 v1, v1, s[4:5]", []),
    ],
)
def test_what_counts_towards_the_distance_after_a_wmma(filler, kinds):
    body = "v_wmma_f32_16x16x32_f16 v[24:31], v[8:15], v[16:23], 0\n"
    body += f"v_nop\nv_nop\nv_nop\n{filler}\nv_mov_b32 v8, 0"
    assert [kind for kind, _ in errors(body, "gfx1250", 32, start=WIDE_START)] == kinds


def test_another_wmma_in_between_makes_a_hazard_a_warning():
    body = """v_wmma_f32_16x16x32_f16 v[24:31], v[8:15], v[8:15], 0
        v_wmma_f32_16x16x32_f16 v[24:31], v[16:23], v[16:23], v[24:31]
        v_mov_b32 v{}, 0"""
    (finding,) = run(body.format(8), "gfx1250", 32, start=WIDE_START)
    assert (finding.kind, finding.severity) == ("hazard", "warning")
    assert errors(body.format(16), "gfx1250", 32, start=WIDE_START) == [("hazard", 2)]


@pytest.mark.parametrize(("source", "kinds"), [("0", []), ("v9.l", ["uninitialized"])])
def test_writing_half_a_register_does_not_read_the_other_half(source, kinds):
    findings = run(
        f"v_mov_b16 v2.l, {source}\nglobal_store_b8 v1, v2, s[4:5]", "gfx1250", 32, start=WIDE_START
    )
    assert [each.kind for each in findings] == kinds


@pytest.mark.parametrize(("between", "found"), [("v[20:23]", []), ("v[28:31]", [("hazard", 2)])])
def test_a_result_that_a_later_product_replaced_needs_no_distance(between, found):
    body = f"""v_mfma_f32_16x16x16_f16 v[22:25], v[8:9], v[8:9], 0
        v_mfma_f32_16x16x16_f16 {between}, v[8:9], v[8:9], v[22:25]
        v_mfma_f32_16x16x16_f16 v[20:23], v[8:9], v[8:9], v[20:23]"""
    assert errors(body) == found
