"""How much work a step has, so that long and short ones can be compared."""

import math
from collections.abc import Mapping
from typing import SupportsFloat

from joulemark._core import UsageError


def work_in(batch: object) -> dict[str, float]:
    """A language model's tokens, with the padding, which takes as long. Otherwise nothing."""
    ids = batch.get("input_ids") if isinstance(batch, Mapping) else None
    shape = getattr(ids, "shape", ())
    # A ragged tensor has a symbol in place of a length.
    return {"tokens": math.prod(shape)} if shape and {*map(type, shape)} == {int} else {}


def amount_of(amounts: Mapping[str, SupportsFloat]) -> float:
    """Tokens count if they are there, or else the first unit."""
    if not amounts:
        raise UsageError("no work is given. Name its unit, as in add_work(tokens=512).")
    return float(amounts.get("tokens", next(iter(amounts.values()))))
