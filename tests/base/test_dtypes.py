import numpy as np

from tests.processes import python
from wavesim.base.dtypes import as_dtype


def test_types_by_name():
    assert python("from wavesim.base.dtypes import as_dtype; print(as_dtype('bfloat16').itemsize)") == ["2"]
    assert as_dtype("<u2") == as_dtype("uint16") == as_dtype(np.uint16) == np.dtype("u2")
