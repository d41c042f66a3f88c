"""An array's bytes after its header: checked against the file, then read or mapped."""

import math
from dataclasses import dataclass
from typing import IO, Literal

import numpy as np

from .refusal import format_bytes

_CHUNK_BYTES = 1 << 22


@dataclass(frozen=True)
class Layout:
    """What a header says of the array that follows it."""

    shape: tuple[int, ...]
    dtype: np.dtype
    order: Literal["C", "F"] = "C"

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def check_size(self, available: int) -> None:
        """Refuse unless the array fills exactly the `available` bytes."""
        if self.nbytes > available:
            raise ValueError(
                f"is truncated or damaged: its header claims shape {self.shape}, "
                f"{format_bytes(self.nbytes)}, but {format_bytes(available)} follow"
            )
        if self.nbytes < available:
            raise self._surplus()

    def read(self, stream: IO[bytes]) -> np.ndarray:
        """Read the array to the end of `stream`, which also verifies a checksum if it has one."""
        # Pages are committed only as they are filled, so a false claim costs nothing.
        buffer = np.empty(self.nbytes, np.uint8)
        filled = 0
        while filled < buffer.size:
            chunk = stream.read(min(_CHUNK_BYTES, buffer.size - filled))
            if not chunk:
                self.check_size(filled)
            buffer[filled : filled + len(chunk)] = np.frombuffer(chunk, np.uint8)
            filled += len(chunk)
        if stream.read(1):
            raise self._surplus()
        return buffer.view(self.dtype).reshape(self.shape, order=self.order)

    def map(self, file: IO[bytes], offset: int) -> np.ndarray:
        """Map the array read-only, from `offset` in `file`, without touching its bytes."""
        if self.nbytes == 0:
            return np.empty(self.shape, self.dtype)
        return np.memmap(file, self.dtype, "r", offset, self.shape, self.order)

    def _surplus(self) -> ValueError:
        return ValueError(f"has more data than the shape {self.shape} in its header accounts for")
