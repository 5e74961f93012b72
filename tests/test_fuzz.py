"""A seeded share of tools/fuzz.py. A crash fails a test by its exception."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="guard pages and HIP programs need Linux")
fuzz = pytest.importorskip("tools.fuzz", exc_type=ModuleNotFoundError)


@pytest.mark.parametrize("kind", fuzz.KINDS)
def test_damaged_input_gives_a_result_or_a_message(kind, llvm_tool, monkeypatch):
    if kind == "code_object":
        for tool in ("clang", "ld.lld", "llvm-objdump"):
            llvm_tool(tool)
    # The cases of the other families take longer to make than to run.
    monkeypatch.setattr(fuzz, "FAMILIES", ["cases_transfers", "cases_tensors", "cases_control"])
    with fuzz.workspace() as folder:
        count = max(fuzz.SHARES[fuzz.KINDS[kind]], 25)
        # A HIP call returns its error, and printf has none.
        expected = {"result"} if kind in ("hip_calls", "printf") else {"result", "InputError"}
        assert expected <= {fuzz.attempt(kind, number, folder) for number in range(count)}


def test_a_guard_page_stops_a_read_past_the_end():
    script = (
        "import ctypes; from tools.guard_pages import guarded; a = guarded(100, True); "
        "print(ctypes.string_at(a.ctypes.data + 99, 1), flush=True); ctypes.string_at(a.ctypes.data + 99, 2)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert done.stdout.startswith(b"b'\\x00'")
    assert done.returncode < 0
