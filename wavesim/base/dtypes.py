"""Element types. ml_dtypes can take a second to import, so only its own types bring it in."""

from __future__ import annotations

from typing import Any

import numpy as np


def as_dtype(kind: Any) -> np.dtype:
    """As `np.dtype`, which knows "bfloat16" and the smaller floats only after that import."""
    if isinstance(kind, str) and kind not in np.sctypeDict:
        import ml_dtypes

        kind = getattr(ml_dtypes, kind, kind)
    return np.dtype(kind)


def record(*fields: tuple) -> np.dtype:
    """A structured type whose fields are aligned as a C struct's are."""
    return np.dtype(list(fields), align=True)
