import shutil

import numpy as np
import pytest

import wavesim
from tests.paths import TRANSPOSE
from tests.report.browsing import SCREEN
from wavesim.launchfile.reader import read_launch
from wavesim.report.archive import load_report
from wavesim.report.html import save_page

QUIET_BROWSER = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]


@pytest.fixture(scope="session")
def example():
    return TRANSPOSE


@pytest.fixture(scope="session")
def naive():
    return read_launch(TRANSPOSE / "naive.yaml").run()


@pytest.fixture(scope="session")
def padded():
    return read_launch(TRANSPOSE / "padded.yaml").run()


@pytest.fixture(scope="session")
def run_gemm(kernels):
    """One workgroup of four waves, with a trip of the loop for each 64 of `k` but the last."""

    def run(k, target="gfx942", **options):
        launch = read_launch(kernels / "bench" / f"gemm_f16.{target}.json").launch
        a, b, c = (np.zeros(shape, np.float16) for shape in ((128, k), (k, 128), (128, 128)))
        kernel = wavesim.load(kernels / "bench" / f"gemm_f16.{target}.s")
        return kernel.run(1, launch.block, [a, b, c, 128, 128, k, None, None], launch.dynamic_lds, **options)

    return run


@pytest.fixture(scope="session")
def gemm(run_gemm):
    return run_gemm(512)


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        pytest.skip("Chromium is not on PATH")
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET_BROWSER)


@pytest.fixture
def open_page(browser):
    """Opens a file. The test fails if the page logs anything or asks for anything else."""
    page, complaints = browser.new_page(viewport=SCREEN), []
    page.set_default_timeout(20_000)
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.stack))
    opened = []

    def is_own(url):
        return url.partition("#")[0] in opened or url.startswith("blob:")

    page.on("request", lambda request: is_own(request.url) or complaints.append(request.url))

    def visit(path, ready="body[aria-busy=false]"):
        opened.append(path.as_uri())
        page.goto(opened[-1])
        page.wait_for_selector(ready, state="attached")
        return page

    yield visit
    page.close()
    assert complaints == []


@pytest.fixture
def show(open_page, tmp_path):
    def write_and_open(result, **options):
        result.html(tmp_path / "page.html", **options)
        return open_page(tmp_path / "page.html")

    return write_and_open


@pytest.fixture
def show_reports(open_page, tmp_path):
    def write_and_open(*reports):
        save_page(reports, tmp_path / "page.html", None, None)
        return open_page(tmp_path / "page.html")

    return write_and_open


@pytest.fixture(scope="session")
def naive_report(naive, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "naive.wavesim"
    naive.save(path, sources=TRANSPOSE)
    return load_report(path)
