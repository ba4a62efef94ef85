"""The state of one replica: its models, its scheduler and its metrics."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING

from fastapi import HTTPException

from srtop.errors import UtteranceError
from srtop.inference.result import Refusal, Result
from srtop.web.batching import BatchKey
from srtop.web.errors import OverloadError
from srtop.web.metrics import ReplicaMetrics
from srtop.web.models import ServedModel
from srtop.web.scheduler import Scheduler
from srtop.web.schemas import RequestOptions
from srtop.web.settings import ServerSettings

if TYPE_CHECKING:
    from srtop.web.request_log import RequestLog


class ParsingService:
    """Parses for the HTTP routes, on any server. The constructor loads and warms up the models.

    Args:
        settings: The models, their options and the token.
        metrics: Where requests are counted.
    """

    def __init__(self, settings: ServerSettings, metrics: ReplicaMetrics) -> None:
        self.settings = settings
        self.token = settings.token
        self.metrics = metrics
        self.models = {name: ServedModel(name, settings, metrics) for name in settings.models}
        self._scheduler = Scheduler(settings.request_timeout, metrics)
        self.received_count = self._active_count = 0
        self._is_draining = False
        self._request_log: RequestLog | None = None
        if settings.request_log:
            from srtop.web import request_log  # pyarrow is optional, and slow to import.

            self._request_log = request_log.RequestLog(
                settings.request_log, metrics.count_dropped_rows
            )

    async def parse_text(self, text: str, options: RequestOptions) -> Result:
        """Parse `text` with a request's `options`. Raise `UtteranceError` if it is refused."""
        (result,) = await self.parse_texts([text], options)
        if isinstance(result, Refusal):
            raise UtteranceError(result.error)
        return result

    async def parse_texts(
        self, texts: Sequence[str], options: RequestOptions
    ) -> list[Result | Refusal]:
        """Return a result or a refusal for each of `texts`. Every route parses through this."""
        self.check_accepting()
        model = self.get_model(options.model)
        version = model.version
        key = BatchKey(
            model.parser,
            model.cost_model,
            options.top_k,
            options.intents,
            options.threshold,
            options.now.isoformat() if options.now else None,
            options.timezone,
            options.rank_intents,
        )
        self.received_count += 1
        self._active_count += 1
        try:
            results = await self._scheduler.parse_texts(key, texts, options.lists)
        finally:
            self._active_count -= 1
        self.metrics.count_results(model.name, results)
        if self._request_log:
            self._request_log.append_results(model.name, version, results)
        return results

    def check_accepting(self) -> None:
        """Raise 503 once `drain_requests` has been called."""
        if self._is_draining:
            raise OverloadError("The server is shutting down")

    async def drain_requests(self) -> None:
        """Reject new requests, and return when the admitted ones have been parsed."""
        self._is_draining = True
        while self._active_count:
            await asyncio.sleep(0.05)
        await asyncio.to_thread(self.close_request_log)

    def close_request_log(self) -> None:
        """Write the request log's buffered rows, and stop its thread."""
        if self._request_log:
            self._request_log.close()

    def get_model(self, name: str | None) -> ServedModel:
        """Return the model `name`, or the first for None. Raise 404 if there is none."""
        if name is None:
            return next(iter(self.models.values()))
        if name not in self.models:
            raise HTTPException(
                404, f"No model is named {name[:80]!r}. Choose from: {', '.join(self.models)}."
            )
        return self.models[name]
