"""The compile cache's key covers all that is compiled in, and nothing else."""

import os
import sys
from pathlib import Path

import pytest

from tests.paths import ROOT
from tests.processes import python
from wavesim.native.fingerprint import fingerprint

FILES = {
    "numbers_.py": """
import numpy as np
BY_NAME, BY_MODULE, IN_INTRINSIC, ENCLOSED, DEFAULT = 1, 2, 3, 4, 5
TABLE = np.array([6, 7])
RECORD = np.dtype([("a", "i4"), ("b", "i4")])
UNRELATED = 8
""",
    "callees.py": """
from numba import types
from numba.extending import intrinsic
import numbers_
from numbers_ import BY_NAME, TABLE
from wavesim.native.jit import jit

class Emitter:
    def emit(self, context):
        return context.get_constant(types.int64, numbers_.IN_INTRINSIC + 0)

@intrinsic
def emitted(typing):
    return types.int64(), lambda context, *_: Emitter().emit(context)

def adding(amount):
    return jit(lambda x: x + amount)

add = adding(numbers_.ENCLOSED)

@jit
def callee(x, more=numbers_.DEFAULT):
    return add(x) + BY_NAME + numbers_.BY_MODULE + TABLE[x] + emitted() + more

def unrelated():
    return 9
""",
    "top.py": """
from callees import callee
from wavesim.native.jit import entry

@entry
def total(x):
    return callee(x) + LATER

LATER = 0
""",
}
TOTAL = 4 + 1 + 2 + 6 + 3 + 5


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(old="", new=""):
        assert any(old in text for text in FILES.values())
        for name, text in FILES.items():
            (tmp_path / name).write_text(text.replace(old, new))
            sys.modules.pop(name.removesuffix(".py"), None)
        return fingerprint(__import__("top").total)

    yield write
    for name in FILES:
        sys.modules.pop(name.removesuffix(".py"), None)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *((f" {number}", f" 1{number}") for number in range(1, 6)),
        ("[6, 7]", "[7, 6]"),
        ("IN_INTRINSIC + 0", "IN_INTRINSIC - 0"),
        ("x + amount", "x - amount"),
        ("LATER = 0", "LATER = 0.0"),
    ],
)
def test_what_is_compiled_in_changes_the_key(project, old, new):
    assert project() != project(old, new)


@pytest.mark.parametrize(
    ("old", "new"), [("= 8", "= 0"), ("return 9", "return 0"), ("@jit\n", "# A remark.\n@jit\n")]
)
def test_other_edits_leave_the_key(project, old, new):
    assert project() == project(old, new)


def total_and_hits(folder):
    code = "from top import total; print(total(0), sum(total.stats.cache_hits.values()))"
    # Python's own cache would miss an edit that is made within a second.
    return python(code, folder, WAVESIM_CACHE=str(folder / "cache"), PYTHONDONTWRITEBYTECODE="1")[0]


def test_a_constant_of_another_module_is_compiled_again(project, tmp_path):
    project()
    assert [total_and_hits(tmp_path), total_and_hits(tmp_path)] == [f"{TOTAL} 0", f"{TOTAL} 1"]
    (tmp_path / "numbers_.py").write_text(FILES["numbers_.py"].replace("= 1,", "= 101,"))
    assert total_and_hits(tmp_path) == f"{TOTAL + 100} 0"


def test_the_engines_key_has_the_constants_of_lower_packages():
    code = """
from wavesim.arch import schema
from wavesim.isa import program
{}
from wavesim.engine.interpreter import run_waves
from wavesim.native.fingerprint import fingerprint
print(fingerprint(run_waves))"""
    changes = ("", "program.EXEC -= 2", "schema.MAX_BANKS *= 2")
    assert len({python(code.format(change))[0] for change in changes}) == len(changes)


def test_the_keys_do_not_depend_on_the_process_or_on_what_it_has_run():
    show = """
from wavesim.native.fingerprint import fingerprint
from wavesim.native.jit import _entries
print(sorted((each.__name__, fingerprint(each)) for each in _entries))"""
    imports = "import wavesim.engine.interpreter, wavesim.timing.scheduler, wavesim.checks.turns"
    imports += ", wavesim.banks.recorder, wavesim.runtime.execution"
    run = "from wavesim.cli import main; main(['run', 'examples/transpose/naive.yaml'])"
    fresh = python(imports + show, PYTHONHASHSEED="1")[-1]
    assert python(f"{imports}; {run}{show}", PYTHONHASHSEED="2")[-1] == fresh


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: b"", bytes.swapcase])
def test_a_damaged_file_is_compiled_again_once(project, tmp_path, damage):
    project()
    total_and_hits(tmp_path)
    for path in filter(Path.is_file, (tmp_path / "cache").rglob("*")):
        path.write_bytes(damage(path.read_bytes()))
    assert [total_and_hits(tmp_path), total_and_hits(tmp_path)] == [f"{TOTAL} 0", f"{TOTAL} 1"]


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_waits_for_no_compiler_and_leaves_no_helper(project, tmp_path):
    project()
    (tmp_path / "helper.py").write_text("import time; time.sleep(600)")
    code = """
import os, signal, threading
from numba.core import event
from top import total
from wavesim.native.jit import while_compiling
signal.signal(signal.SIGINT, signal.default_int_handler)
while_compiling(total, "helper", ["all"])
stopped = threading.Event()

class SlowPass(event.Listener):
    def on_start(self, _):
        if not stopped.is_set():
            os.kill(os.getpid(), signal.SIGINT)
            # As a call into LLVM, this hears nothing.
            while not stopped.is_set():
                try:
                    stopped.wait()
                except KeyboardInterrupt:
                    print("lost", flush=True), os._exit(0)
    def on_end(self, _): pass

event.register("numba:run_pass", SlowPass())
try:
    total(0)
except KeyboardInterrupt:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        print("no child")
    stopped.set()
from wavesim.native.jit import _helpers
_helpers.clear()
print(total(0))"""
    path = os.pathsep.join([str(ROOT), str(tmp_path)])
    assert python(code, tmp_path, WAVESIM_CACHE=str(tmp_path), PYTHONPATH=path) == ["no child", str(TOTAL)]
