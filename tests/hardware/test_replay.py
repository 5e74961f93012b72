"""`wavesim replay` on made-up recordings, whose cycles can be worked out on paper."""

import gzip
import json
from pathlib import Path

import pytest

from tests.hardware.profiler_tables import COUNTERS, STATISTICS
from wavesim.base.errors import InputError
from wavesim.cli import main
from wavesim.validate.recordings.traces import read_recording

SAMPLE = Path(__file__).parent / "sample-v1.json"


@pytest.fixture
def replay(as_json):
    def run(*words, status=0):
        outcome, report = as_json("replay", *words)
        assert outcome == status
        return report["error"]["message"] if status else report

    return run


@pytest.fixture
def edited(tmp_path):
    def write(**keys):
        path = tmp_path / "trace.json.gz"
        path.write_bytes(gzip.compress(json.dumps(json.loads(SAMPLE.read_text()) | keys).encode()))
        return path

    return write


@pytest.fixture
def folder(tmp_path):
    """The sample as rocprofv3 writes it: first attempts with their stalls, and lines counted from a label."""
    sample, path = json.loads(SAMPLE.read_text()), tmp_path / "ui_output_agent_1_dispatch_1"
    path.mkdir()
    code = [
        [text, 0, line, "k.py:3", 1, 4096 + pc, 0, 0, 0, 0]
        for line, (pc, text) in enumerate(sample["code"], 1)
    ]
    (path / "code.json").write_text(
        json.dumps({"code": [["; kernel", 0, 0, "", 1, 4096, 0, 0, 0, 0], *code]})
    )
    names = {}
    for wave in sample["waves"]:
        rows = [
            [t - 8, 9, 12, 12, i + 1] if i in (1, 4) else [t - 4, 6, 4, 8, i + 1] for i, t in wave["issue"]
        ]
        name = f"se0_sm{wave['simd']}_sl0_wv0.json"
        (path / name).write_text(json.dumps({"wave": wave | {"instructions": rows}}))
        names[wave["simd"]] = {"0": {"0": [name, 0, 800]}}
    (path / "filenames.json").write_text(json.dumps({"gfxip": 9, "wave_filenames": {"0": names}}))
    return path


@pytest.mark.parametrize(
    ("events", "simds"),
    [
        ([28398321665, 28398329857], 2),  # from a real trace: SIMDs 0 and 2 of CU 5
        ([28398321665, 28398321665 + 2**14, 28398329857 + 2**19], 1),  # another slot, and another CU
        ([[3385, 5, 0, 0, 1, 1], [3385, 5, 3, 0, 1, 1]], 2),
        (None, 0),
    ],
)
def test_occupancy_in_either_format(folder, events, simds):
    for path in folder.glob("se0_*.json"):
        path.write_text(json.dumps({"wave": json.loads(path.read_text())["wave"] | {"cu": 5}}))
    (folder / "occupancy.json").write_text(json.dumps({"0": events, "dispatches": {"0": "0 / 0x0"}}))
    assert read_recording(folder).simds_in_use == simds


def test_a_trace_that_missed_every_wave(folder):
    (folder / "filenames.json").write_text('{"gfxip": 9, "wave_filenames": null}')
    with pytest.raises(InputError, match="holds no wave"):
        read_recording(folder)


def test_an_instruction_that_rocprofv3_could_not_place(folder):
    path = next(folder.glob("se0_*.json"))
    document = json.loads(path.read_text())
    document["wave"]["instructions"][-1][4] = 0
    path.write_text(json.dumps(document))
    with pytest.raises(InputError, match="could not match"):
        read_recording(folder)


def test_recorded_memory_gives_the_sample_cycle_for_cycle(replay):
    report = replay(SAMPLE)
    assert report["measured_cycles"] == report["predicted_cycles"] == (736 + 732) / 2
    assert [row["predicted_cycles"] for row in report["instructions"]] == [0, 1200, 8, 32, 220, 8]
    assert report["arch"] == "MI325X"


def test_the_report_shows_where_model_and_hardware_part(edited, capsys):
    waves = json.loads(SAMPLE.read_text())["waves"][:1]
    waves[0]["issue"][3:] = [[3, 652], [4, 660], [5, 664]]
    assert main(["replay", str(edited(waves=waves, workgroup_size=64))]) == 0
    (row,) = [line.split() for line in capsys.readouterr().out.splitlines() if "v_mfma" in line]
    assert (*row[:2], row[-5], row[-4]) == ("4", "0x14", "116.0", "16.0")


def test_a_wait_that_did_not_block_is_only_a_bound(replay, edited):
    code = [[0, "global_load_dword v1, v0, s[0:1]"], [8, "s_mov_b32 s0, 0"], [12, "s_waitcnt vmcnt(0)"]]
    wave = {"cu": 0, "simd": 0, "slot": 0, "issue": [[0, 0], [1, 5000], [2, 5004]]}
    assert replay(edited(code=code, waves=[wave], workgroup_size=64))["predicted_cycles"] < 300


def test_rdna_instructions_without_a_token_are_put_back(replay, edited):
    texts = ["s_barrier_signal -1", "s_barrier_wait -1", "v_mov_b32 v0, 0", "s_endpgm"]
    waves = [
        {"cu": 0, "simd": 0, "slot": slot, "issue": [[0, start], [2, 120]]}
        for slot, start in enumerate((0, 100))
    ]
    path = edited(
        arch="gfx1201",
        wave_size=32,
        workgroup_size=64,
        waves=waves,
        code=[*zip(range(0, 16, 4), texts, strict=True)],
    )
    assert replay(path, "--memory", "model")["predicted_cycles"] == pytest.approx(70, abs=2)


@pytest.mark.parametrize("block", [(), ("--block", "64,2")])
def test_a_rocprof_folder_gives_what_the_same_trace_does(replay, folder, block):
    for path in (folder, folder.parent):
        report = replay(path, "--arch", "gfx942", *block)
        assert report["measured_cycles"] == report["predicted_cycles"] == 734
    assert report["instructions"][0]["source"] == {"file": "k.py", "line": 3}
    assert any("2 waves were inferred" in note for note in report["notes"]) == (not block)


def test_a_folder_needs_its_gpu_and_all_its_files(replay, folder):
    assert "--arch" in replay(folder, status=2)
    assert "may not be from gfx1201" in replay(folder, "--arch", "gfx1201", status=2)
    (folder / "se0_sm2_sl0_wv0.json").unlink()
    assert "se0_sm2_sl0_wv0.json" in replay(folder, "--arch", "gfx942", status=2)


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"format": "hw-trace/2"}, "reads hw-trace/1"),
        ({"format": None}, "not a recording"),
        ({"arch": "gfx1030"}, "--arch"),
        ({"arch": "../config.yaml"}, "no config"),
        ({"waves": []}, "no wave"),
        ({"waves": [{"cu": 0, "simd": 0, "issue": [[0, 0]]}]}, "'slot' is missing"),
        ({"waves": [{"cu": 0, "simd": 9, "slot": 0, "issue": [[0, 0]]}]}, "SIMD"),
        ({"waves": [{"cu": 0, "simd": 0, "slot": 0, "issue": [[6, 0]]}]}, "listing lacks"),
        ({"waves": [{"cu": 0, "simd": 0, "slot": 0, "issue": [[0, 0.5]]}]}, "whole number"),
        ({"waves": [{"cu": 0, "simd": 0, "slot": 0, "issue": [[5, 0], [0, 4]]}]}, "after its s_endpgm"),
        ({"code": [[4 * n, "v_bogus v0"] for n in range(6)]}, "v_bogus"),
        ({"workgroup_size": 4096}, "1024"),
    ],
)
def test_a_bad_recording_is_refused_with_its_cause(replay, edited, keys, complaint):
    assert complaint in replay(edited(**keys), status=2)


def test_a_target_without_a_config_is_replayed_on_the_nearest_and_says_so(replay, edited):
    waves = [{"cu": 0, "simd": 0, "slot": 0, "issue": [[0, 0], [1, 1]]}]
    code = [[0, "v_mov_b32 v0, 0"], [4, "v_mov_b32 v1, 0"]]
    report = replay(edited(arch="gfx1153", gpu="Radeon 820M", wave_size=32, code=code, waves=waves))
    assert report["target"] == "gfx1151"
    assert any("from gfx1153" in note for note in report["notes"])


def test_a_cut_file_is_refused(replay, edited):
    path = edited()
    path.write_bytes(path.read_bytes()[:-20])
    assert "damaged" in replay(path, status=2)


@pytest.mark.parametrize(
    "saved",
    [
        str,
        lambda text: "Trace\n\n" + text.replace(',"', ';"').replace(",", ";"),
    ],
)
def test_statistics(replay, tmp_path, saved):
    (tmp_path / "stats.csv").write_text(saved(STATISTICS), encoding="utf-16")
    (row,) = replay(tmp_path / "stats.csv")["instructions"]
    assert (row["hits"], row["latency"], row["stall"], row["idle"]) == (4, 8420, 8400, 12)
    assert row["source"] == {"file": "gemm.py", "line": 41}


def test_counters(replay, tmp_path):
    path = tmp_path / "counters.csv"
    path.write_text(COUNTERS)
    (dispatch,) = replay(path)["dispatches"]
    assert (dispatch["kernel"], dispatch["nanoseconds"]) == ("f(int, int)", 2001)
    assert dispatch["counters"] == {"SQ_LDS_BANK_CONFLICT": 128, "SQ_WAVES": 4}
    path.write_text(COUNTERS.replace("9007199254740993", "9007199254740993.0"))
    assert replay(path)["dispatches"][0]["nanoseconds"] == 2001
    for cell in ("four", '"4,5"', "4,5", "#REF!"):
        path.write_text(COUNTERS.replace(",4,", f",{cell},"))
        assert "counters.csv:3" in replay(path, status=2)
    path.write_text(COUNTERS + "# a remark, of mine\n")
    assert "must be a plain number" in replay(path, status=2)
