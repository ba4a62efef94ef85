import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from random import Random
from string import ascii_lowercase
from unittest.mock import Mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import srtop
from srtop.data.example import Example
from srtop.data.sample import SAMPLE
from srtop.data.selection import DataSelection
from srtop.errors import SrtopError, UtteranceError
from srtop.inference.backends.onnx_backend import MIN_MULTITHREADED_COST
from srtop.inference.backends.protocol import get_default_threads
from srtop.inference.result import Refusal


@pytest.fixture(scope="module")
def parser(tiny_model):
    return srtop.load(tiny_model, device="cpu")


@pytest.fixture(scope="module")
def texts():
    return [example.text for example in DataSelection(str(SAMPLE)).load_split("valid")]


def walk_slots(intent):
    for slot in intent.slots:
        yield slot
        yield from walk_slots(slot.intent) if slot.intent else ()


def test_a_parse_does_not_depend_on_its_batch(parser, texts):
    expected = [parser.parse(text) for text in texts]
    assert parser.parse_batch(texts) == expected
    assert parser.parse_batch(["go " * 90, *texts[::-1]])[:0:-1] == expected
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(parser.parse, texts)) == expected


@pytest.mark.parametrize("beam", [1, 3])
def test_a_restricted_parse_does_not_depend_on_its_batch(tiny_model, texts, beam):
    parser, intents = (
        srtop.load(tiny_model, device="cpu", beam=beam),
        ["GET_WEATHER", "GET_DISTANCE"],
    )
    expected = [parser.parse(text, intents=intents) for text in texts]
    assert parser.parse_batch(texts, intents=intents) == expected


def test_alternatives_do_not_depend_on_their_batch(parser, texts):
    texts = texts[::4]
    assert parser.parse_batch(texts, top_k=3) == [parser.parse(text, top_k=3) for text in texts]


def test_the_number_of_threads_changes_no_parse(tiny_model, texts):
    one, two = (srtop.load(tiny_model, device="cpu", threads=count) for count in (1, 2))
    assert two.parse_batch(texts) == [two.parse(text) for text in texts] == one.parse_batch(texts)


def test_only_large_inputs_are_shared_between_threads(tiny_model):
    backend = srtop.load(tiny_model, device="cpu", threads=2).search.backend
    costs = (MIN_MULTITHREADED_COST - 1, MIN_MULTITHREADED_COST)
    sessions = map(backend.encoder.select_session, costs)
    assert [session.get_session_options().intra_op_num_threads for session in sessions] == [1, 2]


def test_int8_agrees_with_fp32(parser, tiny_model, texts):
    fp32_results = srtop.load(tiny_model, device="cpu", runtime="torch").parse_batch(texts)
    pairs = zip(fp32_results, parser.parse_batch(texts), strict=True)
    differing = [fp32 for fp32, int8 in pairs if fp32.top != int8.top]
    assert len(differing) <= 0.1 * len(texts)
    assert all(result.confidence < 0.5 for result in differing), "only near ties may differ"


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    noise=st.text(max_size=12),
    separator=st.sampled_from([" ", "\t\n", "\u00a0", " \u200b ", " ] ["]),
)
def test_offsets_index_the_text_as_sent_and_the_notation_reads_back(parser, noise, separator):
    text = separator.join([noise, "will it rain in", "Oslo", "tomorrow?", noise])
    result = parser.parse(text)
    assert all(text[slot.start : slot.end] == slot.text for slot in walk_slots(result.intent))
    assert Example(text, result.top).tree == result.intent.to_tree()


def test_letter_case_changes_nothing(parser, texts):
    for upper, lower in zip(
        *(parser.parse_batch(map(case, texts)) for case in (str.upper, str.lower)), strict=True
    ):
        assert upper.intent.to_tree() == lower.intent.to_tree()


def test_empty_and_refused_utterances_keep_their_indices(parser):
    empty, refused, parsed = parser.parse_batch([" \u200b", None, "is it raining"])
    assert (empty.fallback, empty.intent, empty.top) == (True, None, "")
    assert isinstance(refused, Refusal)
    assert parsed == parser.parse("is it raining")


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("y" * 2001, "characters.*2000"),
        ("y " * 129, "words.*128"),
        ("qxqxq " * 60, "subword tokens.*256"),
        ("rain \ud800", "not valid Unicode"),
    ],
    ids=["characters", "words", "tokens", "surrogate"],
)
def test_input_past_a_limit_is_refused_by_name(parser, text, limit):
    with pytest.raises(UtteranceError, match=limit):
        parser.parse(text)


def test_the_longest_utterance_is_parsed_whole(parser):
    assert parser.parse("to " * 128).intent.end == 3 * 128 - 1


def test_alternatives_differ_and_fall_in_confidence(parser):
    result = parser.parse("remind me to call my sister tomorrow", top_k=4)
    parses = [result, *result.alternatives]
    confidences = [parse.confidence for parse in parses]
    assert len({parse.top for parse in parses}) == 4
    assert confidences == sorted(confidences, reverse=True)


@pytest.mark.parametrize(("top_k", "call_count"), [(1, 1), (1, 2), (3, 6)])
def test_an_exception_from_check_cancelled_ends_the_parse(parser, texts, top_k, call_count):
    expected = parser.parse_batch(texts[:1], top_k)
    check_cancelled = Mock(side_effect=[None] * (call_count - 1) + [TimeoutError])
    with pytest.raises(TimeoutError):
        parser.parse_batch(texts[:1], top_k, check_cancelled=check_cancelled)
    assert parser.parse_batch(texts[:1], top_k) == expected
    assert check_cancelled.call_count == call_count


def test_the_root_can_be_restricted(parser):
    unrestricted = parser.parse("will it rain tomorrow")
    for name in parser.intents:
        assert parser.parse(unrestricted.text, intents=[name]).intent.name == name
    assert parser.parse(unrestricted.text, intents=[unrestricted.intent.name]) == unrestricted
    with pytest.raises(SrtopError, match="no intent 'DANCE'"):
        parser.parse(unrestricted.text, intents=["DANCE"])


def test_gibberish_falls_back_and_familiar_text_does_not(train_shared_model):
    # To a random encoder a new phrasing is gibberish too, so validate on the known phrasings.
    source = SAMPLE / "sample_train.tsv"
    model = train_shared_model("holdout", data=source)
    parser = srtop.load(model)
    texts = [example.text for example in DataSelection(str(source)).load_split("valid")]
    random = Random(0)
    noise = [" ".join("".join(random.sample(ascii_lowercase, 4)) for _ in "abc") for _ in range(50)]
    results = parser.parse_batch(noise)
    assert sum(result.fallback for result in results) > len(noise) / 2
    least_familiar = min(results, key=lambda result: result.familiarity)
    assert least_familiar.intent is not None
    assert least_familiar.confidence < 0.1
    assert sum(result.fallback for result in parser.parse_batch(texts)) <= 0.1 * len(texts)
    assert not srtop.load(model, threshold=0).parse(least_familiar.text).fallback


def test_parsing_on_a_cpu_imports_neither_torch_nor_ray_and_starts_no_telemetry(
    tiny_model, tmp_path
):
    """ONNX Runtime's telemetry would store a device id in the home directory at once."""
    code = (
        f"import srtop, sys; srtop.load({str(tiny_model)!r}, device='cpu').parse('rain'); "
        "print(sorted({'torch', 'ray', 'pyarrow', 'onnx'} & set(sys.modules)))"
    )
    command = [sys.executable, "-c", code]
    assert subprocess.check_output(command, env={"HOME": str(tmp_path)}, text=True) == "[]\n"
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("core_count", "process_count", "expected"), [(2, 1, 2), (16, 1, 4), (6, 2, 3), (2, 3, 1)]
)
def test_default_threads_divide_the_cores(monkeypatch, core_count, process_count, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", str(core_count))
    assert get_default_threads(process_count) == expected
