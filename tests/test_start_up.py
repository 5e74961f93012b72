import json

import pytest

from tests.processes import python

README_EXAMPLE = "from wavesim.cli import main; assert main(['run', 'examples/transpose/naive.yaml']) == 0"
SIGNATURES = """
import json, sys
from wavesim.native.jit import _entries
found = {f'{each.__module__}.{each.__name__}': list(map(str, each.signatures)) for each in _entries}
found = {name: signatures for name, signatures in found.items() if signatures}
json.dump(found, sys.stdout)
"""


def test_the_helper_compiles_what_a_run_needs_but_for_the_engine():
    helpers = "from wavesim.runtime import execution, warming; [*map(warming.main, execution.WARMED_PARTS)]"
    warmed = json.loads(python(helpers + SIGNATURES)[-1])
    without_advice = README_EXAMPLE.replace("naive", "padded")
    used = json.loads(python(without_advice + SIGNATURES)[-1])
    engine = "wavesim.engine.interpreter.run_waves"
    assert used.pop(engine)
    assert warmed == used and used["wavesim.timing.scheduler.advance"]


@pytest.mark.parametrize("helper, outcome", [("open('{}', 'w')", "2 True"), ("raise OSError", "2 False")])
def test_a_helper_is_waited_for_and_may_fail(tmp_path, helper, outcome):
    mark = (tmp_path / "mark").as_posix()
    (tmp_path / "helper.py").write_text(f"import time; time.sleep(1); {helper.format(mark)}")
    (tmp_path / "twice.py").write_text(
        "from wavesim.native.jit import entry\n@entry\ndef twice(x): return 2 * x"
    )
    code = f"""
import os, sys; sys.path.append({str(tmp_path)!r})
from twice import twice
from wavesim.native.jit import while_compiling
while_compiling(twice, "helper", ["all"])
print(twice(1), os.path.exists({mark!r}))"""
    assert python(code, WAVESIM_CACHE=str(tmp_path)) == [outcome]


def test_a_float32_kernel_does_not_wait_for_ml_dtypes():
    assert python(f"{README_EXAMPLE}; import sys; print('ml_dtypes' in sys.modules)")[-1] == "False"
