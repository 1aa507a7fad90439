"""Telling workers that there is work, without making a request wait for the broker."""

import atexit
import logging
import os
import threading
from collections import Counter
from contextlib import suppress

from django.db import Error, transaction

logger = logging.getLogger(__name__)

# One message sets a worker going until its queue is empty, so more than there are workers would be idle.
MOST_MESSAGES = 32
LONGEST_WAIT_AT_EXIT_SECONDS = 5


class _Messenger:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lock = threading.Lock()
        self.pending: Counter[str] = Counter()
        self.sender: threading.Thread | None = None

    def add(self, queue: str, count: int) -> None:
        with self.lock:
            self.pending[queue] += count
            if not self.sender:
                self.sender = threading.Thread(target=self.send, daemon=True)
                self.sender.start()

    def finish(self) -> None:
        """A command may end just after it has asked for work. Sending is slow, so wait only if anyone listens."""
        if sender := self.sender:
            from jobs.models import Heartbeat

            with suppress(Error):
                if Heartbeat.recent().exists():
                    sender.join(LONGEST_WAIT_AT_EXIT_SECONDS)

    def send(self) -> None:
        while True:
            with self.lock:
                pending, self.pending = self.pending, Counter()
                if not pending:
                    self.sender = None
                    return
            try:
                from jobs.celery import drain

                for queue, count in pending.items():
                    for _ in range(min(count, MOST_MESSAGES)):
                        drain.apply_async([queue], queue=queue, retry=False)
            except Exception as error:
                logger.warning("The broker is not available (%s). Jobs will wait for it.", type(error).__name__)


_messenger = _Messenger()
atexit.register(_messenger.finish)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_messenger.reset)


def wake(queue: str, count: int = 1) -> None:
    """Wake workers once the transaction commits. A lost message is harmless: the scheduler wakes them again."""
    transaction.on_commit(lambda: _messenger.add(queue, count))
