"""Telling workers that there is work, without ever waiting for the broker."""

import logging
import os
import threading
from collections import Counter

from django.db import transaction

logger = logging.getLogger(__name__)

# One message sets a worker going until its queue is empty, so more than there are workers would be idle.
MOST_MESSAGES = 32


class _Messenger:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lock = threading.Lock()
        self.pending: Counter[str] = Counter()
        self.is_sending = False

    def add(self, queue: str, count: int) -> None:
        with self.lock:
            self.pending[queue] += count
            if not self.is_sending:
                self.is_sending = True
                threading.Thread(target=self.send, daemon=True).start()

    def send(self) -> None:
        while True:
            with self.lock:
                pending, self.pending = self.pending, Counter()
                if not pending:
                    self.is_sending = False
                    return
            try:
                from jobs.celery import drain

                for queue, count in pending.items():
                    for _ in range(min(count, MOST_MESSAGES)):
                        drain.apply_async([queue], queue=queue, retry=False)
            except Exception as error:
                logger.warning("The broker is not available (%s). Jobs will wait for it.", type(error).__name__)


_messenger = _Messenger()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_messenger.reset)


def wake(queue: str, count: int = 1) -> None:
    """Wake workers once the transaction commits. A lost message is harmless: the scheduler wakes them again."""
    transaction.on_commit(lambda: _messenger.add(queue, count))
