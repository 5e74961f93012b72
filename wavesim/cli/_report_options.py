"""The options that ask for pages, figures and traces, for every command that has a run to show."""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from wavesim.base.errors import InputError
from wavesim.base.files import write_whole
from wavesim.base.inputs import check_outputs

if TYPE_CHECKING:
    from wavesim.report.model import Report
    from wavesim.report.steps import Cycles

_FILES = ("save_result", "html", "png", "perfetto")
_NEED_TIMING = ("png", "perfetto", "pipeline", "cycles", "unit")
_RANGE = re.compile(r"(\d{0,15})(?::|-|\.\.)(\d{0,15})")
_NO_END = 10**15


def add_report_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("timelines")
    for name, purpose in {
        "--html": "write a page with the timeline and the code, which works offline",
        "--png": "draw the timeline; as SVG or PDF if the name ends so",
        "--perfetto": "write a trace for ui.perfetto.dev",
        "--save-result": "keep the result for 'wavesim report'",
    }.items():
        group.add_argument(name, type=Path, metavar="FILE", help=purpose)
    group.add_argument("--pipeline", action="store_true", help="print one trip of the hot loop as a diagram")
    group.add_argument(
        "--cycles", type=_cycles, metavar="A:B|loop", help="show only these, or one trip of the hot loop"
    )
    group.add_argument("--unit", type=int, metavar="N", help="show this timed compute unit")
    group.add_argument(
        "--sources", type=Path, action="append", default=[], metavar="FOLDER", help="where source files are"
    )


def _cycles(text: str) -> Cycles:
    plain = re.sub(r"[\s,_]", "", text.lower())
    if plain == "loop":
        return "loop"
    if (found := _RANGE.fullmatch(plain)) and int(found[1] or 0) < int(found[2] or _NO_END):
        return int(found[1] or 0), int(found[2] or _NO_END)
    raise argparse.ArgumentTypeError(f"'{text}' is neither 'loop' nor a rising range such as 1000:3000")


def report_files(options: argparse.Namespace) -> list[Path]:
    return [path for name in _FILES if (path := getattr(options, name))]


def wants_report(options: argparse.Namespace) -> bool:
    return bool(report_files(options) or options.pipeline)


def check_report_options(
    options: argparse.Namespace, inputs: Iterable[Path] = (), also: Path | None = None, timed: bool = True
) -> None:
    """Before the run, which may be long. `also` is another file that the command writes.

    What has been read so far counts as an input without being listed.
    """
    for name in () if timed else _NEED_TIMING:
        if (value := getattr(options, name)) is not None and value is not False:
            raise InputError(f"--{name} draws the timing, which --timing off leaves out")
    if options.cycles and not (options.html or options.png or options.perfetto):
        raise InputError("--cycles applies to --html, --png and --perfetto: give one of them")
    if options.unit is not None and not (options.html or options.png or options.perfetto or options.pipeline):
        raise InputError("--unit applies to --html, --png, --perfetto and --pipeline: give one of them")
    for folder in options.sources:
        if not os.path.isdir(folder):
            raise InputError(f"--sources must name a folder, and {folder} is none")
    if outputs := [*report_files(options), *filter(None, [also])]:
        check_outputs(outputs, inputs)


def write_reports(reports: Sequence[Report], options: argparse.Namespace) -> dict[str, list[str]]:
    """The page shows one or two reports, and all else the first. Gives more keys for --json."""
    from wavesim.report.archive import save_report
    from wavesim.report.html import save_page
    from wavesim.report.perfetto import perfetto_trace
    from wavesim.report.pipeline_text import pipeline_diagram
    from wavesim.report.terminal import Terminal

    check_outputs(report_files(options))  # more may have been read by now
    first, cycles, unit = reports[0], options.cycles, options.unit
    # This comes first, so that a range that turns out to be wrong does not cost the run.
    if options.save_result:
        save_report(first, options.save_result)
    if options.html:
        save_page(reports, options.html, cycles, unit)
    if options.png:
        from wavesim.report.figure_files import save_figure
        from wavesim.report.timeline_plot import timeline_figure

        save_figure(timeline_figure(first, cycles, unit), options.png)
    if options.perfetto:
        write_whole(options.perfetto, perfetto_trace(first, cycles, unit))
    if not options.pipeline:
        return {}
    diagram = pipeline_diagram(first, unit)
    if not options.json:
        Terminal().line("\n".join(["", *diagram]))
    return {"pipeline": diagram}
