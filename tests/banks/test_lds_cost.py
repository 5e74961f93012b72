import collections
import itertools
import json

import numpy as np
import pytest
import yaml

from wavesim import InputError, lds_cost
from wavesim.arch import load_arch, stock_targets
from wavesim.banks.accesses import lane_groups
from wavesim.banks.lds_cost import lds_grade
from wavesim.engine.bank_cost import describe_access, new_work, rule_for


def strided(stride, lanes=64):
    return [stride * lane for lane in range(lanes)]


def two_lanes(first, second, lanes=64):
    return [256 * lane if lane in (first, second) else None for lane in range(lanes)]


def test_every_measured_counter_flag_and_degree(hardware_data):
    compared = 0
    for case in json.loads((hardware_data / "lds-measured.json").read_text()):
        cost = lds_cost(case["arch"], case["instruction"], case["lane_byte_addresses"])
        measured = case["measured"]
        rate = 100 * (cost.conflict_cycles / 32) / (cost.cycles - cost.conflict_cycles)
        ours = {
            "bank_conflict_cycles_per_instruction": cost.conflict_cycles,
            "idx_active_cycles_per_instruction": cost.cycles,
            "has_bank_conflict": cost.conflict_cycles > 0,
            "conflict_degree": cost.degree,
            "bank_conflict_rate_percent": pytest.approx(rate, abs=measured.get("tolerance", 0)),
        }
        shared = ours.keys() & measured.keys()
        assert {key: ours[key] for key in shared} == {key: measured[key] for key in shared}, case["id"]
        if "issue_interval_cycles_4_waves" in measured:
            assert 4 * cost.cycles == measured["issue_interval_cycles_4_waves"], case["id"]
        compared += bool(shared)
    assert compared == 331


def test_every_measured_lane_pair(hardware_data):
    data = json.loads((hardware_data / "lds-pair-matrix.json").read_text())
    assert len(data["matrices"]) == 4
    for mnemonic, rows in data["matrices"].items():
        for i, j in itertools.combinations(range(64), 2):
            conflict = lds_cost(data["arch"], mnemonic, two_lanes(i, j)).conflict_cycles
            assert rows[i][j] == rows[j][i] == str(min(conflict, 1)), (mnemonic, i, j)


def test_published_lane_groups_on_random_addresses(hardware_data):
    random = np.random.default_rng(0)
    for target, facts in yaml.safe_load((hardware_data / "lds-phases.yaml").read_text())[
        "architectures"
    ].items():
        for mnemonic, rule in facts["instructions"].items():
            size = rule["bytes_per_lane"]
            for _ in range(10 if rule["phases"] else 0):
                addresses = random.integers(0, 96, facts["wave_size"]) * (16 if size == 12 else size)
                expected = 0
                for lanes in rule["phases"]:
                    dwords = {addresses[lane] // 4 + i for lane in lanes for i in range(size // 4)}
                    expected += max(collections.Counter(d % rule["banks"] for d in dwords).values())
                cost = lds_cost(target, mnemonic, addresses)
                assert cost.cycles == expected * rule.get("passes", 1), (target, mnemonic)


@pytest.mark.parametrize(
    ("arch", "line", "addresses", "expected"),
    [
        ("gfx942", "ds_read_b32", strided(4), (2, 0, 1, "measured")),
        ("gfx942", "ds_read_b32", strided(128), (64, 62, 32, "measured")),
        ("gfx942", "ds_read_b32", strided(132), (2, 0, 1, "measured")),
        ("gfx942", "ds_read_b32", strided(0), (2, 0, 1, "measured")),
        ("gfx942", "ds_read_b32", [None] * 64, (2, 0, 1, "measured")),
        ("gfx942", " DS_LOAD_B128 ", np.arange(64, dtype=np.uint16) * 16, (8, 0, 1, "measured")),
        ("gfx942", "ds_read_b128", two_lanes(0, 20), (9, 1, 2, "measured")),
        ("gfx942", "ds_read_b128", two_lanes(0, 4), (8, 0, 1, "measured")),
        ("gfx942", "ds_write_b128", two_lanes(0, 4), (9, 1, 2, "documented")),
        ("gfx942", "ds_read_u8", strided(1), (2, 0, 1, "inferred")),
        ("gfx942", "ds_write_b16_d16_hi", strided(8), (4, 2, 2, "inferred")),
        ("gfx942", "ds_read2_b64 v[0:3], v4 offset1:1 ; offset", strided(16), (16, 8, 2, "documented")),
        ("gfx942", "ds_write2st64_b32 offset0:2 offset1:0x3", strided(4), (4, 0, 1, "inferred")),
        ("gfx942", "ds_add_u32", strided(0), (64, 0, 1, "inferred")),
        ("gfx942", "ds_add_rtn_f64", strided(16), (8, 4, 2, "inferred")),
        ("gfx942", "ds_pk_add_bf16", strided(4), (2, 0, 1, "inferred")),
        ("gfx950", "ds_read_b64_tr_b16", strided(16), (4, 2, 2, "inferred")),
        ("gfx950", "global_load_lds_dwordx4", strided(16), (8, 0, 1, "inferred")),
        ("gfx950", "ds_read_b128 offset:4", strided(16), (64, 0, 1, "measured")),
        ("gfx942", "ds_read_b128 offset:4", strided(16), (64, 0, 1, "inferred")),
        ("gfx1100", "ds_load_b64", strided(8, 32), (2, 0, 1, "measured")),
        ("gfx1100", "ds_load_b64", strided(8), (4, 0, 1, "inferred")),
        ("gfx1200", "ds_load_b64", strided(8, 32), (2, 0, 1, "inferred")),
        ("gfx1201", "ds_load_2addr_stride64_b32 offset1:1", strided(8, 32), (4, 2, 2, "inferred")),
        ("gfx1250", "ds_load_tr16_b128", strided(256, 32), (32, 30, 16, "inferred")),
    ],
)
def test_worked_examples(arch, line, addresses, expected):
    cost = lds_cost(arch, line, addresses)
    assert (cost.cycles, cost.conflict_cycles, cost.degree, cost.grade) == expected
    assert cost.misaligned == line.endswith("offset:4")


@pytest.mark.parametrize("target", stock_targets())
def test_every_width_has_a_cost_that_a_shift_by_16_bytes_keeps(target):
    arch, random, work = load_arch(target), np.random.default_rng(1), new_work()
    kinds = ("read", "write", "atomic", "direct")
    for kind, size, wave_size in itertools.product(kinds, range(1, 17), arch.wave_sizes):
        rule = rule_for(arch, kind, size, wave_size)
        for step in (1, 16):
            addresses = random.integers(0, 200, 64, dtype=np.uint32) * np.uint32(step)
            lanes = random.integers(0, 1 << 64, dtype=np.uint64)
            cost = describe_access(rule, addresses, lanes, work)
            assert cost == describe_access(rule, addresses - np.uint32(112), lanes, work)
            assert cost[0] >= rule["phases"] + cost[1]


def test_grade_for_reports():
    grades = [
        lds_grade(load_arch("gfx942"), name, 64) for name in ("ds_read_b64", "ds_write_b32", "ds_append")
    ]
    assert grades == ["measured", "documented", "inferred"]


def test_a_changed_config_changes_the_cost(tmp_path):
    path = tmp_path / "wide.yaml"
    path.write_text("inherits: mi300x\nlds: {rules: {read_b32: {banks: 64}}}")
    cost = lds_cost(path, "ds_read_b32", strided(8))
    assert (cost.conflict_cycles, cost.grade) == (0, "assumed")


@pytest.mark.parametrize(
    ("line", "addresses", "message"),
    [
        ("ds_raed_b32", strided(4), "did you mean 'ds_read_b32'"),
        (None, strided(4), "must be the name"),
        ("ds_bpermute_b32", strided(4), "touches no bank"),
        ("ds_read_b64_tr_b16", strided(8), "gfx942 has no"),
        ("ds_read_b32 offset1:4", strided(4), "takes offset, not offset1"),
        ("ds_read_b32 offset:x", strided(4), "whole number"),
        ("ds_read_b32", strided(4, 32), "64 lanes, but there are 32"),
        ("ds_read_b32", 4, "an address for each lane"),
        ("ds_read_b32", strided(0.5), "lane 0 must be an integer"),
        ("ds_read_b32", strided(-4), "lane 1, at address -4"),
        ("ds_read_b32", strided(2048), "lane 32, at address 65536"),
        ("ds_read2st64_b64 offset1:128", strided(8), "reaches outside"),
    ],
)
def test_bad_input(line, addresses, message):
    with pytest.raises(InputError, match=message):
        lds_cost("gfx942", line, addresses)


def cycles_by_sets(rule, addresses, lanes):
    cycles = 0
    for group in lane_groups(rule):
        starts = [int(addresses[lane]) for lane in group if int(lanes) >> int(lane) & 1]
        dwords = [
            each for start in starts for each in range(start // 4, (start + rule["bytes_per_lane"] + 3) // 4)
        ]
        served = dwords if rule["atomic"] else set(dwords)
        cycles += max(collections.Counter(each % rule["banks"] for each in served).values(), default=1)
    return cycles


@pytest.mark.parametrize("target", ["gfx942", "gfx950", "gfx1100", "gfx1250"])
def test_a_phase_takes_as_long_as_its_busiest_bank(target):
    arch, random, work = load_arch(target), np.random.default_rng(2), new_work()
    for kind, size, step in itertools.product(("read", "write", "atomic"), (1, 2, 4, 8, 12, 16), (1, 4, 16)):
        rule = rule_for(arch, kind, size, arch.wave_sizes[0])
        addresses = random.integers(0, 90, 64, dtype=np.uint32) * np.uint32(step)
        lanes = random.integers(0, 1 << arch.wave_sizes[0], dtype=np.uint64)
        cycles, _, _, is_misaligned = describe_access(rule, addresses, lanes, work)
        assert is_misaligned or cycles == cycles_by_sets(rule, addresses, lanes), (kind, size, step)


def test_a_dword_of_long_ago_is_not_taken_for_one_of_this_phase():
    rule, work, lanes = rule_for(load_arch("gfx942"), "read", 4, 64), new_work(), np.uint64(0xFFFFFFFF)
    columns = np.arange(64, dtype=np.uint32) * np.uint32(128)
    for repeats in (32766, 32767, 65534, 65535):  # phases are numbered with 16 bits
        assert describe_access(rule, columns, lanes, work)[2] == 32
        for _ in range(repeats):
            describe_access(rule, columns, np.uint64(0), work)
    assert describe_access(rule, columns, lanes, work)[2] == 32
