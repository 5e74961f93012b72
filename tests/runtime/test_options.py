import argparse
import re

import numpy as np
import pytest

import wavesim
from tests.handwritten import kernel
from tests.paths import NAIVE, ROOT
from wavesim.cli._launch_options import add_simulation_options
from wavesim.runtime.options import NAMES


def in_a_session(**options):
    with wavesim.simulate("mi300x", **options):
        pass


ENTRY_POINTS = {
    "run": lambda **options: kernel("").run(1, 64, **options),
    "banks": lambda **options: kernel("").banks(1, 64, **options),
    "simulate": in_a_session,
    "sweep": lambda **options: wavesim.sweep(NAIVE, workers=0, **options),
}
UNUSUAL = {
    "checks": "all",
    "silence": ["hazard"],
    "exact": True,
    "caches": "warm",
    "what_if": "ideal-memory",
    "sample_only": True,
    "max_instructions": 1000,
    "threads": 2,
    "reachable": [np.zeros(1)],
    "progress": lambda done, total: None,
}


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_every_entry_point_takes_every_option_and_refuses_a_wrong_one(entry_point):
    call = ENTRY_POINTS[entry_point]
    call(**UNUSUAL)
    with pytest.raises(
        wavesim.InputError, match=f"{entry_point} has no option 'timeing'; did you mean 'timing'"
    ):
        call(timeing=False)
    for name in set(NAMES) - {"progress"}:
        with pytest.raises(wavesim.InputError, match=name):
            call(**{name: 0.5})


def test_every_option_has_a_flag_and_a_row_in_the_manual():
    parser = argparse.ArgumentParser()
    add_simulation_options(parser)
    assert set(NAMES) - vars(parser.parse_args([])).keys() == {"checks", "reachable", "progress"}
    rows = "".join(re.findall(r"^\| `.*?\|", (ROOT / "docs/api.md").read_text(), re.MULTILINE))
    assert [name for name in NAMES if f"`{name}`" not in rows] == []
