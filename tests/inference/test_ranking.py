import pytest

import srtop


@pytest.mark.parametrize("runtime", ["onnx", "torch"])
def test_every_intent_is_ranked_and_the_parse_is_unchanged(tiny_model, runtime):
    parser = srtop.load(tiny_model, device="cpu", runtime=runtime)
    texts = ["What's the weather in Denver", "Directions to the Eagles game", "remind me", "to"]
    results = parser.parse_batch(texts, rank_intents=True)
    for result, unranked in zip(results, parser.parse_batch(texts), strict=True):
        assert result.to_dict() == unranked.to_dict()
        ranking = list(result.intent_ranking.items())
        assert ranking[0] == (result.intent.name, result.intent.confidence)
        assert sorted(result.intent_ranking) == sorted(parser.intents)
        confidences = list(result.intent_ranking.values())
        assert confidences == sorted(confidences, reverse=True)
        assert sum(confidences) <= 1.001
    assert results[0].intent_ranking[list(results[0].intent_ranking)[1]] > 0
