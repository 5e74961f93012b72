"""Makes two reports from a replay: what the GPU did, and what the model predicts.

A recording holds only the cycle of each issue. Both reports are made from those alone, so that like is set
against like.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from wavesim.isa.program import Operand, Program, Unit
from wavesim.report import model
from wavesim.report.building import Listing
from wavesim.report.excerpts import read_excerpts
from wavesim.timing import diagnosis, records
from wavesim.timing.profile import Cause, Profile, Timeline
from wavesim.validate.recordings.printing import describe_replay
from wavesim.validate.recordings.recording import units_of
from wavesim.validate.recordings.replay import Replay

_CAUSES = {
    Unit.MATRIX: Cause.MATRIX_BUSY,
    Unit.VALU: Cause.VALU_BUSY,
    Unit.TRANSCENDENTAL: Cause.VALU_BUSY,
    Unit.LDS: Cause.LDS_BUSY,
    Unit.VMEM: Cause.MEMORY_BUSY,
    Unit.BARRIER: Cause.BARRIER,
    Unit.BRANCH: Cause.BRANCH,
    Unit.CONTROL: Cause.NOP,
}
_WAITS = [Cause.WAIT_LDS, Cause.WAIT_MEMORY, Cause.WAIT_SCALAR]
_NOTE = (
    "A recording holds only the cycle of each issue: a stall is named after the instruction that it delays."
)


def reports_of(replay: Replay, folders: Sequence[Path]) -> tuple[model.Report, model.Report]:
    """The measured one, then the predicted one."""
    recording, arch = replay.recording, replay.arch
    wave_size = arch.checked_wave_size(recording.wave_size)
    listing = Listing(_with_jumps_back(replay), arch, wave_size, replay.by_instruction()[0])

    def report(verdict: str, stamps: list[np.ndarray], cycles: float, notes: list[str]) -> model.Report:
        profile = _profile(replay, listing, stamps, round(cycles))
        sentence = diagnosis.bottleneck(profile, listing.program, arch, 0)
        code = listing.lines(profile, with_live=False)
        return model.Report(
            kernel=recording.name,
            file=replay.program.name,
            gpu=arch.name,
            target=arch.target,
            verdict=verdict,
            ok=True,
            code=code,
            timing=listing.timing(profile, f"{verdict}, for the mean wave", len(stamps), sentence),
            sources=read_excerpts((line.source for line in code if line.source), folders),
            notes=[_NOTE, *notes],
        )

    return (
        report("measured", [wave.stamps for wave in recording.waves], replay.measured_cycles, []),
        report("predicted", replay.predicted, replay.predicted_cycles, describe_replay(replay)["notes"]),
    )


def _with_jumps_back(replay: Replay) -> Program:
    """A recording's listing has no labels, so its loops are found by where the waves went."""
    code = list(replay.program.instructions)
    jumps = np.concatenate(
        [np.c_[path[:-1], path[1:]][path[1:] <= path[:-1]] for path in replay.instructions]
    )
    for origin, target in np.unique(jumps, axis=0).tolist():
        operands = (Operand("label", code[target].address),)
        statement = dataclasses.replace(code[origin].statement, operands=operands)
        code[origin] = code[origin]._replace(statement=statement)
    return dataclasses.replace(replay.program, instructions=tuple(code))


def _causes(replay: Replay) -> np.ndarray:
    """What a stall before each instruction is called."""
    code, causes = replay.program.instructions, []
    for index, instruction in enumerate(code):
        statement = instruction.statement
        if statement.unit != Unit.WAIT:
            # RDNA stamps a barrier on arrival, so its wait shows on the next instruction.
            follows_barrier = code[index - 1].statement.unit == Unit.BARRIER and replay.arch.has("rdna_isa")
            causes.append(
                Cause.BARRIER if follows_barrier else _CAUSES.get(statement.unit, Cause.ARBITRATION)
            )
        elif (waited := replay.profile.cause_cycles[index, _WAITS]).any():
            causes.append(_WAITS[waited.argmax()])
        else:
            causes.append(
                Cause.WAIT_LDS if {"lgkmcnt", "dscnt"} & set(statement.waits) else Cause.WAIT_MEMORY
            )
    return np.array(causes)


def _entries(listing: Listing, causes: np.ndarray, path: np.ndarray, stamps: np.ndarray) -> np.ndarray:
    ops, entries = listing.ops, np.zeros(len(path), records.TIMELINE)
    stamps = np.maximum.accumulate(stamps)
    piped = np.isin(ops["pipe"], (records.PIPE_MATRIX, records.PIPE_VALU, records.PIPE_TRANSCENDENTAL))
    entries["instruction"], entries["cause"], entries["awaited"] = path, causes[path], -1
    entries["ready"] = entries["issue"] = stamps
    entries["end"] = stamps + np.minimum(ops["issue_cycles"][path], np.diff(stamps, append=stamps[-1]))
    entries["start"] = np.r_[stamps[0], entries["end"][:-1]]
    entries["done"] = stamps + (piped * np.maximum(ops["cycles"], ops["latency"]))[path]
    return entries


def _profile(replay: Replay, listing: Listing, stamps: list[np.ndarray], cycles: int) -> Profile:
    waves, causes, ops = replay.recording.waves, _causes(replay), listing.ops
    origin = min(int(wave.stamps[0]) for wave in waves)
    cause_cycles = np.zeros_like(replay.profile.cause_cycles)
    timelines, simd_cycles = [], 0
    for members in units_of(replay.recording):
        parts = [_entries(listing, causes, replay.instructions[m], stamps[m] - origin) for m in members]
        entries = np.concatenate(parts)
        entries["wave"] = np.repeat(np.arange(len(parts)), list(map(len, parts)))
        np.add.at(
            cause_cycles, (entries["instruction"], entries["cause"]), entries["issue"] - entries["start"]
        )
        np.add.at(cause_cycles[:, Cause.ISSUE], entries["instruction"], entries["end"] - entries["issue"])
        simd_cycles += int(np.ptp(entries["issue"])) * len({waves[member].simd for member in members})
        places = tuple((0, member, waves[member].simd) for member in members)
        timelines.append(Timeline(waves[members[0]].cu, entries, places, complete=True))
    busy = np.bincount(ops["pipe"], ops["cycles"] * listing.executions, records.PIPES) / max(1, simd_cycles)
    shares = {
        "matrix": busy[records.PIPE_MATRIX],
        "valu": busy[records.PIPE_VALU] + busy[records.PIPE_TRANSCENDENTAL],
    }
    return dataclasses.replace(
        replay.profile,
        cycles=cycles,
        microseconds=cycles / replay.arch.clock_mhz,
        wave_cycles=int(cause_cycles.sum()),
        cause_cycles=cause_cycles,
        issued=listing.executions,
        utilisation={pipe: min(1.0, float(share)) for pipe, share in shares.items()},
        timelines=tuple(timelines),
    )
