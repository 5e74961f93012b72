"""The files that tests in several folders use."""

from pathlib import Path

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
TRANSPOSE = EXAMPLES / "transpose"
NAIVE = TRANSPOSE / "naive.yaml"
KERNELS = ROOT / "tests" / "kernels"
LAUNCHES = sorted(KERNELS.glob("*/*gfx*.json"))
RESULT_OF_VERSION_1 = ROOT / "tests" / "report" / "version1.wavesim"


def name_of(launch):
    return f"{launch.parent.name}/{launch.stem}"
