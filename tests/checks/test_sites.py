"""A finding's sites, wherever findings are shown or kept."""

import dataclasses
import json
import zipfile

import wavesim
from tests.paths import RESULT_OF_VERSION_1
from wavesim import Finding, Site
from wavesim.checks.silencing import Silence
from wavesim.report.archive import load_report, save_report


def with_sites(*lines):
    sites = tuple(Site(line, f"k.s:{line} (k.py:{line // 10})", f"reads v{line}") for line in lines)
    return Finding("hazard", "error", lines[0], sites[0].location, f"{sites[0].message}\n  fix: wait", sites)


def test_a_finding_without_sites_is_its_own():
    assert Finding("hazard", "error", 3, "k.s:3", "reads v1\n  fix: wait").sites == (
        Site(3, "k.s:3", "reads v1"),
    )


def test_the_first_few_sites_are_printed_and_the_rest_counted():
    assert str(with_sites(*range(10, 18))).splitlines() == [
        "error[hazard] k.s:10 (k.py:1): reads v10",
        "  fix: wait",
        *(f"    also k.s:{line} (k.py:1): reads v{line}" for line in (11, 12, 13)),
        "    and at 4 more instructions",
    ]


def test_silencing_a_line_leaves_the_other_sites():
    finding = with_sites(10, 11, 20)
    (left,) = Silence(["hazard:11"]).apply([finding])
    assert (left.message, [site.line for site in left.sites]) == (finding.message, [10, 20])
    (left,) = Silence(["hazard:k.py:1"]).apply([finding])
    assert (left.line, left.message, len(left.sites)) == (20, "reads v20", 1)
    assert Silence(["hazard:k.py:1", "hazard:20"]).apply([finding]) == []


def test_sites_are_saved_and_read_again(tmp_path):
    findings = [with_sites(10, 11)]
    save_report(dataclasses.replace(load_report(RESULT_OF_VERSION_1), findings=findings), tmp_path / "a")
    assert wavesim.load_result(tmp_path / "a").findings == findings


def test_a_finding_that_was_saved_without_sites_opens(tmp_path):
    old = {"kind": "hazard", "severity": "error", "line": 3, "location": "k.s:3", "message": "reads v1"}
    with zipfile.ZipFile(RESULT_OF_VERSION_1) as original, zipfile.ZipFile(tmp_path / "a", "w") as copy:
        document = json.loads(original.read("report.json"))
        document["report"]["findings"] = [old]
        for name in original.namelist():
            copy.writestr(name, json.dumps(document) if name == "report.json" else original.read(name))
    (finding,) = wavesim.load_result(tmp_path / "a").findings
    assert finding.sites == (Site(3, "k.s:3", "reads v1"),)
