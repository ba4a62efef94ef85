import json
from collections import Counter
from itertools import product

import pytest

from srtop.data import tables
from srtop.data.example import Example, normalize_text
from srtop.data.sampling import draw_hold_out, sample_spis
from srtop.data.selection import DataSelection
from srtop.data.training_record import TrainingRecord
from srtop.errors import SrtopError


def make_examples(intent, count):
    texts = [f"{intent} {number}" for number in range(count)]
    return [Example(text, f"[IN:{intent} {text} ]") for text in texts]


def format_table(domain, examples):
    return "domain\ttext\ttree\n" + "".join(
        f"{domain}\t{row.text}\t{row.top}\n" for row in examples
    )


def get_texts(examples):
    return [example.text for example in examples]


@pytest.fixture
def source(write_file, tmp_path):
    """Two domains in TOPv2's layout. Only `rain` has published samples, of size 2."""
    for domain in ("rain", "song"):
        rows = make_examples(domain, 30)
        write_file(f"{domain}_train.tsv", format_table(domain, rows[:20]))
        write_file(f"{domain}_eval.tsv", format_table(domain, rows[20:25]))
        write_file(
            f"{domain}_test.tsv",
            format_table(domain, rows[25:] + make_examples("UNSUPPORTED_X", 1)),
        )
    write_file("low/rain_train_2spis.tsv", format_table("rain", make_examples("rain", 3)))
    write_file("low/rain_valid_2spis.tsv", format_table("rain", make_examples("rain", 21)[20:]))
    return str(tmp_path)


def test_splits_and_domains(source):
    splits = DataSelection(source).load_splits("train", "valid", "test")
    assert list(map(len, splits)) == [40, 10, 12]
    assert len(DataSelection(source, ("Song",), drop_unsupported=True).load_split("test")) == 5


def test_spis_is_published_where_it_can_be_and_drawn_elsewhere(source):
    train = DataSelection(source, spis=2).load_split("train")
    assert get_texts(train[:3]) == ["rain 0", "rain 1", "rain 2"]
    assert Counter(example.domain for example in train) == {"rain": 3, "song": 2}
    assert train == DataSelection(source, spis=2).load_split("train")
    assert train != DataSelection(source, spis=2, seed=1).load_split("train")
    assert get_texts(DataSelection(source, ("rain",), spis=2).load_split("valid")) == ["rain 20"]
    assert len(DataSelection(source, spis=2).load_split("test")) == 12
    assert len(DataSelection(f"{source}/low", spis=2).load_split("train")) == 3


def test_source_domains_join_only_the_training_split(source):
    selection = DataSelection(source, ("rain",), spis=2, source_domains=("song",))
    assert (len(selection.load_split("train")), len(selection.load_split("valid"))) == (23, 1)


def test_the_trees_of_other_domains_are_not_read(source, write_file):
    write_file("news_train.tsv", "domain\ttext\ttree\nnews\tx\t[IN:BROKEN\n")
    assert len(DataSelection(source, ("rain",)).load_split("train")) == 20
    with pytest.raises(SrtopError, match="never closed"):
        DataSelection(source).load_split("train")


def test_an_unknown_domain_lists_the_known_ones(source):
    with pytest.raises(SrtopError, match=r"no domain 'rian'\. Its domains are rain, song"):
        DataSelection(source, ("song", "rian"), spis=2).load_split("train")


@pytest.mark.parametrize("name", ["rows.tsv", "eval.txt", "test.tsv", "a_train_99spis.tsv"])
def test_a_lone_file_trains_and_is_scored_completely(write_file, name):
    selection = DataSelection(write_file(name, format_table("", make_examples("a", 50))), spis=99)
    train, valid = selection.load_split("train"), selection.load_split("valid")
    assert (len(train), len(valid)) == (45, 5)
    assert not set(get_texts(train)) & set(get_texts(valid))
    assert len(selection.load_scoring_split("test")) == 50


def test_scoring_on_validation_takes_a_validation_file_completely_but_holds_out_of_training(
    write_file,
):
    content = format_table("", make_examples("a", 50))
    assert len(DataSelection(write_file("eval.tsv", content)).load_scoring_split("valid")) == 50
    selection = DataSelection(write_file("rows.tsv", content))
    assert selection.load_scoring_split("valid") == selection.load_split("valid")


def test_training_rows_never_replace_a_missing_test_split(write_file, tmp_path):
    write_file("train.tsv", format_table("", make_examples("a", 5)))
    write_file("dev.tsv", format_table("", make_examples("b", 5)))
    with pytest.raises(SrtopError, match="no test split, only train and valid"):
        DataSelection(str(tmp_path)).load_scoring_split("test")


def test_the_held_out_split_is_stratified_and_seeded():
    examples = make_examples("a", 300) + make_examples("b", 100) + make_examples("c", 20)
    held_out = draw_hold_out(examples, seed=0)
    valid = [example for example in examples if normalize_text(example.text) in held_out]
    assert Counter(example.tree.name for example in valid) == {"a": 30, "b": 10, "c": 2}
    assert held_out == draw_hold_out(examples, seed=0) != draw_hold_out(examples, seed=1)


@pytest.mark.parametrize("seed", range(10))
def test_holding_out_keeps_duplicates_together_and_rare_labels_in_training(write_file, seed):
    common = make_examples("a", 20)
    uppercased = [
        Example(example.text.upper() + " ", example.top.replace(" a ", " A ")) for example in common
    ]
    rare = [Example(f"x{n}", f"[IN:a [SL:s{n} x{n} ] ]") for n in range(10)]
    rare += [Example(f"y{n}", f"[IN:a y{n} ]", synonyms=((f"y{n}", "y"),)) for n in range(10)]
    source = write_file(
        "a.jsonl", "\n".join(json.dumps(row.to_dict()) for row in common + uppercased + rare)
    )
    train, valid = DataSelection(source, seed=seed).load_training_splits()
    assert valid
    assert len(train) + len(valid) == 60
    assert not set(map(normalize_text, get_texts(train))) & set(
        map(normalize_text, get_texts(valid))
    )
    assert set(rare) <= set(train)


def test_a_drawn_sample_has_each_label_often_enough():
    sample = sample_spis(make_examples("a", 50) + make_examples("b", 3), spis=5, seed=0)
    assert Counter(example.tree.name for example in sample) == {"a": 5, "b": 3}


def test_published_sizes(real_data):
    for domain, spis, rows in [("weather", 25, 176), ("reminder", 500, 4788)]:
        assert (
            len(DataSelection(str(real_data / "topv2"), (domain,), spis).load_split("train"))
            == rows
        )
    assert (
        len(DataSelection(str(real_data / "top"), drop_unsupported=True).load_split("test")) == 8241
    )


@pytest.mark.parametrize("spis", [None, 2])
def test_domains_are_compared_without_regard_to_case(source, spis):
    def load_training_split(domains, source_domains):
        selection = DataSelection(source, domains, spis, source_domains=source_domains)
        return selection.load_split("train")

    assert load_training_split((), ("Song",)) == load_training_split((), ("song",))
    assert load_training_split(("rain",), ("RAIN",)) == load_training_split(("rain",), ())
    assert load_training_split(("Rain",), ("SONG",)) == load_training_split(("rain",), ("song",))
    with pytest.raises(SrtopError, match="no domain 'sung'"):
        load_training_split((), ("sung",))


@pytest.mark.parametrize("name", ["rows.tsv", "."])
def test_training_reads_each_file_once(write_file, tmp_path, monkeypatch, name):
    write_file("rows.tsv", format_table("", make_examples("a", 20)))
    if name == ".":
        write_file("dev.tsv", format_table("", make_examples("b", 5)))
    read_counts, read_rows = Counter(), tables.read_rows

    def count_reads(location, columns):
        read_counts[location] += 1
        return read_rows(location, columns)

    monkeypatch.setattr(tables, "read_rows", count_reads)
    DataSelection(str(tmp_path / name)).load_training_splits()
    assert set(read_counts.values()) == {1}


def make_domain_rows(domain, count):
    return make_examples(domain, count) + make_examples(f"UNSUPPORTED_{domain}", 7)


@pytest.mark.parametrize("has_validation_file", [False, True])
def test_no_filters_make_validation_score_training_rows(write_file, tmp_path, has_validation_file):
    for domain, count in [("rain", 30), ("song", 43), ("news", 5)]:
        rows = make_domain_rows(domain, count) + make_examples("both", 12)
        write_file(f"{domain}.tsv", format_table(domain, rows))
    if has_validation_file:
        write_file("dev.tsv", format_table("rain", make_examples("rain", 33)[30:]))
    training_texts, validation_texts = set(), set()
    for filters in product([(), ("song",), ("rain", "news")], [None, 3], [False, True]):
        selection = DataSelection(str(tmp_path), *filters, source_domains=("news",))
        training_texts.update(get_texts(selection.load_split("train")))
        validation_texts.update(get_texts(selection.load_scoring_split("valid")))
    assert len(validation_texts) >= 9
    assert not training_texts & validation_texts


def test_a_published_training_sample_is_never_held_out(write_file, tmp_path):
    rows = make_examples("rain", 40)
    write_file("train.tsv", format_table("rain", rows))
    write_file("train_20spis.tsv", format_table("rain", rows[:20]))
    write_file("valid_20spis.tsv", format_table("rain", rows[-1:]))
    validation_texts = get_texts(DataSelection(str(tmp_path)).load_scoring_split("valid"))
    assert validation_texts
    assert not set(validation_texts) & set(get_texts(rows[:20]))


@pytest.mark.parametrize("drop_unsupported", [False, True])
@pytest.mark.parametrize("trained_domains", [["rain", "song", "news"], ["song"], ["rain", "news"]])
def test_a_format_1_model_is_scored_on_its_own_hold_out(
    write_file, tmp_path, trained_domains, drop_unsupported
):
    """Format 1 drew the hold-out after filtering, across domains."""
    rows = {name: make_domain_rows(name, 30) for name in ("news", "rain", "song")}
    for domain, examples in rows.items():
        write_file(f"{domain}.tsv", format_table(domain, examples))
    pool = [
        example
        for domain in sorted(trained_domains)
        for example in rows[domain]
        if not (drop_unsupported and example.is_unsupported)
    ]
    held_out = draw_hold_out(pool, seed=3)
    labels = {example.tree.label for example in pool}
    record = TrainingRecord(3, 1, labels, len(pool) - len(held_out))

    def load_validation_texts(*domains):
        [examples] = DataSelection(str(tmp_path), domains).load_scoring_splits("valid", [record])
        return set(map(normalize_text, get_texts(examples)))

    assert load_validation_texts(*trained_domains) == held_out
    assert set().union(*map(load_validation_texts, trained_domains)) == held_out
    assert load_validation_texts() & set(map(normalize_text, get_texts(pool))) == held_out


def test_a_format_1_hold_out_that_cannot_be_inferred_is_refused(write_file, tmp_path):
    for domain in ("rain", "song"):
        write_file(f"{domain}.tsv", format_table(domain, make_examples(domain, 30)))
    record = TrainingRecord(0, 1, {"IN:rain", "IN:song"}, row_count=10)
    assert DataSelection(str(tmp_path), spis=5).load_scoring_splits("valid", [record])[0]
    with pytest.raises(SrtopError, match="--spis of its training run"):
        DataSelection(str(tmp_path)).load_scoring_splits("valid", [record])
