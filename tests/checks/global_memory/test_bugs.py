"""Races and missing fences get one finding of the right kind, and their correct neighbours get none."""

import functools
from pathlib import Path

import numpy as np
import pytest

from tests.checks.global_memory.idioms import TARGETS
from tests.handwritten import ARGUMENTS, kernel
from wavesim.launchfile.reader import read_launch

HERE = Path(__file__).parent
RACES = (
    *("forgotten_atomic", "forgotten_atomic_in_one_workgroup", "stores_of_different_values"),
    *("tiles_overlap_by_one", "tiles_overlap_by_a_byte", "stencil_in_place", "barrier_for_a_grid_barrier"),
    *("barrier_forgotten", "sum_read_too_early", "flag_before_the_data", "flag_without_a_barrier"),
    *("unlocked_too_early", "grid_barrier_with_one_buffer", "ring_without_back_pressure"),
)
MISSING_FENCES = (
    "relaxed_flag",
    "lock_without_fences",
    "workgroup_fence_for_the_device",
    "relaxed_first_stage",
)
FINE = (
    *("neighbouring_bytes", "overlap_with_equal_values", "clamped_tail", "transpose", "compaction"),
    *("counting_sort", "work_queue", "poll_that_invalidates", "two_stages", "stage_that_nobody_awaits"),
)


@pytest.fixture(scope="module")
def run(hip_kernel):
    load = functools.partial(hip_kernel, HERE / "bugs.hip")

    def findings(name, target="gfx942", groups=12, timing=False, **options):
        a, b, flags = (np.zeros((groups + 1) * 128, np.int32) for _ in range(3))
        return load(name, target).run(groups, 128, [a, b, flags], timing=timing, **options).findings

    return findings


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", RACES)
def test_a_race_is_one_error(run, name, target):
    assert [(each.kind, each.severity) for each in run(name, target)] == [("global-race", "error")]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", MISSING_FENCES)
def test_a_flag_without_its_fences_is_one_error(run, name, target):
    assert [(each.kind, each.severity) for each in run(name, target)] == [("missing-fence", "error")]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", FINE)
def test_correct_sharing_is_clean(run, name, target):
    assert [str(each) for each in run(f"fine_{name}", target, threads=2)] == []


@pytest.mark.parametrize("name", [*RACES[:8], "fine_overlap_with_equal_values", "fine_clamped_tail"])
def test_findings_do_not_depend_on_threads_or_timing(run, name):
    runs = [run(name, groups=700, timing=timing, threads=n) for timing in (False, True) for n in (1, 2, 5)]
    assert all(findings == runs[0] for findings in runs)


def test_a_message_names_both_accesses_the_byte_and_the_fix(run):
    (race,) = run("tiles_overlap_by_one")
    assert "byte 508 of args[1]" in race.message and "workgroup (1,0,0), wave 0" in race.message
    assert "First in workgroup (0,0,0), wave 1" in race.message
    (fence,) = run("relaxed_flag")
    assert "buffer_wbl2 sc1" in fence.message and "__threadfence()" in fence.message
    assert "global_store_dword in workgroup (1,0,0)" in fence.message
    assert "s_waitcnt_vscnt" in run("relaxed_flag", "gfx1100")[0].message
    assert run("relaxed_flag", silence=["missing-fence"]) == []


def test_a_fix_mends_all_of_its_cause(run):
    (race,) = run("histogram_without_atomics")
    assert "atomicAdd" in race.message and "__syncthreads()" not in race.message
    (race,) = run("flag_without_a_barrier")
    assert "__syncthreads()" in race.message and "atomicAdd" not in race.message
    (fence,) = run("lock_without_fences")
    assert "buffer_wbl2 sc1" in fence.message and "buffer_inv sc1" in fence.message


def test_every_workgroup_of_a_large_launch_is_checked(run):
    (race,) = run("only_the_last_workgroup_strays", groups=20_000, timing=True)
    assert "byte 308 of" in race.message and "workgroup (19999,0,0), wave 0" in race.message


def test_thousands_of_workgroups_are_ordered_through_one_counter(run):
    assert run("fine_long_chain", groups=5000) == []
    (race,) = run("one_of_a_long_chain_is_late", groups=5000)
    assert f"byte {1234 * 512} of" in race.message


def test_an_array_that_a_pointer_leads_to_is_checked():
    store = kernel(f"""{ARGUMENTS}
        s_load_dwordx2 s[8:9], s[4:5], 0
        v_mov_b32 v1, s2
        s_waitcnt lgkmcnt(0)
        global_store_dword v10, v1, s[8:9]""")
    word = np.zeros(1, np.int32)
    kernel("s_nop 0").run(1, 1, [word])
    findings = store.run(2, 1, [np.array([word.ctypes.data], np.uint64), None]).findings
    assert [each.kind for each in findings] == ["global-race"]


@pytest.mark.parametrize(
    ("between", "words"),
    [("", "in flight"), ("s_waitcnt vmcnt(0)", None)],
)
def test_a_first_scalar_load_needs_only_the_wait_for_the_store(between, words):
    findings = kernel(f"""{ARGUMENTS}
        global_store_dword v10, v0, s[4:5]
        {between}
        s_load_dword s8, s[4:5], 0
        s_waitcnt lgkmcnt(0)""").run(1, 1, [np.ones(1, np.int32), None]).findings  # fmt: skip
    assert [words in each.message for each in findings] == ([True] if words else [])


@pytest.mark.parametrize("timing", [False, True])
def test_no_wave_runs_far_ahead_of_its_neighbours(timing):
    """Each wave reads its neighbour's word, and overwrites its own 200 instructions later."""
    racy = kernel(
        f"""{ARGUMENTS}
        v_lshlrev_b32 v1, 2, v0
        v_xor_b32 v2, 256, v1
        ds_write_b32 v1, v0
        s_waitcnt lgkmcnt(0)
        s_barrier
        .rept 300
        v_mov_b32 v4, 0
        .endr
        ds_read_b32 v3, v2
        s_waitcnt lgkmcnt(0)
        .rept 200
        v_mov_b32 v4, 0
        .endr
        ds_write_b32 v1, v10
        global_store_dword v1, v3, s[4:5]""",
        group_segment_fixed_size=512,
    )
    out = np.zeros(128, np.int32)
    findings = racy.run(1, 128, [out, None], timing=timing).findings
    assert np.array_equal(out, np.arange(128) ^ 64) and {each.kind for each in findings} == {"lds-race"}


# field/README.md names the public thread that each was rebuilt from.
FIELD = {
    "last_block_no_acquire": ("missing-fence", "buffer_inv sc1"),
    "streamk_wrong_counter": ("missing-fence", "s_wait_storecnt 0"),
    "streamk_cached_poll": ("missing-fence", "may never see"),
    "scalar_cache_stale": ("missing-fence", "s_dcache_inv"),
    "global_zero_then_add": ("global-race", "another workgroup's atomic"),
    "global_read_after_write": ("global-race", "__syncthreads()"),
}


@pytest.mark.parametrize("timing", [False, True])
@pytest.mark.parametrize("case", FIELD)
def test_a_bug_from_the_field_is_named_and_its_twin_is_clean(case, timing, llvm_tool):
    llvm_tool("clang")
    (finding,) = read_launch(HERE / "field" / case / "bug.yaml").run(timing=timing).findings
    assert finding.kind == FIELD[case][0] and FIELD[case][1] in finding.message
    twin = read_launch(HERE / "field" / case / "fixed.yaml")
    assert twin.run(timing=timing).findings == [] and not any(each.mismatches for each in twin.compare())


@pytest.mark.parametrize(("value", "kinds"), [("v0", []), ("s2", ["global-race"])])
def test_of_lanes_that_store_to_one_address_only_the_last_counts(value, kinds):
    body = f"{ARGUMENTS}v_add_u32 v1, {value}, v0\nglobal_store_dword v10, v1, s[4:5]"
    findings = kernel(body).run(2, 64, [np.zeros(1, np.int32), None], timing=False).findings
    assert [each.kind for each in findings] == kinds


@pytest.mark.parametrize("target", ["gfx908", "gfx90a", "gfx1100"])
def test_a_flag_without_scope_bits_is_raised_no_sooner_than_it_is_timed(run, target):
    for timing in (False, True):
        findings = run("rings_of_rows_without_back_pressure", target, groups=2, timing=timing)
        assert [each.kind for each in findings] == ["global-race"]


@pytest.mark.parametrize(("mark", "kinds"), [("", ["global-race"]), (".set amdgpu.max_num_vgpr, 0", [])])
def test_only_a_compiler_has_spare_waves(mark, kinds):
    """Both waves load a word, and the first updates it."""
    body = f"""{ARGUMENTS}{mark}
        global_load_dword v1, v10, s[4:5]
        s_waitcnt vmcnt(0)
        v_add_u32 v1, 1, v1
        v_cmpx_eq_u32 vcc, 0, v0
        global_store_dword v10, v1, s[4:5]"""
    findings = kernel(body).run(1, 128, [np.zeros(1, np.int32), None], timing=False).findings
    assert [each.kind for each in findings] == kinds


@pytest.mark.parametrize(
    ("before_write_back", "after_invalidation", "fix"),
    [
        ("s_wait_storecnt 0", "s_wait_loadcnt 0", None),
        ("", "s_wait_loadcnt 0", "s_wait_storecnt 0, then global_wb"),
        ("s_wait_storecnt 0", "", "s_wait_loadcnt 0 between its global_inv and the load"),
    ],
)
def test_gfx1250_waits_before_a_write_back_and_after_an_invalidation(
    before_write_back, after_invalidation, fix
):
    """As in LLVM pull 175865. The second workgroup hands a word to the first."""
    body = f"""s_load_b128 s[4:7], s[0:1], 0
        s_wait_kmcnt 0
        v_mov_b32 v1, 1
        s_cmp_eq_u32 ttmp9, 0
        s_cbranch_scc1 poll
        global_store_b32 v0, v1, s[4:5]
        {before_write_back}
        global_wb scope:SCOPE_DEV
        s_wait_storecnt 0
        global_store_b32 v0, v1, s[6:7] scope:SCOPE_DEV
        s_endpgm
        poll: global_load_b32 v2, v0, s[6:7] scope:SCOPE_DEV
        s_wait_loadcnt 0
        v_cmp_eq_u32 vcc_lo, 0, v2
        s_cbranch_vccnz poll
        global_inv scope:SCOPE_DEV
        {after_invalidation}
        global_load_b32 v3, v0, s[4:5]
        s_wait_loadcnt 0"""
    findings = kernel(body, "gfx1250").run(2, 1, [*np.zeros((2, 1), np.int32)], timing=False).findings
    assert [(each.kind, fix in each.message) for each in findings] == [("missing-fence", True)] * bool(fix)
