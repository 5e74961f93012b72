import importlib.util
import shutil
import subprocess
from pathlib import Path

import pytest

from wavesim.gpu import runner, worker
from wavesim.validate.capture import rocprof


@pytest.fixture(scope="session")
def stand_in_library(tmp_path_factory, llvm_tool):
    triton = importlib.util.find_spec("triton")
    if triton is None:
        pytest.skip("the stand-in for HIP is compiled against the headers in Triton's wheel")
    for tool in ("llvm-mc", "llvm-objdump", "ld.lld"):
        llvm_tool(tool)
    headers = Path(triton.origin).parent / "backends/amd/include"
    library = tmp_path_factory.mktemp("hip") / "stand_in.so"
    source = Path(__file__).with_name("stand_in.c")
    compiler = shutil.which("cc") or llvm_tool("clang")
    subprocess.run([compiler, "-shared", "-fPIC", "-isystem", headers, source, "-o", library], check=True)
    return library


@pytest.fixture
def stand_in(stand_in_library, monkeypatch):
    """HIP is the stand-in, with one gfx942, and there is no rocprofv3."""
    monkeypatch.setenv("WAVESIM_HIP_LIBRARY", str(stand_in_library))
    monkeypatch.setenv("STAND_IN_TARGETS", "gfx942:sramecc+:xnack-")
    monkeypatch.setattr(rocprof, "find_rocprof", lambda: None)
    return stand_in_library


@pytest.fixture
def quick_stand_in(stand_in, monkeypatch):
    """The worker runs in this process, as a new one takes seconds to load the simulator."""
    monkeypatch.setattr(runner, "_supervise", lambda folder, timeout, wrapper: worker.serve(folder))
    return stand_in
