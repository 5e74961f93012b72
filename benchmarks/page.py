"""The size of the page of a million timed instructions, and the time that Chromium takes to show it."""

import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from figures import KERNELS
from playwright.sync_api import Browser, sync_playwright

import wavesim

GEMM = KERNELS / "gemm_f16.gfx942.s"
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]
REPEATS = 3


def write_page(k: int, path: Path) -> int:
    """The first compute unit gets two workgroups, whose contention makes every trip different."""
    a, b, c = (np.zeros(shape, np.float16) for shape in ((2432, k), (k, 4096), (2432, 4096)))
    args = [a, b, c, 2432, 4096, k, None, None]
    result = wavesim.load(GEMM).run(608, 256, args, 32768, checks=False, sample_only=True)
    result.html(path)
    return result.instructions


def seconds(browser: Browser, path: Path) -> np.ndarray:
    """Wall and CPU time until the page is drawn, then the same for a zoom."""
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable")

    def clocks() -> tuple[float, float]:
        page.evaluate("new Promise(requestAnimationFrame)")
        metrics = {each["name"]: each["value"] for each in session.send("Performance.getMetrics")["metrics"]}
        return time.perf_counter(), metrics["ProcessTime"]

    start = time.perf_counter(), 0
    page.goto(path.as_uri())
    page.wait_for_selector("body[aria-busy=false]", state="attached")
    drawn = clocks()
    page.keyboard.press("w")
    zoomed = clocks()
    page.close()
    return np.diff([start, drawn, zoomed], axis=0).ravel()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        path, baseline = Path(folder) / "page.html", None
        for k in (128, 69_632):
            instructions = write_page(k, path)
            times = [seconds(browser, path) for _ in range(REPEATS)]
            wall, cpu, zoom_wall, zoom_cpu = np.median(times, axis=0)
            baseline = baseline or cpu
            print(
                f"{instructions:>9,} timed instructions: {path.stat().st_size / 1e6:.2f} MB; "
                f"drawn in {wall:.2f} s ({cpu:.2f} s of CPU, {cpu / baseline:.1f} times the small page's); "
                f"a zoom in {zoom_wall:.2f} s ({zoom_cpu:.2f} s of CPU)"
            )


if __name__ == "__main__":
    main()
