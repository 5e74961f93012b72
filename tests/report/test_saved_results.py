import json
import zipfile

import numpy as np
import pytest

import wavesim
from tests.paths import RESULT_OF_VERSION_1
from wavesim.report import archive


def altered(path, change=lambda document: None, **members):
    with (
        zipfile.ZipFile(RESULT_OF_VERSION_1) as original,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as copy,
    ):
        contents = {name: original.read(name) for name in original.namelist()}
        change(document := json.loads(contents["report.json"]))
        for name, data in (contents | {"report.json": json.dumps(document)} | members).items():
            if data is not None:
                copy.writestr(name, data)
    return path


def test_version_1_can_still_be_read_and_shown(tmp_path):
    saved = wavesim.load_result(RESULT_OF_VERSION_1)
    # Four workgroups each read their tile in 32 accesses, whose two phases have a 32-way conflict.
    assert saved.lds_conflict_cycles == 4 * 32 * 31
    assert saved.findings == []
    assert saved.figure().axes[0].get_xlim()[1] == saved.cycles
    saved.html(tmp_path / "page.html")
    saved.perfetto(tmp_path / "t.pftrace")
    assert all(b"naive" in (tmp_path / name).read_bytes() for name in ("page.html", "t.pftrace"))


def test_a_saved_result_gives_the_same_outputs(gemm, tmp_path):
    gemm.save(tmp_path / "gemm.wavesim")
    saved = wavesim.load_result(tmp_path / "gemm.wavesim")
    assert (saved.instructions, saved.cycles, saved.findings) == (
        gemm.instructions,
        gemm.cycles,
        gemm.findings,
    )
    for method in ("save", "html", "perfetto"):
        getattr(gemm, method)(tmp_path / "direct")
        getattr(saved, method)(tmp_path / "later")
        assert (tmp_path / "direct").read_bytes() == (tmp_path / "later").read_bytes()


def test_the_report_command_needs_only_the_saved_file(command, example, tmp_path):
    _, out, _ = command(
        "run", example / "naive.yaml", "--save-result", "a", "--html", "direct.html", "--json"
    )
    status, later, _ = command("report", "a", "--html", "later.html", "--json")
    (described,) = json.loads(later)["results"]
    assert (status, described["verdict"], described["cycles"]) == (0, "pass", json.loads(out)["cycles"])
    assert (tmp_path / "direct.html").read_bytes() == (tmp_path / "later.html").read_bytes()


def test_a_wrong_result_stays_wrong(command, example):
    np.savez("own.npz", matrix=np.ones((64, 64), "f4"), transposed=np.zeros((64, 64), "f4"))
    assert command("run", example / "naive.yaml", "--data", "own.npz", "--save-result", "a")[0] == 1
    status, out, _ = command("report", "a")
    assert status == 1 and out.startswith("WRONG RESULT") and "4,096 of 4,096" in out


def test_the_pipeline_diagram_is_printed_or_part_of_the_json(command, gemm):
    gemm.save("a")
    diagram = json.loads(command("report", "a", "--pipeline", "--json")[1])["pipeline"]
    assert sum("v_mfma" in row for row in diagram) == 128 * 128 * 64 // (32 * 32 * 8) // 4
    assert "\n".join(diagram) in command("report", "a", "--pipeline")[1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["absent"], "cannot read absent"),
        ([__file__], "is not a saved result"),
        ([RESULT_OF_VERSION_1, "--html", RESULT_OF_VERSION_1], "already uses that file"),
        ([RESULT_OF_VERSION_1, "--html", "a", "--png", "a"], "already uses that file"),
        ([RESULT_OF_VERSION_1, RESULT_OF_VERSION_1, "--png", "a"], "only --html shows two"),
        ([RESULT_OF_VERSION_1, "--cycles", "5:1", "--html", "a"], "rising range"),
        ([RESULT_OF_VERSION_1, "--cycles", "1:5"], "--cycles applies to"),
        ([RESULT_OF_VERSION_1, "--pipeline"], "no hot loop"),
    ],
)
def test_a_wrong_command_is_refused(command, tmp_path, words, message):
    status, _, err = command("report", *words)
    assert status == 2 and message in err
    assert not list(tmp_path.iterdir())


def waves(document):
    return document["report"]["timing"]["timelines"][0]["waves"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.update(version=2), "format version 2, and this wavesim reads 1"),
        (lambda d: d.update(format="other"), "not a saved result"),
        (lambda d: d["report"].pop("code"), "missing required field `code`"),
        (lambda d: d["report"]["code"][3].update(text=None), r"Expected `str`.*code\[3\].text"),
        (lambda d: d["report"]["code"][3].update(group="red"), r"'red'.*code\[3\].group"),
        (lambda d: d["report"]["code"][3].update(awaited=10**6), "awaits a line"),
        (lambda d: d["report"]["timing"].update(microseconds=float("nan")), "not a fit number"),
        (lambda d: d["report"]["timing"].update(timelines=[]), "has no waves"),
        (lambda d: waves(d)[0].update(start=-1), "not a fit number"),
        (lambda d: waves(d)[0].update(steps=10**12), "more than the limit"),
        (lambda d: waves(d)[0].update(steps=1000), "too short"),
        (lambda d: waves(d).pop(), "larger than its limit"),
    ],
)
def test_a_damaged_document_is_named(tmp_path, change, message):
    with pytest.raises(wavesim.InputError, match=f"bad.*{message}"):
        wavesim.load_result(altered(tmp_path / "bad", change))


def test_damaged_steps_and_oversize_documents_are_refused(tmp_path, monkeypatch):
    size = zipfile.ZipFile(RESULT_OF_VERSION_1).getinfo("steps/0").file_size
    for data, message in ((None, "has no steps/0"), (b"\xff" * size, "names a line")):
        with pytest.raises(wavesim.InputError, match=message):
            wavesim.load_result(altered(tmp_path / "bad", **{"steps/0": data}))
    monkeypatch.setattr(archive, "MAX_DOCUMENT_BYTES", 1000)
    with pytest.raises(wavesim.InputError, match="larger than its limit"):
        wavesim.load_result(RESULT_OF_VERSION_1)


def test_a_cut_or_corrupted_file_is_refused_or_reads_the_same(tmp_path):
    data, good, refused = (
        RESULT_OF_VERSION_1.read_bytes(),
        wavesim.load_result(RESULT_OF_VERSION_1)._report([]),
        0,
    )
    for place in [*range(0, len(data), 53), *range(len(data) - 320, len(data))]:
        for bad in (data[:place], data[:place] + bytes([data[place] ^ 0xFF]) + data[place + 1 :]):
            (tmp_path / "bad").write_bytes(bad)
            try:
                assert wavesim.load_result(tmp_path / "bad")._report([]) == good
            except wavesim.InputError:
                refused += 1
    assert refused > 400


def test_keys_of_a_later_release_are_passed_over(tmp_path):
    later = altered(tmp_path / "later", lambda document: document["report"].update(novelty=[1]))
    assert wavesim.load_result(later).cycles == wavesim.load_result(RESULT_OF_VERSION_1).cycles
