import pytest

import wavesim


@pytest.fixture(scope="session")
def source_file(tmp_path_factory):
    """One path for all tests, so that the cache has what an earlier one compiled."""
    return tmp_path_factory.mktemp("source") / "kernels.hip"


@pytest.fixture
def load(source_file, llvm_tool):
    """`load(source, "name")` gives a kernel of that HIP source. Its variables are reset after the test."""
    llvm_tool("clang")
    modules = []

    def loaded(source, kernel=None, arch="mi300x"):
        source_file.write_text(source)
        found = wavesim.load(source_file, kernel, arch)
        modules.append(found.module)
        return found

    yield loaded
    for module in modules:
        module.reset()
