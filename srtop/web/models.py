"""A served model, which polls its directory and loads any model that is written there."""

import logging
import threading
import time
import weakref
from collections.abc import Callable

from srtop.artifact.directory import read_stored_manifest
from srtop.inference.replacement import load_warm_parser
from srtop.web.admission import CostModel
from srtop.web.metrics import ReplicaMetrics
from srtop.web.schemas import ModelInfo
from srtop.web.settings import ServerSettings

POLL_SECONDS = 2
RETRY_SECONDS = 10

logger = logging.getLogger(__name__)


class ServedModel:
    """Holds a warm parser, and replaces it only with another that has loaded and parsed.

    A thread polls the directory for as long as this object exists. It does not depend on lifespan
    events, which a mounted application never receives.
    """

    def __init__(self, name: str, settings: ServerSettings, metrics: ReplicaMetrics) -> None:
        self.name = name
        self._location = settings.models[name]
        self._options = settings.model_dump(include={"device", "threads", "beam", "threshold"})
        self._metrics = metrics
        self._replacement_error: str | None = None
        self._load_parser()
        poll = weakref.WeakMethod(self._poll_directory)
        threading.Thread(target=_call_periodically, args=[poll], daemon=True).start()

    def get_info(self) -> ModelInfo:
        version, parser = self.version, self.parser
        return ModelInfo(
            self.name, version, parser.intents, parser.examples, self._replacement_error
        )

    def _poll_directory(self) -> float:
        """Load the directory's model if it is new. Return the seconds until the next poll."""
        try:
            if read_stored_manifest(self._location).version != self.version:
                self._load_parser()
                self._metrics.count_replacement(self.name, is_loaded=True)
        except Exception as error:
            if str(error) != self._replacement_error:
                logger.warning("The model %s was not replaced: %s", self.name, error)
            self._replacement_error = str(error)
            self._metrics.count_replacement(self.name, is_loaded=False)
            return RETRY_SECONDS
        self._replacement_error = None
        return POLL_SECONDS

    def _load_parser(self) -> None:
        """Set a warm parser and its version. A replacement can come between the two reads."""
        while True:
            stored = read_stored_manifest(self._location)
            parser = load_warm_parser(self._location, **self._options)
            if parser.manifest.files == stored.manifest.files:
                break
        self.cost_model, self.parser, self.version = CostModel(parser), parser, stored.version


def _call_periodically(reference: weakref.WeakMethod[Callable[[], float]]) -> None:
    """Call a method, which returns the seconds until its next call, while its object exists."""
    delay: float = POLL_SECONDS
    while True:
        time.sleep(delay)
        if (method := reference()) is None:
            return
        delay = method()
        del method
