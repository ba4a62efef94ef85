"""Sampling labelled examples from templates."""

import re

import pytest

from srtop import SrtopError, resolve
from srtop.schema.reader import parse_schema
from srtop.schema.templates import MAX_TEMPLATE_EXAMPLES, sample_examples
from srtop.schema.values import VALUE_TYPES
from srtop.tree import annotate_text


def build_schema(template, slot="{}"):
    return parse_schema(
        "lists: {room: [hall, {value: living_room, texts: [lounge]}], item: [tea, jam, rye]}\n"
        f"intents: {{go: {{slots: {{x: {slot}}}, templates: ['{template}']}}}}"
    )


def sample_fillers(slot, template="to {x} now"):
    examples = sample_examples(build_schema(template, slot), 60)
    return {text[node.start : node.end] for text, tree in examples for node in tree.children}


def test_a_small_template_gives_each_text_once():
    schema = build_schema("[please] (light[s];{x})", "{list: room}")
    assert sorted(annotate_text(*example) for example in sample_examples(schema, 200)) == sorted(
        f"[IN:go {prefix}{body} ]"
        for prefix in ("", "please ")
        for noun in ("light", "lights")
        for room in ("hall", "lounge")
        for body in (f"{noun} [SL:x {room} ]", f"[SL:x {room} ] {noun}")
    )


def test_a_large_template_is_sampled_by_seed():
    schema = build_schema("(a|b|c) " * 100)
    assert len(examples := sample_examples(schema, 10, seed=1)) == 10
    assert examples == sample_examples(schema, 10, seed=1) != sample_examples(schema, 10, seed=2)
    with pytest.raises(SrtopError, match="exceed the limit"):
        sample_examples(schema, MAX_TEMPLATE_EXAMPLES + 1)


@pytest.mark.parametrize("value_type", VALUE_TYPES)
def test_generated_values_vary_and_resolve(value_type):
    fillers = sample_fillers(f"{{type: {value_type}}}")
    assert len(fillers) >= 20
    assert all(resolve(text, value_type) is not None for text in fillers)


def test_patterns_examples_ranges_and_named_lists_fill_slots():
    fillers = sample_fillers(r"{pattern: '[A-Z]{2}-\d+'}")
    assert len(fillers) >= 20
    assert all(re.fullmatch(r"[A-Z]{2}-\d+", text) for text in fillers)
    assert sample_fillers("{type: number, examples: [7, ten]}") == {"7", "ten"}
    assert sample_fillers("{}", "{0..10,5:x}") == {"0", "5", "10"}
    assert sample_fillers("{}", "{room:x}") == {"hall", "lounge"}


def test_a_repeated_slot_is_joined_by_commas_and_a_conjunction():
    examples = sample_examples(build_schema("add {x}", "{list: item, repeated: true}"), 100)
    trees = {annotate_text(*example) for example in examples}
    assert "[IN:go add [SL:x tea ] ]" in trees
    assert "[IN:go add [SL:x tea ] , [SL:x jam ] and [SL:x rye ] ]" in trees


def test_a_template_that_cannot_be_filled_is_refused():
    with pytest.raises(SrtopError, match="Put spaces around"):
        sample_examples(build_schema("all {x}s", "{list: room}"), 5)
    with pytest.raises(SrtopError, match="add 'examples"):
        sample_fillers("{pattern: 'a{100}'}")
