"""A bounded queue of frames that can be ended from either side."""

import threading
from collections import deque

from hetero_transfer.wire_pb2 import Frame

_CAPACITY = 16


class Mailbox:
    def __init__(self) -> None:
        self._frames: deque[Frame] = deque()
        self._ended = False
        self._changed = threading.Condition()

    def put(self, frame: Frame, timeout: float | None = None) -> None:
        """Wait for room. After the end, frames are dropped."""
        with self._changed:
            if not self._changed.wait_for(
                lambda: self._ended or len(self._frames) < _CAPACITY, timeout
            ):
                raise TimeoutError
            if not self._ended:
                self._frames.append(frame)
                self._changed.notify_all()

    def get(self, timeout: float | None = None) -> Frame | None:
        """The next frame, or None after the last."""
        with self._changed:
            if not self._changed.wait_for(lambda: self._ended or self._frames, timeout):
                raise TimeoutError
            self._changed.notify_all()
            return self._frames.popleft() if self._frames else None

    def end(self, last: Frame | None = None, *, drop: bool = False) -> None:
        """Accept nothing after `last`. With `drop`, it overtakes the frames that wait."""
        with self._changed:
            if drop:
                self._frames.clear()
            if last is not None and (drop or not self._ended):
                self._frames.append(last)
            self._ended = True
            self._changed.notify_all()
