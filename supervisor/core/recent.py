"""A mapping that forgets, so that a session can run all day."""

from collections import OrderedDict
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Recent(OrderedDict[K, V]):
    """Keeps the entries that were set last."""

    def __init__(self, size: int = 256) -> None:
        super().__init__()
        self._size = size

    def __setitem__(self, key: K, value: V) -> None:
        OrderedDict.__setitem__(self, key, value)  # Quicker than through super().
        self.move_to_end(key)
        if len(self) > self._size:
            self.popitem(last=False)
