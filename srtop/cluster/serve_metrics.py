"""Shares the replicas' metrics through a named actor, since a scrape reaches only one replica."""

import threading
import time
from contextlib import suppress
from typing import Any

import ray
from ray import serve
from ray.exceptions import RayError

from srtop.web.metrics import PUBLISH_INTERVAL_SECONDS, ReplicaMetrics

EXPIRY_SECONDS = 30
_FETCH_TIMEOUT_SECONDS = 2


@ray.remote(num_cpus=0)
class MetricsStore:
    """Holds each replica's latest export. The replicas refill a new store within one interval."""

    def __init__(self) -> None:
        self._entries: dict[str, tuple[float, bytes]] = {}

    def put_export(self, replica: str, export: bytes) -> None:
        now = time.monotonic()
        self._entries = {name: entry for name, entry in self._entries.items() if entry[0] > now}
        self._entries[replica] = (now + EXPIRY_SECONDS, export)

    def get_peer_exports(self, replica: str) -> list[bytes]:
        return [export for name, (_, export) in self._entries.items() if name != replica]


class SharedMetrics(ReplicaMetrics):
    """The metrics of a Serve replica, which publishes them to the application's store.

    The store is not detached. It ends with the replica that created it, so it never outlives the
    application, and any other replica then creates a new one.
    """

    def __init__(self) -> None:
        context = serve.get_replica_context()
        super().__init__(context.replica_id.unique_id)
        self._store_name = f"srtop-metrics-{context.app_name}"
        self._store: Any = None
        threading.Thread(target=self._publish_periodically, daemon=True).start()

    def fetch_peer_exports(self) -> list[bytes]:
        """Return the other replicas' exports, or none while the store is unavailable."""
        if (store := self._store) is None:
            return []
        try:
            reference = store.get_peer_exports.remote(self.replica)
            return list(ray.get(reference, timeout=_FETCH_TIMEOUT_SECONDS))
        except RayError:
            return []

    def _publish_periodically(self) -> None:
        while True:
            # ValueError: the store died between the name lookup and its use.
            with suppress(RayError, ValueError):
                self._publish_export()
            time.sleep(PUBLISH_INTERVAL_SECONDS)

    def _publish_export(self) -> None:
        self._store = self._store or self._get_or_create_store()
        try:
            reference = self._store.put_export.remote(self.replica, self.export_replica())
            ray.get(reference, timeout=EXPIRY_SECONDS)
        except RayError:
            self._store = None
            raise

    def _get_or_create_store(self) -> Any:
        # On its owner's node, the store does not keep another node from scaling down.
        own_node = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
        actor_class: Any = MetricsStore
        return actor_class.options(
            name=self._store_name, namespace="srtop", get_if_exists=True, label_selector=own_node
        ).remote()
