"""A replay, and rocprofv3's tables, as JSON documents and on a terminal."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from wavesim.report.terminal import Terminal, counted
from wavesim.timing.profile import Cause
from wavesim.validate.recordings.replay import Replay
from wavesim.validate.recordings.tables import Dispatch, InstructionStatistics

_SHOWN = 12
_MEMORY_NOTES = {
    "recorded": "Memory operations took as long as in the recording; all else is predicted.",
    "model": "A recording has no addresses: cache misses are assumed, at rates fitted to other recordings.",
}


def describe_replay(replay: Replay) -> dict[str, Any]:
    """An instruction's cycles run from the issue before it to its own, and are summed over the waves."""
    executions, measured, predicted = replay.by_instruction()
    rows = []
    for index in np.flatnonzero(executions).tolist():
        instruction = replay.program.instructions[index]
        rows.append(
            {
                "line": instruction.line,
                "address": instruction.address,
                "instruction": instruction.statement.plain_text,
                "source": instruction.source._asdict() if instruction.source else None,
                "executions": int(executions[index]),
                "measured_cycles": int(measured[index]),
                "predicted_cycles": int(predicted[index]),
                "cause": Cause(int(replay.profile.cause_cycles[index].argmax())).label,
            }
        )
    notes = [_MEMORY_NOTES[replay.memory], "LDS accesses are taken to be free of conflicts."]
    recorded = replay.recording.target
    if recorded and not recorded.lower().startswith(replay.arch.target):
        notes.append(f"The recording is from {recorded}; the config of the {replay.arch.name} stands in.")
    if replay.inferred_group_waves:
        notes.append(
            f"Workgroups of {counted(replay.inferred_group_waves, 'wave')} were inferred; see --block."
        )
    return {
        "ok": True,
        "recording": replay.recording.name,
        "arch": replay.arch.name,
        "target": replay.arch.target,
        "memory": replay.memory,
        "waves": len(replay.predicted),
        "measured_cycles": replay.measured_cycles,
        "predicted_cycles": replay.predicted_cycles,
        "error": replay.error,
        "utilisation": {pipe: replay.profile.utilisation[pipe] for pipe in ("matrix", "valu", "salu", "lds")},
        "instructions": rows,
        "notes": [*notes, *replay.profile.notes],
    }


def print_replay(report: dict[str, Any]) -> None:
    out = Terminal()
    out.line(
        f"{report['recording']} on {report['arch']} ({report['target']}), {counted(report['waves'], 'wave')}",
        "bold",
    )
    out.facts(
        {
            "Measured": f"{report['measured_cycles']:,.0f} cycles a wave, from first issue to last",
            "Predicted": f"{report['predicted_cycles']:,.0f} ({report['error']:+.1%})",
        }
    )
    total = max(1.0, report["measured_cycles"] * report["waves"])
    gaps = [(row["predicted_cycles"] - row["measured_cycles"], row) for row in report["instructions"]]
    rows = [
        (
            row["line"],
            f"{row['address']:#x}" + (" ({file}:{line})".format(**row["source"]) if row["source"] else ""),
            row["instruction"][:60],
            row["executions"],
            f"{row['measured_cycles'] / row['executions']:,.1f}",
            f"{row['predicted_cycles'] / row['executions']:,.1f}",
            f"{gap / total:+.2%}",
            row["cause"],
        )
        for gap, row in sorted(gaps, key=lambda pair: -abs(pair[0]))[:_SHOWN]
        if gap
    ]
    if rows:
        out.heading("Where model and hardware part (mean cycles since the instruction before)")
        out.table(
            (
                ">line",
                "address",
                "instruction",
                ">runs",
                ">measured",
                ">predicted",
                ">of total",
                "model's cause",
            ),
            rows,
        )
    out.notes(report["notes"])


def describe_table(key: str, rows: Sequence[InstructionStatistics] | Sequence[Dispatch]) -> dict[str, Any]:
    described = [dataclasses.asdict(row) for row in rows]
    for row in described:
        if row.get("source"):
            row["source"] = row["source"]._asdict()
    return {"ok": True, "measured_cycles": None, "predicted_cycles": None, key: described}


def print_statistics(rows: Sequence[InstructionStatistics]) -> None:
    out = Terminal()
    out.line("Measured cycles by instruction, the most expensive first", "bold")
    slowest = sorted(rows, key=lambda row: -(row.latency + row.idle))[:_SHOWN]
    out.table(
        ("address", "instruction", ">runs", ">latency", ">stall", ">idle"),
        [
            (f"{row.address:#x}", row.instruction, row.hits, row.latency, row.stall, row.idle)
            for row in slowest
        ],
    )
    out.notes(["This table holds no waves' paths. To predict them, give its ui_output_* folder."])


def print_counters(dispatches: Sequence[Dispatch]) -> None:
    out = Terminal()
    for dispatch in dispatches:
        took = "" if dispatch.nanoseconds is None else f", {dispatch.nanoseconds / 1000:,.2f} us"
        out.line(f"Dispatch {dispatch.id}{took}: {dispatch.kernel}", "bold")
        out.facts({name: f"{value:,.15g}" for name, value in dispatch.counters.items()})
    out.notes(["Counters cannot be replayed. 'wavesim run --counters' predicts some of them."])
