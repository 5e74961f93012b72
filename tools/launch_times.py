"""Sets predicted launch times against those measured for aiter's kernels, and draws docs/launch-times.png.

    AITER_GIT_DIR=aiter/.git python -m tools.launch_times HARDWARE_DATA RESULTS.jsonl

HARDWARE_DATA/launch-times has the measurements and their launcher. RESULTS.jsonl keeps each prediction, so
a run can be resumed; rows of other sources in it, with `family`, `measured` and `predicted`, are drawn too.
"""

from __future__ import annotations

import argparse
import dataclasses
import importlib.util
import json
import random
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from wavesim.arch import Arch, load_arch
from wavesim.timing.power import sustained_share

ROOT = Path(__file__).parent.parent
LAUNCHER = "launch-times/aiter_launches.py"
SEED = 2026
MOE = "fmoe_blockscale"
SAMPLE = {"f4gemm": 110, "bf16_256x256": 45, "bf16_skinny": 35, "i8gemm": 10, MOE: 24}
# The buffers rotated through 101 copies, so only those of a set this small stayed in the Infinity Cache.
WARM_BYTES = 2_500_000

Row = dict[str, Any]


def _launcher(folder: Path) -> Any:
    spec = importlib.util.spec_from_file_location("aiter_launches", folder / LAUNCHER)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def predictions(launcher: Any, done: set[str]) -> Iterator[Row]:
    rows, generator = launcher.rows(), random.Random(SEED)
    for family, count in SAMPLE.items():
        chosen = generator.sample([row for row in rows if row["family"] == family], count)
        for row in sorted(chosen, key=lambda row: row["code_object"]):
            if row["id"] in done:
                continue
            launch, start = launcher.launch(row), time.process_time()
            size = sum(each.nbytes for each in launch.slots if isinstance(each, np.ndarray))
            result = launch.run(
                sample_only=True, checks=False, threads=1, caches="warm" if size < WARM_BYTES else "cold"
            )
            fixed = result.arch.timing.dispatch.launch_microseconds
            yield {
                "id": row["id"],
                "family": family,
                "gpu": row["gpu"],
                "measured": float(row["measured_us"]),
                "predicted": result.microseconds,
                "cycles": result.cycles,
                "cold_code": result.profile.launch_microseconds - fixed,
                "load": result.profile.load,
                "seconds": time.process_time() - start,
            }


def _errors(rows: Sequence[Row], arch: Arch | None = None) -> np.ndarray:
    """With `arch`, as its power and launch cost would time the same cycles."""
    times = [
        arch.timing.dispatch.launch_microseconds
        + row["cold_code"]
        + row["cycles"] / arch.clock_mhz / sustained_share(arch, row["load"])
        if arch
        else row["predicted"]
        for row in rows
    ]
    return np.abs(np.array(times) / [row["measured"] for row in rows] - 1)


def _scaled(arch: Arch, name: str, factor: float) -> Arch:
    timing, power = arch.timing, arch.timing.power
    assert power
    if name == "launch":
        cost = timing.dispatch.launch_microseconds * factor
        timing = dataclasses.replace(
            timing, dispatch=dataclasses.replace(timing.dispatch, launch_microseconds=cost)
        )
    else:
        watts = {**power.core_watts, name: power.core_watts[name] * factor}
        timing = dataclasses.replace(timing, power=dataclasses.replace(power, core_watts=watts))
    return dataclasses.replace(arch, timing=timing)


def refitted(arch: Arch, rows: Sequence[Row]) -> Arch:
    """Searches the launch cost and each resource's watts for the least mean error."""
    for step in (1.5, 1.2, 1.2, 1.05, 1.05):
        for name in ("matrix", "l2", "lds", "valu", "launch"):
            candidates = [_scaled(arch, name, step**power) for power in (0, -1, 1, -2, 2)]
            arch = min(candidates, key=lambda candidate: _errors(rows, candidate).mean())
    return arch


def _line(name: str, errors: np.ndarray) -> str:
    shares = (np.median(errors), errors.mean(), np.percentile(errors, 90))
    return f"| {name} | {len(errors)} | {' | '.join(f'{share:.1%}' for share in shares)} |"


def table(rows: Sequence[Row]) -> Iterator[str]:
    gemms = [row for row in rows if row["family"] in SAMPLE and row["family"] != MOE]
    arch, left_out = load_arch("mi355x"), []
    on_it = [row for row in gemms if row["gpu"] == "mi355x"]
    for family in dict.fromkeys(row["family"] for row in on_it):
        others, own = (
            [row for row in on_it if (row["family"] == family) == is_own] for is_own in (False, True)
        )
        left_out.append(_errors(own, refitted(arch, others)))
        yield _line(f"{family}, left out", left_out[-1])
    yield _line("MI355X GEMMs, each family left out", np.concatenate(left_out))
    yield _line("All GEMMs", _errors(gemms))
    for family in dict.fromkeys(row["family"] for row in rows):
        yield _line(family, _errors([row for row in rows if row["family"] == family]))
    yield f"A GEMM takes a median of {np.median([row['seconds'] for row in gemms]):.1f} s of processor time."


def plot(rows: Sequence[Row]) -> Figure:
    figure = Figure((6.4, 5.2), dpi=110, layout="constrained")
    axes = figure.subplots()
    ends = np.array([1.0, 2 * max(row["measured"] for row in rows)])
    axes.fill_between(ends, ends / 1.2, ends * 1.2, color="0.9", label="within 20%")
    for family, marker in zip(dict.fromkeys(row["family"] for row in rows), "osD^vx+*1234", strict=False):
        measured, predicted = zip(
            *((row["measured"], row["predicted"]) for row in rows if row["family"] == family), strict=True
        )
        axes.plot(measured, predicted, marker, markersize=3, label=family)
    axes.set(xscale="log", yscale="log", xlabel="measured, us", ylabel="predicted, us", xlim=ends, ylim=ends)
    axes.legend(frameon=False, fontsize=8)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="HARDWARE_DATA")
    parser.add_argument("results", type=Path, metavar="RESULTS.jsonl")
    options = parser.parse_args()
    if not (options.folder / LAUNCHER).is_file():
        parser.error(f"{options.folder} has no {LAUNCHER}")
    with open(options.results, "a+", encoding="utf-8") as file:
        file.seek(0)
        rows = [json.loads(line) for line in file]
        for row in predictions(_launcher(options.folder), {row.get("id") for row in rows}):
            rows.append(row)
            print(json.dumps(row), file=file, flush=True)
    print(*table(rows), sep="\n")
    plot(rows).savefig(ROOT / "docs/launch-times.png")


if __name__ == "__main__":
    main()
