"""Findings that the user has asked not to see."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterable, Sequence

from wavesim.base.errors import Finding, InputError, Site, did_you_mean

KINDS = (
    "missing-wait",
    "lds-race",
    "global-race",
    "missing-fence",
    "barrier-mismatch",
    "hazard",
    "uninitialized",
    "excess-wait",
    "lds-out-of-range",
    "negative-offset",
    "inferred-layout",
    "unknown-accumulation",
    "use-after-free",
    "invalid-free",
    "copy-out-of-bounds",
    "stream-race",
    "wrong-gpu",
    "refused-launch",
)
_ENTRY = re.compile(r"([\w-]+)(?::(?:(.+):)?(\d+))?")


class Silence:
    """Each entry is `kind`, `kind:line` of the assembly, or `kind:file:line` of it or of the source."""

    def __init__(self, entries: Sequence[str] = ()) -> None:
        if not isinstance(entries, list | tuple):
            raise InputError(f"silence must be a list, such as ['hazard:212'], not {entries!r}")
        self._entries = []
        for entry in entries:
            match = _ENTRY.fullmatch(str(entry).strip())
            if not match:
                raise InputError(f"cannot silence '{entry}': write KIND, KIND:LINE or KIND:FILE:LINE")
            kind = match[1].lower()
            if kind not in KINDS:
                raise InputError(
                    f"cannot silence '{entry}': no finding is of that kind{did_you_mean(kind, KINDS)}"
                )
            self._entries.append((kind, match[2], match[3]))

    def apply(self, findings: Iterable[Finding]) -> list[Finding]:
        """Each without its silenced sites. One that loses its first site is described by the next."""
        kept = []
        for finding in findings:
            sites = tuple(site for site in finding.sites if not self._covers(finding.kind, site))
            if sites and sites[0] == finding.sites[0]:
                kept.append(dataclasses.replace(finding, sites=sites))
            elif sites:
                kept.append(Finding(finding.kind, finding.severity, **vars(sites[0]), sites=sites))
        return kept

    def _covers(self, kind: str, site: Site) -> bool:
        return any(kind == silenced and _is_at(site, file, line) for silenced, file, line in self._entries)


def _is_at(site: Site, file: str | None, line: str | None) -> bool:
    if file is None:
        return line is None or int(line) == site.line
    return bool(re.search(rf"(^|[(/\\]){re.escape(file)}:{line}\b", site.location))
