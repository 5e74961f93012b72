"""Makes one finding of each cause, and puts the most serious first."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from wavesim.base.errors import Finding

# Within a severity: what gives wrong results on any run, then on some runs, then what only might.
_GRAVEST_FIRST = (
    *("barrier-mismatch", "lds-race", "global-race", "missing-wait", "missing-fence", "hazard"),
    *("lds-out-of-range", "negative-offset", "uninitialized"),
)
_MOST_PLACES = 4
_SOURCE = re.compile(r"(.*):\d+ \((.*)\)")


class Cause(NamedTuple):
    """A finding with one fix. Unrolling and inlining make copies of a cause, which have the same `key`."""

    key: Hashable
    finding: Finding
    place: str = ""  # where its fix goes, if each copy needs one of its own


def _joined(findings: Sequence[Finding], remark: str = "") -> Finding:
    sites = {site.location: site for finding in reversed(findings) for site in finding.sites}
    first = findings[0].sites[0]
    others = sorted(
        (site for site in sites.values() if site.location != first.location), key=lambda x: x.line
    )
    return dataclasses.replace(findings[0], message=findings[0].message + remark, sites=(first, *others))


def merge_copies(causes: Iterable[Cause]) -> list[Finding]:
    copies: dict[Hashable, list[Cause]] = {}
    for cause in sorted(causes, key=lambda each: each.finding.line):
        copies.setdefault((cause.finding.kind, cause.finding.severity, cause.key), []).append(cause)
    merged = []
    for alike in copies.values():
        places = [*dict.fromkeys(each.place for each in alike)][1:]
        listed = ", ".join(places[:_MOST_PLACES]) + ", ..." * (len(places) > _MOST_PLACES)
        merged.append(_joined([each.finding for each in alike], f"\n  likewise at {listed}" * bool(places)))
    return merged


def most_serious_first(findings: Iterable[Finding]) -> list[Finding]:
    def rank(finding: Finding) -> tuple[bool, int, int]:
        kind = _GRAVEST_FIRST.index(finding.kind) if finding.kind in _GRAVEST_FIRST else len(_GRAVEST_FIRST)
        return finding.severity != "error", kind, finding.line

    return sorted(findings, key=rank)


def _identity(finding: Finding) -> Hashable:
    """Another specialisation of a kernel has its instructions on other lines, but the same source."""
    found = _SOURCE.fullmatch(finding.location)
    place = found.groups() if found else (finding.location, finding.message.partition(" ")[0])
    return finding.kind, finding.severity, place


def merge_launches(launches: Iterable[Sequence[Finding]]) -> list[Finding]:
    """A cause that several launches met is described as the first of them met it."""
    causes: dict[Hashable, list[Finding]] = {}
    for findings in launches:
        seen: list[Hashable] = []
        for finding in findings:
            seen.append(_identity(finding))
            causes.setdefault((seen[-1], seen.count(seen[-1])), []).append(finding)
    return most_serious_first(alike[0] if len(alike) == 1 else _joined(alike) for alike in causes.values())
