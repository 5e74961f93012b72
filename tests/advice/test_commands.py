"""`wavesim advise`, and the advice that summaries and pages lead with."""

import numpy as np
import pytest

import wavesim
from tests.paths import EXAMPLES, TRANSPOSE
from wavesim.cli import main

GEMM = EXAMPLES / "advice" / "gemm.yaml"


@pytest.fixture
def document(as_json):
    def run(*words):
        status, found = as_json(*words)
        assert status == 0
        return found

    return run


def test_a_summary_leads_with_the_fix_and_its_gain(document, capsys, tmp_path):
    naive = document("run", TRANSPOSE / "naive.yaml", "--save-result", tmp_path / "naive.result")
    padded = document("run", TRANSPOSE / "padded.yaml")
    [piece] = naive["advice"]
    assert (piece["kind"], piece["where"]) == ("bank-conflict", "transpose.hip:16") and not padded["advice"]
    assert piece["speedup"] == pytest.approx(naive["microseconds"] / padded["microseconds"], rel=0.03)
    assert any("padding: i + i / 32" in each for each in piece["details"])
    assert any("swizzle: i ^" in each for each in piece["details"])

    [saved] = wavesim.load_result(tmp_path / "naive.result")._saved.advice
    assert saved.details == piece["details"] and saved.gain.startswith("about 1.")

    main(["run", str(TRANSPOSE / "naive.yaml")])
    text = capsys.readouterr().out
    assert text.index("advice[bank-conflict] transpose.hip:16") < text.index("waiting for memory")


def test_a_what_if_run_gets_no_advice_in_its_summary(document):
    assert not document("run", TRANSPOSE / "naive.yaml", "--what-if", "ideal-memory")["advice"]


def test_it_says_when_there_is_nothing_to_gain(capsys):
    assert main(["advise", str(TRANSPOSE / "padded.yaml")]) == 0
    assert "Nothing to gain" in capsys.readouterr().out


def test_advice_needs_timing(capsys):
    assert main(["advise", str(TRANSPOSE / "naive.yaml"), "--timing", "off"]) == 2
    assert "--timing off" in capsys.readouterr().err


def test_a_result_alone_names_the_idea_without_a_gain():
    kernel, matrix = wavesim.load(TRANSPOSE / "transpose.s", "naive", "mi300x"), np.ones((64, 64), np.float32)
    out = np.zeros_like(matrix)
    assert kernel.advise((2, 2), (32, 8), [matrix, out, 64])[0].speedup > 1.05 and not out.any()
    [piece] = kernel.run((2, 2), (32, 8), [matrix, out, 64]).summary()["advice"]
    assert (piece["kind"], piece["speedup"]) == ("bank-conflict", None)


def test_following_the_advice_speeds_up_a_plain_gemm(document, llvm_tool):
    llvm_tool("clang")
    plain, second, third = (
        document(command, GEMM, "--sample-only", "--no-checks", "-D", f"STEP={step}")
        for step, command in enumerate(("advise", "advise", "run"))
    )
    for now, after, kind in ((plain, second, "uncoalesced"), (second, third, "prefetch")):
        assert now["advice"][0]["kind"] == kind
        assert now["advice"][0]["speedup"] == pytest.approx(
            now["microseconds"] / after["microseconds"], rel=0.2
        )
    assert plain["microseconds"] > 1.5 * third["microseconds"]


def test_a_programs_report_has_advice(document, tmp_path):
    (script := tmp_path / "program.py").write_text(
        "import numpy as np, wavesim\n"
        f"kernel = wavesim.load({str(TRANSPOSE / 'transpose.s')!r}, 'naive')\n"
        "kernel.run((2, 2), (32, 8), [*np.ones((2, 64, 64), np.float32), 64])\n"
    )
    for words in (["exec"], ["exec", "--advise"], ["advise"]):
        found = document(*words, "--arch", "mi300x", script)
        assert [(each["kind"], each["launch"]) for each in found["advice"]] == [("bank-conflict", "1")]
        assert found["launches"][0]["advice"][0]["speedup"] > 1.05
