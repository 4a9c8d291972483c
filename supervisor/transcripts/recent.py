"""A mapping that forgets its oldest keys, so that a reader's memory stays flat."""

from collections import OrderedDict
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Recent(OrderedDict[K, V]):
    def __init__(self, capacity: int) -> None:
        super().__init__()
        self._capacity = capacity

    def remember(self, key: K, value: V) -> None:
        self[key] = value
        if len(self) > self._capacity:
            self.popitem(last=False)
