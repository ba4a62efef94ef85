"""Forwards the workers' progress and log records to the driver."""

import logging
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from logging.handlers import QueueHandler
from typing import Any

import ray
from ray.util.queue import Queue


@contextmanager
def forward_messages(on_progress: Callable[[Any], None] | None) -> Generator[Queue]:
    """Yield a queue for the workers' messages, and dispatch them in this process.

    Args:
        on_progress: Receives each message other than a log record, in a background thread.
    """
    driver_node = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    queue = Queue(actor_options={"num_cpus": 0, "label_selector": driver_node})

    def dispatch_messages() -> None:
        for message in iter(queue.get, None):
            if isinstance(message, logging.LogRecord):
                logging.getLogger(message.name).handle(message)
            elif on_progress:
                on_progress(message)

    with ThreadPoolExecutor() as executor:
        dispatcher = executor.submit(dispatch_messages)
        try:
            yield queue
        finally:
            with suppress(ray.exceptions.RayActorError):  # A signal may have stopped Ray too.
                queue.put(None)
    dispatcher.result()


def forward_logs(queue: Queue) -> None:
    """Put this worker's srtop log records on `queue`."""
    logging.getLogger("srtop").addHandler(QueueHandler(queue))
