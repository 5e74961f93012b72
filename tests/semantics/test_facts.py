"""The facts of instructions, as AMD's instruction set guides give them."""

import pytest

from wavesim.arch import load_arch
from wavesim.isa.loader import parse_statement
from wavesim.isa.program import EXEC, M0, VCC
from wavesim.native.microops import SCC
from wavesim.semantics.core.observations import Access, Scope, Trait
from wavesim.semantics.facts import facts_of

NAMED = {SCC: "scc", VCC: "vcc", EXEC: "exec", M0: "m0"}


def facts(target, text):
    arch = load_arch(target)
    return facts_of(parse_statement(text, target, arch.wave_sizes[0]), arch, arch.wave_sizes[0])


def names(uses):
    return {NAMED.get(use.first, f"s{use.first}") if use.file == "s" else f"v{use.first}" for use in uses}


@pytest.mark.parametrize(
    ("target", "text", "reads", "writes"),
    [
        ("gfx1100", "s_cselect_b32 s0, s1, s2", "s1 s2 scc", "s0"),
        ("gfx1100", "s_cselect_b32 s5, s6, s7", "s6 s7 scc", "s5"),
        ("gfx1100", "s_addc_u32 s0, s1, s2", "s1 s2 scc", "s0 scc"),
        ("gfx1100", "s_addk_i32 s0, 1", "s0", "s0 scc"),
        ("gfx1100", "v_div_fmas_f32 v0, v1, v2, v3", "v1 v2 v3 vcc exec", "v0"),
        ("gfx1100", "v_dual_cndmask_b32 v0, v1, v2 :: v_dual_mov_b32 v3, v4", "v1 v2 v4 vcc exec", "v0 v3"),
        ("gfx1100", "v_movrels_b32 v0, v1", "v1 m0 exec", "v0"),
        ("gfx1100", "v_add_f16 v0.h, v1.l, v2.l", "v1 v2 exec", "v0"),
        ("gfx1100", "v_fmac_f16 v0.l, v1.l, v2.l", "v0 v1 v2 exec", "v0"),
        ("gfx1201", "s_add_nc_u64 s[0:1], s[2:3], s[4:5]", "s2 s4", "s0"),
        ("gfx1201", "s_sext_i32_i16 s0, s1", "s1", "s0"),
        ("gfx1250", "global_prefetch_b8 v0, s[4:5]", "v0 s4", ""),
    ],
)
def test_registers(target, text, reads, writes):
    found = facts(target, text)
    assert (names(found.reads), names(found.writes)) == (set(reads.split()), set(writes.split()))


def test_a_load_of_half_a_register_preserves_the_other_unless_the_gpu_clears_it():
    kept, cleared = (facts(target, "ds_read_u16_d16_hi v0, v1") for target in ("gfx1100", "gfx942"))
    assert [use.halves for use in kept.writes] == [0b10]
    assert (names(kept.preserves), names(cleared.preserves)) == ({"v0"}, set())


@pytest.mark.parametrize(
    ("target", "text", "memory", "lds", "returns"),
    [
        ("gfx942", "global_load_dwordx3 v[0:2], v[4:5], off", ("load", "global", 12), None, True),
        ("gfx942", "scratch_store_short off, v0, s0", ("store", "scratch", 2), None, False),
        ("gfx942", "flat_load_ubyte v0, v[2:3]", ("load", "flat", 1), ("load", "lds", 1), True),
        ("gfx942", "global_atomic_add_x2 v[0:1], v[2:3], off", ("atomic", "global", 8), None, False),
        ("gfx942", "global_atomic_add v4, v[0:1], v2, off sc0", ("atomic", "global", 4), None, True),
        ("gfx942", "buffer_load_format_xyzw v[0:3], off, s[0:3], 0", ("load", "global", 16), None, True),
        ("gfx942", "buffer_load_dword off, s[0:3], 0 lds", ("load", "global", 4), ("store", "lds", 4), False),
        ("gfx942", "s_load_dwordx8 s[0:7], s[8:9], 0", ("load", "global", 32), None, True),
        ("gfx942", "ds_read2st64_b64 v[0:3], v4 offset1:1", None, ("load", "lds", 8, 2, 512), True),
        ("gfx942", "ds_cmpst_rtn_b32 v0, v1, v2, v3", None, ("atomic", "lds", 4), True),
        ("gfx942", "ds_bpermute_b32 v0, v1, v2", None, None, True),
        ("gfx1201", "global_load_block v[0:31], v[32:33], off", ("load", "global", 4, 32), None, True),
        ("gfx1201", "global_inv scope:SCOPE_DEV", None, None, False),
    ],
)
def test_accesses(target, text, memory, lds, returns):
    found = facts(target, text)
    assert found.is_executable
    assert (found.memory, found.lds) == (memory and Access(*memory), lds and Access(*lds))
    assert found.returns == returns


@pytest.mark.parametrize(
    ("target", "text", "scope", "traits"),
    [
        ("gfx942", "global_load_dword v0, v[0:1], off", Scope.COMPUTE_UNIT, Trait.NONE),
        ("gfx942", "global_load_dword v0, v[0:1], off sc0", Scope.WORKGROUP, Trait.NONE),
        ("gfx942", "global_load_dword v0, v[0:1], off sc1", Scope.DEVICE, Trait.NONE),
        ("gfx942", "global_store_dword v[0:1], v0, off sc0 sc1", Scope.SYSTEM, Trait.NONE),
        ("gfx942", "global_atomic_add v4, v[0:1], v2, off sc0", Scope.DEVICE, Trait.NONE),
        ("gfx942", "global_atomic_add v[0:1], v2, off sc1", Scope.SYSTEM, Trait.NONE),
        ("gfx942", "buffer_inv sc1", Scope.DEVICE, Trait.INVALIDATES),
        ("gfx942", "buffer_wbl2 sc1", Scope.DEVICE, Trait.WRITES_BACK),
        ("gfx90a", "buffer_wbl2", Scope.SYSTEM, Trait.WRITES_BACK),
        ("gfx90a", "buffer_wbinvl1_vol", Scope.DEVICE, Trait.INVALIDATES),
        ("gfx1100", "buffer_gl0_inv", Scope.WORKGROUP, Trait.INVALIDATES),
        ("gfx1100", "global_load_b32 v0, v[0:1], off glc", Scope.DEVICE, Trait.NONE),
        ("gfx1201", "global_atomic_add_u32 v[0:1], v2, off", Scope.COMPUTE_UNIT, Trait.NONE),
        ("gfx1201", "global_wb scope:SCOPE_SYS", Scope.SYSTEM, Trait.WRITES_BACK),
        ("gfx1201", "ds_load_b32 v0, v1", None, Trait.NONE),
    ],
)
def test_scopes(target, text, scope, traits):
    found = facts(target, text)
    assert (found.scope, found.traits) == (scope, traits)


@pytest.mark.parametrize(
    ("target", "text", "answers"),
    [
        ("gfx942", "flat_store_dword v[0:1], v2", "stores_globally"),
        ("gfx942", "buffer_store_dword v0, off, s[0:3], 0 nt", "stores_globally is_non_temporal"),
        ("gfx942", "scratch_store_dword off, v0, s0", ""),
        ("gfx942", "ds_add_u32 v0, v1", ""),
        ("gfx942", "s_atomic_add s0, s[2:3], 0", "is_global_atomic"),
        ("gfx942", "s_load_dword s0, s[2:3], 0 glc", "is_coherent_load"),
        ("gfx942", "s_sleep 1", "sleeps"),
        ("gfx942", "s_set_gpr_idx_on s0, gpr_idx(SRC0)", "indexes_vgprs"),
        ("gfx942", "s_setreg_b32 hwreg(HW_REG_MODE), s0", "indexes_vgprs"),
        ("gfx1201", "global_load_b32 v0, v[0:1], off th:TH_LOAD_NT", "is_non_temporal"),
        ("gfx1201", "v_movreld_b32 v0, v1", "indexes_vgprs"),
        ("gfx1250", "s_set_vgpr_msb 1", "indexes_vgprs"),
        ("gfx1250", "global_load_monitor_b32 v0, v[0:1], off", "is_coherent_load"),
        ("gfx1250", "tensor_store_from_lds s[0:3], s[4:11]", "stores_globally"),
    ],
)
def test_questions(target, text, answers):
    questions = "stores_globally is_global_atomic is_coherent_load is_non_temporal sleeps indexes_vgprs"
    found = facts(target, text)
    assert {name for name in questions.split() if getattr(found, name)} == set(answers.split())


def test_an_instruction_that_cannot_run_keeps_the_facts_of_its_encoding():
    found = facts("gfx1201", "s_getreg_b32 s3, hwreg(63)")
    assert (found.is_executable, names(found.writes)) == (False, {"s3"})
    image = facts("gfx1201", "image_store v[0:3], v4, s[0:7] dmask:0xf dim:SQ_RSRC_IMG_1D")
    assert (image.is_executable, image.memory.kind, image.counters[0].name) == (False, "store", "storecnt")


@pytest.mark.parametrize(
    "target, text, keeps",
    [
        ("gfx942", "v_writelane_b32 v1, s2, 3", True),
        ("gfx942", "v_mov_b32_dpp v1, v2 row_shr:1 row_mask:0xf bank_mask:0xf", True),
        ("gfx1100", "v_permlane16_b32 v1, v2, s0, s1", True),
        ("gfx942", "v_mov_b32 v1, v2", False),
        ("gfx1100", "v_pk_add_f16 v1, v2, v3", False),
        ("gfx942", "buffer_load_dword v1, v2, s[4:7], 0 offen", False),
        ("gfx1201", "global_load_b32 v1, v2, s[4:5]", False),
    ],
)
def test_lanes_that_keep_their_value(target, text, keeps):
    assert facts(target, text).keeps_lanes == keeps


@pytest.mark.parametrize(
    ("text", "reads", "writes"),
    [
        ("v_fmac_f32 v1, s3, v2", "v1 v2 s3 s126 s127", "v1"),
        ("v_cmp_lt_u32 vcc, v0, v4", "v0 v4 s126 s127", "s106 s107"),
        ("s_addc_u32 s1, s2, 5", "s2 scc0", "s1 scc0"),
        ("ds_read_b64 a[2:3], v7 offset:8", "v7 s126 s127", "a2 a3"),
    ],
)
def test_a_statement_knows_its_registers_from_its_text(text, reads, writes):
    facts = facts_of(parse_statement(text, "gfx942", 64), load_arch("gfx942"), 64)
    for uses, expected in ((facts.reads, reads), (facts.writes, writes)):
        names = {
            f"{use.file}{use.first + word}".replace(f"s{SCC}", "scc0")
            for use in uses
            for word in range(use.size)
        }
        assert names == set(expected.split())
