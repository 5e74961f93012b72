import numpy as np

from wavesim.frontends.hip_program.transfers import Box


def test_the_pitch_of_a_single_row_may_be_anything():
    row = Box(0x102, 3, pitch=1 << 63).within(np.arange(8, dtype=np.uint8), 0x100)
    assert row.tolist() == [[[2, 3, 4]]]
