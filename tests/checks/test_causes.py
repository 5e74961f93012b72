"""One finding for each cause, with a fix in the user's language."""

import numpy as np
import pytest

import wavesim
from tests.checks.small_kernels import FIRST_LINE, WAIT, run
from wavesim import Finding
from wavesim.checks.causes import merge_launches


def lines_of(finding):
    return [site.line - FIRST_LINE for site in finding.sites]


READS = "".join(f"ds_read_b32 v{8 + n}, v1\n" for n in range(4))
USES = "".join(f"v_mov_b32 v{20 + n}, v{8 + n}\n" for n in range(3))


@pytest.mark.parametrize("wait", ["s_nop 0", "s_waitcnt lgkmcnt(4)"])
def test_one_wait_mends_all_its_uses(wait):
    (finding,) = run(f"{READS}{wait}\n{USES}")
    assert lines_of(finding) == [5, 6, 7] and "wait for lgkmcnt(1)." in finding.message
    assert run(f"{READS}s_waitcnt lgkmcnt(1)\n{USES}") == []


def test_two_causes_stay_apart_and_the_error_comes_first():
    body = "global_store_dword v1, v30, s[4:5]\nds_read_b32 v8, v1\nv_mov_b32 v9, v8\n"
    body += "global_load_dword v10, v1, s[6:7]\nv_mov_b32 v9, v10"
    assert [(each.kind, lines_of(each)) for each in run(body)] == [
        ("missing-wait", [2]),
        ("missing-wait", [4]),
        ("uninitialized", [0]),
    ]


def test_a_missing_barrier_is_one_finding_that_says_where_it_belongs():
    writes = "".join(f"ds_write_b32 v1, v0 offset:{512 * n}\n" for n in range(4))
    reads = "".join(f"ds_read_b32 v{8 + n}, v2 offset:{512 * n}\n" for n in range(4))
    end = f"{WAIT}global_store_dword v1, v8, s[4:5]"
    (finding,) = run(writes + WAIT + reads + end, block=128)
    assert f"after k.s:{FIRST_LINE + 3} and before k.s:{FIRST_LINE + 5}" in finding.message
    assert len(finding.sites) == 8
    assert run(f"{writes}{WAIT}s_barrier\n{reads}{end}", block=128) == []


HIP = """#include <hip/hip_runtime.h>
extern "C" __global__ void k(const float* in, float* out, int n) {{
  __shared__ float tile[4][256];
  int t = threadIdx.x;
  float sum = 0;
  for (int i = 0; i < n; ++i) {{
    for (int j = 0; j < 4; ++j) tile[j][t] = in[(4 * i + j) * 256 + t];
    {}
    for (int j = 0; j < 4; ++j) sum += tile[j][255 - t];
    {}
  }}
  out[t] = sum;
}}"""
SYNC = "__syncthreads();"


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
@pytest.mark.parametrize(
    ("barriers", "places"), [(("", SYNC), [(7, 9)]), ((SYNC, ""), [(9, 7)]), ((SYNC, SYNC), [])]
)
def test_a_barrier_is_placed_in_the_source(llvm_tool, tmp_path, target, barriers, places):
    llvm_tool("clang")
    (tmp_path / "k.hip").write_text(HIP.format(*barriers))
    kernel = wavesim.load(tmp_path / "k.hip", arch=target)
    findings = kernel.run(1, 256, [np.ones(3072, "f4"), np.zeros(256, "f4"), np.int32(3)]).findings
    assert [each.message.partition("fix: ")[2].partition(". First")[0] for each in findings] == [
        f"put __syncthreads() after k.hip:{after} and before k.hip:{before}" for after, before in places
    ]


COMPILED = '.file 1 "k.py"\n.loc 1 {}\n'


def test_a_wait_for_groups_of_copies_is_mended_in_groups():
    copy = "global_load_lds_dword v1, s[4:5] offset:{}\n"
    groups = "".join(f"{copy.format(512 * n)}{copy.format(512 * n + 256)}; asyncmark\n" for n in range(3))
    body = (
        f"{COMPILED.format(3)}s_mov_b32 m0, 0\ns_nop 0\n{groups}.loc 1 7\ns_waitcnt vmcnt({{}})\n.loc 1 8\n"
    )
    body += "ds_read_b32 v8, v1 offset:512\nds_read_b32 v9, v1 offset:768"
    (finding,) = run(body.format(4))
    assert "make it wait_group(1) at k.py:7, which is to wait for vmcnt(2)" in finding.message
    assert run(body.format(2)) == []


def test_who_is_at_fault():
    pair = "v_exp_f32 v3, v0\nv_mov_b32 v4, v3"
    assert "compiler" not in run(pair)[0].message
    assert "the compiler is at fault" in run(COMPILED.format(3) + pair)[0].message
    assert "inside inline assembly" in run(f"{COMPILED.format(3)};;#ASMSTART\n{pair}\n;;#ASMEND")[0].message


TWO_PATHS = "v_cmp_gt_u32 vcc, 64, v0\ns_cbranch_vccz other\n{}s_endpgm\nother:\n{}"
BARRIER = "s_barrier\n"


@pytest.mark.parametrize(
    ("first", "second", "kinds"),
    [(2, 2, []), (2, 0, []), (2, 1, ["barrier-mismatch"]), (1, 3, ["barrier-mismatch"])],
)
def test_waves_with_barriers_of_their_own(first, second, kinds):
    assert [
        each.kind for each in run(TWO_PATHS.format(BARRIER * first, BARRIER * second), block=128)
    ] == kinds


def test_waves_that_take_turns_one_barrier_apart_are_sound():
    only_if = "s_cbranch_vcc{0} skip{0}\ns_barrier\nskip{0}:\n"
    assert (
        run(f"v_cmp_gt_u32 vcc, 64, v0\n{only_if.format('z')}{BARRIER * 3}{only_if.format('nz')}", block=128)
        == []
    )


def test_a_cause_that_several_launches_meet_is_one_finding():
    def finding(line, source, times, severity="error"):
        return Finding(
            "hazard", severity, line, f"k.s:{line} (k.py:{source})", f"v_mov_b32 reads\n  {times} times"
        )

    first, other = finding(10, 3, 1), finding(11, 3, 1)
    merged = merge_launches(
        [[finding(5, 9, 1, "warning")], [first, other], [finding(10, 3, 2)], [finding(20, 3, 2)]]
    )
    assert [(each.severity, [site.line for site in each.sites]) for each in merged] == [
        ("error", [10, 20]),
        ("error", [11]),
        ("warning", [5]),
    ]
    assert merged[0].message == first.message
