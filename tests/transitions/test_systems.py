from dataclasses import replace
from itertools import compress
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from srtop.errors import TreeError
from srtop.transitions import SYSTEMS, BottomUp, InOrder
from srtop.transitions.derivation import ActionVocabulary, Derivation
from srtop.transitions.system import SHIFT, Action, State, get_stack_items
from srtop.tree import MAX_DEPTH, Node, check_well_formed, read_top

LABELS = ["IN:A", "IN:B", "SL:X", "SL:Y"]
PAPER_TABLES = {
    "top-down": "NT-IN:PLAY_MUSIC SHIFT NT-SL:TITLE SHIFT REDUCE SHIFT NT-SL:ARTIST SHIFT REDUCE "
    "REDUCE",
    "bottom-up": "SHIFT SHIFT RE#1-SL:TITLE SHIFT SHIFT RE#1-SL:ARTIST RE#4-IN:PLAY_MUSIC FINISH",
    "in-order": "SHIFT NT-IN:PLAY_MUSIC SHIFT NT-SL:TITLE REDUCE SHIFT SHIFT NT-SL:ARTIST REDUCE "
    "REDUCE FINISH",
}


def list_legal_actions(system, state):
    return list(filter(system.get_legal_actions(state).allows, system.actions))


def apply_to_copy(system, state, action):
    system.apply_action(state := state.copy(), action)
    return state


def enumerate_trees(system, state):
    if state.finished:
        return [state.stack[0]]
    actions = list_legal_actions(system, state)
    assert actions, f"dead end at {state}"
    return [
        tree
        for action in actions
        for tree in enumerate_trees(system, apply_to_copy(system, state, action))
    ]


@pytest.mark.parametrize("name", SYSTEMS)
def test_oracle_gives_the_papers_table(name):
    _, tree = read_top("[IN:PLAY_MUSIC Play [SL:TITLE Paradise ] by [SL:ARTIST Coldplay ] ]")
    assert " ".join(map(str, SYSTEMS[name]([], 9).get_oracle_actions(tree))) == PAPER_TABLES[name]


@pytest.mark.parametrize("name", SYSTEMS)
@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.integers(1, 60), st.integers(2, 6), st.randoms(use_true_random=True))
def test_any_legal_path_ends_in_a_well_formed_tree(name, length, max_arity, random):
    system = SYSTEMS[name](LABELS, max_arity)
    state, steps = State.create_initial(length), 0
    while not state.finished:
        system.apply_action(state, random.choice(list_legal_actions(system, state)))
        steps += 1
        assert steps <= 3 * length + 2 * MAX_DEPTH + 1
    (tree,) = state.stack
    check_well_formed(tree)
    assert (tree.start, tree.end) == (0, length)
    assert tree.depth <= MAX_DEPTH


@pytest.mark.parametrize("name", SYSTEMS)
@pytest.mark.parametrize("seed", range(10))
def test_a_derivations_masks_are_its_systems_legal_actions(name, seed):
    system, random = SYSTEMS[name](LABELS, 4), Random(seed)
    derivation = Derivation(vocabulary := ActionVocabulary(system), 12)
    while not derivation.state.finished:
        legal_actions = list_legal_actions(system, derivation.state)
        assert list(compress(system.actions, derivation.masks[-1])) == legal_actions
        action = random.choice([SHIFT] * 9 * (SHIFT in legal_actions) + legal_actions)
        assert derivation.apply_actions([vocabulary.ids[action]])
    assert not any(derivation.apply_actions([index]) for index in vocabulary.ids.values())


@pytest.mark.parametrize("length", [1, 2, 3])
def test_the_systems_derive_the_same_trees_each_in_one_way(length):
    start = replace(State.create_initial(length), intent_budget=3)
    forests = [enumerate_trees(system(["IN:A", "SL:X"], 4), start) for system in SYSTEMS.values()]
    assert all(len(forest) == len(set(forest)) for forest in forests)
    assert set(forests[0]) == set(forests[1]) == set(forests[2])


def test_bottom_up_finishes_a_root_with_more_children_than_max_arity():
    system = BottomUp(LABELS, max_arity=3)
    tree = Node("IN:A", 0, 40, (Node("SL:X", 5, 7),))
    assert set(system.get_oracle_actions(tree)) <= set(system.actions)
    assert system.build_tree(40, system.get_oracle_actions(tree)) == tree


def test_an_illegal_action_is_refused():
    with pytest.raises(TreeError, match="NT-IN:B is illegal"):
        InOrder(LABELS, 3).build_tree(2, [SHIFT, Action("NT", "IN:A"), Action("NT", "IN:B")])


def read_published_trees(*files):
    rows = [row for file in files for row in file.read_text(encoding="utf-8").split("\n")]
    return [read_top(row.rpartition("\t")[2])[1] for row in rows if row.endswith("]")]


def test_oracles_rebuild_every_well_formed_published_tree(real_data):
    trees = read_published_trees(*real_data.glob("top/*.tsv"), *real_data.glob("topv2/*.tsv"))
    assert len(trees) == 44_783 + 180_542
    malformed_count = 0
    for tree in set(trees):
        try:
            check_well_formed(tree)
        except TreeError:
            malformed_count += 1
            continue
        max_arity = 1 + max(len(get_stack_items(node)) for node in tree.walk())
        for system in (system([], max_arity) for system in SYSTEMS.values()):
            assert system.build_tree(tree.end, system.get_oracle_actions(tree)) == tree
    assert malformed_count <= 27


def test_in_order_agrees_with_the_authors_oracle(real_data):
    def format_action(action):
        if action.label:
            return f"{action.label[:2]}({action.label})"
        return {"SHIFT": "SHIFT", "REDUCE": "RE", "FINISH": "TERM"}[action.kind]

    actual = [
        [format_action(action) for action in InOrder([], 2).get_oracle_actions(tree)]
        for tree in read_published_trees(real_data / "top/eval.tsv")
        if not any(node.label.startswith("IN:UNSUPPORTED") for node in tree.walk())
    ]
    expected = (real_data.parent / "cases/oracle/top-eval.in-order.actions").read_text()
    assert actual == [line.split() for line in expected.splitlines()]
