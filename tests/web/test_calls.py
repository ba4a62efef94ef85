"""A request's reference time, lists and threshold decide its calls, and no other request's."""

import asyncio
from datetime import datetime

import pytest

from srtop.web.metrics import ReplicaMetrics
from srtop.web.schemas import RequestOptions
from srtop.web.service import ParsingService
from srtop.web.settings import ServerSettings


def get_arguments(client, text, **options):
    response = client.post("/parse", json={"text": text, **options})
    assert response.status_code == 200, response.text
    return [call["arguments"] for call in response.json()["calls"]]


def test_dates_are_resolved_in_the_speakers_zone(schema_client):
    options = {"now": "2026-12-31T20:00:00Z", "timezone": "Asia/Tokyo"}
    assert get_arguments(schema_client, "weather tomorrow", **options) == [{"day": "2027-01-02"}]


def test_lists_apply_to_one_request(schema_client):
    lists = {"city": [{"value": "city-7", "texts": ["Oslo"]}]}
    assert get_arguments(schema_client, "show me Oslo", lists=lists) == [{"city": "city-7"}]
    assert get_arguments(schema_client, "show me Oslo") == [{"city": "Oslo"}]


def test_a_threshold_decides_whether_there_are_calls(schema_client):
    text = "what is the traffic like near the stadium"
    assert get_arguments(schema_client, text, threshold=1) == []
    assert get_arguments(schema_client, text, threshold=0) != []


def test_equal_times_with_different_offsets_are_not_batched_together(schema_model):
    service = ParsingService(ServerSettings(models=schema_model), ReplicaMetrics("only"))
    times = ["2026-12-31T20:00:00+00:00", "2027-01-01T05:00:00+09:00"]
    assert len(set(map(datetime.fromisoformat, times))) == 1

    async def send_requests():
        requests = [service.parse_text("weather today", RequestOptions(now=now)) for now in times]
        return await asyncio.gather(*requests)

    days = [result.calls[0]["arguments"]["day"] for result in asyncio.run(send_requests())]
    assert days == ["2026-12-31", "2027-01-01"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"timezone": "Mars/Olympus"}, "IANA"),
        ({"now": "yesterday"}, "now"),
        ({"lists": {"planet": ["Mars"]}}, "no list 'planet'"),
        ({"lists": {"city": ["x"] * 10_001}}, "limit of 10,000"),
    ],
)
def test_invalid_options_are_refused(schema_client, options, cause):
    response = schema_client.post("/parse", json={"text": "show me Oslo", **options})
    assert response.status_code == 422
    assert cause in response.json()["error"]
