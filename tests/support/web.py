"""Constants and helpers for tests of the HTTP interface."""

from prometheus_client.parser import text_string_to_metric_families

from srtop.tokenization import MAX_WORDS

TOKEN = "test-token"
NESTED_TEXT = "Directions to the Eagles game"
LONGEST_TEXT = "remind me to call Anna about the game " * (MAX_WORDS // 8)


def scrape_samples(client, name, **labels):
    """Scrape the server, and return the samples that have `name` and `labels`."""
    families = text_string_to_metric_families(client.get("/metrics").text)
    return [
        sample
        for family in families
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    ]


def sum_samples(client, name, **labels):
    return sum(sample.value for sample in scrape_samples(client, name, **labels))
