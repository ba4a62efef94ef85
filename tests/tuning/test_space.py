from pathlib import Path

import optuna
import pytest

from srtop.config import load_config
from srtop.errors import SrtopError
from srtop.tuning.space import load_search_space

SHIPPED_SPACES = sorted((Path(__file__).parents[2] / "tune").glob("*.yaml"))
CONDITIONAL_SPACE = """
epochs: 3
search:
  swap_rate: {low: 0, high: 1}
  decoder_layers:
    low: 1
    high: 2
    when:
      2: {decoder_rate: {low: 1e-4, high: 1e-3, log: true}}
"""


def sample_settings(space):
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    return [space.suggest_settings(study.ask()) for _ in range(20)]


@pytest.fixture
def write_space(tmp_path):
    def write_file(text):
        (path := tmp_path / "space.yaml").write_text(text)
        return str(path)

    return write_file


def test_a_branch_is_searched_only_when_its_value_is_sampled(write_space):
    samples = sample_settings(load_search_space(write_space(CONDITIONAL_SPACE)))
    shapes = {
        (sample["epochs"], sample["decoder_layers"], "decoder_rate" in sample) for sample in samples
    }
    assert shapes == {(3, 1, False), (3, 2, True)}
    assert all(0 < sample["swap_rate"] < 1 for sample in samples)


def test_a_fixed_setting_is_not_searched_and_selects_its_branch(write_space):
    samples = sample_settings(
        load_search_space(write_space(CONDITIONAL_SPACE), {"decoder_layers": "2"})
    )
    assert all(
        sample["decoder_layers"] == 2 and sample["decoder_rate"] <= 1e-3 for sample in samples
    )
    assert all(
        sample["encoder_rate"] <= 5e-5
        for sample in sample_settings(load_search_space(None, {"preset": "large"}))
    )


def test_the_first_trials_are_the_defaults_on_each_system():
    baselines = load_search_space().get_baseline_parameters()
    assert [baseline["system"] for baseline in baselines] == ["in-order", "top-down", "bottom-up"]
    assert {baseline["encoder_rate (preset=fast)"] for baseline in baselines} == {
        load_config().encoder_rate
    }


@pytest.mark.parametrize("file", [None, *SHIPPED_SPACES], ids=lambda file: file and file.name)
def test_the_shipped_spaces_give_valid_configs(file):
    assert (
        len(
            {
                load_config(overrides=settings)
                for settings in sample_settings(load_search_space(file))
            }
        )
        == 20
    )


@pytest.mark.parametrize(
    ("search", "message"),
    [
        ("{dropuot: [0.1]}", "Did you mean 'dropout'"),
        ("{dropout: {low: 0, high: 2}}", "dropout cannot be 2"),
        ("{dropout: {low: 0.1}}", "both low and high"),
        ("{dropout: {low: 0, high: 0.5, log: true}}", "above 0"),
        ("{dropout: 0.1}", "search.dropout"),
        ("{system: {choices: [in-order], when: {inorder: {heads: [2]}}}}", "system cannot be"),
        ("{seed: [1, 2]}", "can't be searched"),
        ("{}", "at least 1"),
    ],
)
def test_a_bad_space_is_refused_before_any_trial(write_space, search, message):
    with pytest.raises(SrtopError, match=message):
        load_search_space(write_space(f"search: {search}"))
