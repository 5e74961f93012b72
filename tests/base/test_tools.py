"""Where programs and the cache folder are looked for."""

import sys

import pytest

from wavesim.base import tools
from wavesim.base.cache import cache_root

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's folders and modes")


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(tools, "DEFAULT_ROCM", str(tmp_path / "opt"))
    monkeypatch.setattr(tools, "HOMEBREW_FOLDERS", (str(tmp_path / "brew"),))
    for name in tools.ROCM_VARIABLES:
        monkeypatch.delenv(name, raising=False)

    def make(name):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch(0o755)
        return str(tmp_path / name)

    return make


def test_the_order_of_the_search(install):
    places = ("bin/ld.lld-22", "bin/ld.lld-9", "bin/ld.lld", "opt/llvm/bin/ld.lld", "brew/ld.lld")
    expected = list(map(install, places))
    install("bin/ld.lld-wrapper-23")
    assert list(tools.installed_tools("ld.lld")) == expected
    assert tools.find_tool("ld.lld", rocm_first=True) == expected[3]
    assert tools.find_tool("ld.lld", oldest=23) == expected[2]
    assert tools.find_tool("hipcc") is None


@pytest.mark.parametrize("variable", ["ROCM_PATH", "ROCM_HOME", "HIP_PATH"])
def test_any_of_rocms_variables_comes_before_the_default(install, monkeypatch, tmp_path, variable):
    install("opt/bin/hipcc")
    monkeypatch.setenv(variable, str(tmp_path / "mine"))
    assert install("mine/bin/hipcc") == tools.find_tool("hipcc")


def test_the_cache_folder(monkeypatch, tmp_path):
    find = cache_root.__wrapped__
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("WAVESIM_CACHE", str(tmp_path / "mine"))
    assert find() == tmp_path / "mine"
    monkeypatch.delenv("WAVESIM_CACHE")
    assert find() == tmp_path / "home" / "wavesim"
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "mine"))
    assert find().parent == tmp_path / "mine"
