import pytest

import srtop
from srtop.data.sample import SAMPLE
from srtop.errors import SrtopError
from srtop.training.distillation import Teacher, label_texts_once

STUDENT_SETTINGS = {"student_width": 48, "feed_forward": 48, "student_layers": 1}


def test_a_student_learns_from_its_teacher_and_is_an_ordinary_model(tiny_model, tmp_path):
    unlabelled = tmp_path / "traffic.txt"
    unlabelled.write_text("any snow about\n\nany snow about\nwind in Bern\n")
    settings = STUDENT_SETTINGS | {"teacher": tiny_model, "workers": 0, "epochs": 2}
    settings |= {"encoder_rate": 5e-3, "decoder_rate": 1e-2}
    settings |= {"typo_rate": 0, "noise_rate": 0, "fragment_rate": 0}
    summary = srtop.train(
        SAMPLE, tmp_path / "few", unlabelled=unlabelled, variations=0, int8_graphs=False, **settings
    )
    srtop.train(SAMPLE, tmp_path / "many", variations=5000, **settings)

    teacher_manifest = srtop.load(tiny_model).manifest
    assert summary["rows"] == teacher_manifest.summary["rows"] + 2
    without_variations, with_variations = (
        srtop.evaluate(tmp_path / name, SAMPLE, split="train")["exact_match"]
        for name in ("few", "many")
    )
    assert with_variations > without_variations + 0.3
    student = srtop.load(tmp_path / "many")
    assert student.manifest.encoder["hidden_size"] < teacher_manifest.encoder["hidden_size"]
    assert student.parse("will it rain tomorrow").intent.name == "GET_WEATHER"


def test_a_resumed_run_reads_the_stored_labels_unless_they_are_damaged(tiny_model, tmp_path):
    teacher, cache_file = Teacher(str(tiny_model)), tmp_path / "labels.json"
    texts = ["will it rain in Bern", "set an alarm for 7 am"]
    expected = label_texts_once(teacher, texts, str(cache_file))
    assert sorted(text for text, _ in expected) == sorted(texts)
    assert label_texts_once(teacher, ["not labelled again"], str(cache_file)) == expected

    cache_file.write_bytes(cache_file.read_bytes()[:-9])
    assert label_texts_once(teacher, texts, str(cache_file)) == expected


@pytest.mark.parametrize(("width", "cause"), [(18, "multiple of heads"), (4096, "the teacher's")])
def test_a_student_width_that_cannot_be_built_is_refused(tiny_model, tmp_path, width, cause):
    with pytest.raises(SrtopError, match=cause):
        srtop.train(SAMPLE, tmp_path / "model", teacher=tiny_model, student_width=width, workers=0)
