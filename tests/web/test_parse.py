import pytest

from srtop.inference.parser import MAX_TOP_K
from srtop.tokenization import MAX_CHARACTERS, MAX_WORDS
from srtop.tree import read_top
from srtop.web.middleware import MAX_BODY_BYTES
from srtop.web.schemas import MAX_UTTERANCES
from srtop.web.time_slicing import CHUNK_SIZE, split_texts
from tests.support.web import NESTED_TEXT, sum_samples

UNUSUAL_TEXTS = [
    "🧭👩‍👩‍👧 Directions to Lisbon",
    "take me from Lima to Lima",
    "Forecast for Winston-Salem at 11:05pm",
    "IS IT COLD IN OSLO?",
    "東京の天気はどうですか",
    "मुंबई में मौसम कैसा है",
    r"remind me to [SL:TODO ] close \] it [",
    "snow \u2060 in \u200b\u00ad Denver",
    "at 9\u202fam\u2029remind me of the re\u0301sume\u0301",
    "\r\n\tweather\x00 in  Kyoto ",
    "!?!",
    "",
    " \n ",
    "remind me at " + " ".join(map(str, range(70))),
    "<script>alert(1)</script> =1+1",
]


def walk_slots(intent):
    for slot in intent["slots"] if intent else ():
        yield slot
        yield from walk_slots(slot["intent"])


@pytest.mark.parametrize("text", UNUSUAL_TEXTS)
def test_response_equals_the_python_result(client, parser, text):
    result = client.post("/parse", json={"text": text}).json()
    assert result == parser.parse(text).to_dict()
    assert result["text"] == text
    for slot in walk_slots(result["intent"]):
        assert text[slot["start"] : slot["end"]] == slot["text"]
    if result["intent"]:
        assert read_top(result["top"])[1].name == result["intent"]["name"]
    else:
        assert result["fallback"]


def test_long_batch_keeps_its_order_and_refuses_in_place(client, parser):
    texts = [*UNUSUAL_TEXTS, "y" * (MAX_CHARACTERS + 1)] * 3
    assert len(list(split_texts(texts, CHUNK_SIZE))) > 1
    results = client.post("/parse", json={"texts": texts}).json()["results"]
    assert results == [result.to_dict() for result in parser.parse_batch(texts)]
    assert str(MAX_CHARACTERS) in results[-1]["error"]


def test_empty_batch(client):
    assert client.post("/parse", json={"texts": []}).json() == {"results": []}


def test_body_needs_no_content_type(client):
    assert client.post("/parse", content='{"text": "rain"}').json()["text"] == "rain"


def test_top_k_and_allowed_intents(client):
    allowed = ["GET_DISTANCE", "GET_SUNSET"]
    result = client.post(
        "/parse", json={"text": NESTED_TEXT, "top_k": 3, "intents": allowed}
    ).json()
    parses = [result, *result["alternatives"]]
    assert len({parse["top"] for parse in parses}) == 3
    assert {parse["intent"]["name"] for parse in parses} <= set(allowed)


def test_threshold_decides_the_fallback(client):
    def is_fallback(text, threshold):
        return client.post("/parse", json={"text": text, "threshold": threshold}).json()["fallback"]

    assert is_fallback("brzt kwoo plimf", 1)
    assert not is_fallback("brzt kwoo plimf", 0)
    assert is_fallback("", 0)


def test_model_is_selected_by_name(client):
    def get_root_name(**options):
        body = {"text": "Remind me to buy milk", **options}
        return client.post("/parse", json=body).json()["intent"]["name"]

    intents = {model["name"]: model["intents"] for model in client.get("/models").json()}
    assert list(intents) == ["all", "sky"]
    assert get_root_name() == get_root_name(model="all") == "CREATE_REMINDER"
    assert get_root_name(model="sky") in set(intents["sky"]) - {"CREATE_REMINDER"}


@pytest.mark.parametrize(
    ("body", "status", "expected_message"),
    [
        ({}, 422, "texts"),
        ({"text": "a", "texts": ["b"]}, 422, "either"),
        ({"text": 5}, 422, "string"),
        ({"text": "a", "topk": 2}, 422, "topk"),
        ({"text": "a", "top_k": MAX_TOP_K + 1}, 422, MAX_TOP_K),
        ({"text": "a", "intents": ["NO_SUCH"]}, 422, "NO_SUCH"),
        ({"text": "a", "model": "other"}, 404, "all, sky"),
        ({"text": "y" * (MAX_CHARACTERS + 1)}, 422, MAX_CHARACTERS),
        ({"text": "a " * (MAX_WORDS + 1)}, 422, MAX_WORDS),
        ({"texts": ["a"] * (MAX_UTTERANCES + 1)}, 422, MAX_UTTERANCES),
        ({"text": "y" * MAX_BODY_BYTES}, 413, MAX_BODY_BYTES),
    ],
)
def test_refusal_names_its_cause(client, body, status, expected_message):
    response = client.post("/parse", json=body)
    assert response.status_code == status
    assert str(expected_message) in response.json()["error"]


@pytest.mark.parametrize("content", [b"", b"{", b"\xff\xfe", b"[" * 9999, rb'{"text": "\ud800"}'])
def test_malformed_json_is_refused(client, content):
    assert client.post("/parse", content=content).status_code == 422


def test_body_without_content_length_is_limited_too(client):
    chunks = (b" " * (MAX_BODY_BYTES // 2) for _ in range(3))
    assert client.post("/parse", content=chunks).status_code == 413


def test_metrics_count_requests_fallbacks_and_errors(client):
    def read_counts():
        return (
            sum_samples(client, "srtop_request_seconds_count", route="/parse"),
            sum_samples(client, "srtop_batch_size_sum"),
            sum_samples(client, "srtop_fallbacks_total", model="sky"),
            sum_samples(client, "srtop_errors_total", status="422"),
        )

    before = read_counts()
    client.post("/parse", json={"texts": ["", "rain", "snow"], "model": "sky", "threshold": 0})
    client.post("/parse", json={})
    assert [after - start for after, start in zip(read_counts(), before, strict=True)] == [
        2,
        3,
        1,
        1,
    ]
