"""A blocking view of stomp.py, whose own interface is callbacks."""

import itertools
import os
import queue
from typing import Any

import stomp
from stomp.utils import Frame

PATIENCE = 30


def address(listener: str) -> tuple[str, int]:
    host, port = os.environ[f"TIDINGS_{listener}"].split(":")
    return host, int(port)


class Client(stomp.ConnectionListener):
    """A connection that keeps the frames it receives. Bodies are bytes."""

    def __init__(self, connection: Any = None, **headers: str) -> None:
        self.messages: queue.Queue[Frame] = queue.Queue()
        self.answers: queue.Queue[Frame] = queue.Queue()
        self.receipts = itertools.count()
        self.connection = connection or stomp.Connection12(
            [address("STOMP")], auto_decode=False, auto_content_length=False
        )
        self.connection.set_listener("", self)
        self.connection.connect(wait=True, headers=headers)

    def on_message(self, frame: Frame) -> None:
        self.messages.put(frame)

    def on_receipt(self, frame: Frame) -> None:
        self.answers.put(frame)

    def on_error(self, frame: Frame) -> None:
        self.answers.put(frame)

    def confirmed(self, method: str, *arguments: Any, **headers: Any) -> Frame:
        """Calls a method of the connection and returns the broker's RECEIPT."""
        getattr(self.connection, method)(*arguments, receipt=f"r{next(self.receipts)}", **headers)
        answer = self.answers.get(timeout=PATIENCE)
        if answer.cmd == "ERROR":
            raise ConnectionError(answer.headers["message"])
        return answer

    def receive(self) -> Frame:
        return self.messages.get(timeout=PATIENCE)
