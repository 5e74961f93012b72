import gzip
import json

import pytest

# How many instructions, and cases of modifiers, each has.
FAMILIES = {"cdna1": (20, 15), "cdna2": (27, 15), "cdna3": (46, 19), "rdna3": (6, 2), "rdna4": (22, 2)}


@pytest.fixture(params=FAMILIES)
def calculator(request, hardware_data):
    """What AMD's matrix instruction calculator prints for one family."""
    path = hardware_data / "matrix-layouts" / f"{request.param}.json.gz"
    data = json.loads(gzip.decompress(path.read_bytes()))
    assert (len(data["instructions"]), len(data["modifier_cases"])) == FAMILIES[request.param]
    return data
