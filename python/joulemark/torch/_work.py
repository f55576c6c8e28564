"""Counts the samples and tokens of a job's batches."""

from collections.abc import Callable, Mapping
from typing import Any, SupportsFloat

import torch

from joulemark.torch._values import tensors_in

Count = Callable[[Any], SupportsFloat]


def _tokens_in(batch: object) -> Any:
    if not isinstance(batch, Mapping):
        return 0
    ids, mask = batch.get("input_ids"), batch.get("attention_mask")
    if not isinstance(ids, torch.Tensor):
        return 0
    if isinstance(mask, torch.Tensor) and mask.shape == ids.shape:
        return mask.count_nonzero()
    return ids.numel()


def _samples_in(batch: object) -> int | None:
    """The first dimension, if all tensors agree on it."""
    main = batch.get("input_ids", batch) if isinstance(batch, Mapping) else batch
    lengths = {tensor.size(0) for tensor in tensors_in(main) if tensor.dim()}
    return lengths.pop() if len(lengths) == 1 else None


class Work:
    """Counts stay on the GPU until asked for.

    `batch_size` is the loader's, if it has one. `copies` is how many ranks get each batch, as under
    tensor parallelism, and `pieces` is among how many more each sample's tokens are cut up.
    """

    def __init__(
        self,
        samples: Count | None,
        tokens: Count | None,
        batch_size: int | None,
        copies: float = 1,
        pieces: float = 1,
    ) -> None:
        self._copies = copies
        self._pieces = pieces
        self._count_samples = samples
        self._count_tokens = tokens or _tokens_in
        self._batch_size = batch_size
        self._samples: Any = 0
        self._tokens: Any = 0
        self._largest = 0
        self._ambiguous = False

    def add(self, batch: object) -> None:
        self._tokens = self._tokens + self._count_tokens(batch)
        if self._count_samples:
            self._samples = self._samples + self._count_samples(batch)
        elif (count := _samples_in(batch)) is None:
            self._ambiguous = True
        else:
            self._samples += count
            self._largest = max(self._largest, count)

    def amounts(self) -> dict[str, float]:
        """This rank's part. Samples are NaN if the first dimension is another, such as time."""
        doubtful = self._ambiguous or (
            self._batch_size and self._largest not in (0, self._batch_size)
        )
        samples = float("nan" if doubtful else self._samples) / self._copies / self._pieces
        return {"sample": samples, "token": float(self._tokens) / self._copies}
