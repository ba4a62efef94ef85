import pytest

from srtop.errors import SrtopError
from srtop.yaml_loader import load_yaml
from tests.support.processes import run_srtop

NESTED_ALIASES = "a0: &a0 [x, x]\n" + "".join(
    f"a{level + 1}: &a{level + 1} [{', '.join([f'*a{level}'] * 9)}]\n" for level in range(12)
)
MERGE_KEYS = "a0: &a0 {x: 1}\n" + "".join(
    f"a{level + 1}: &a{level + 1} {{<<: [*a{level}, *a{level}]}}\n" for level in range(40)
)


def write_yaml(directory, content):
    (path := directory / "file.yaml").write_text(content, encoding="utf-8")
    return path


def test_aliases_merge_keys_and_surrogate_pairs_are_loaded(tmp_path):
    path = write_yaml(tmp_path, 'a: &a {x: 1}\nb: {<<: *a, y: "\\ud83d\\ude00"}\n')
    assert load_yaml(path) == {"a": {"x": 1}, "b": {"x": 1, "y": "😀"}}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (NESTED_ALIASES, r"file.yaml:\d+: the YAML aliases expand past"),
        (MERGE_KEYS, "aliases expand past"),
        (f"a: &a {'x' * 20_000}\nb: [{'*a, ' * 100}]", "aliases expand past"),
        ("a: &a [*a]", "inside its own anchor"),
        ("[" * 200, "nested more than 64"),
        ("# " + "x" * 2**20, "limit of 1,048,576 bytes"),
        ('a: "\\ud83d"', "lacks its surrogate pair"),
        ("a: 2024-13-01", "not valid YAML"),
        ("a: 1\nb: *c", "file.yaml:2: not valid YAML"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_or_oversized_yaml_is_refused(tmp_path, content, message):
    with pytest.raises(SrtopError, match=message):
        load_yaml(write_yaml(tmp_path, content))


def test_the_alias_limit_applies_to_a_config_file(tmp_path):
    config = write_yaml(tmp_path, NESTED_ALIASES + "epochs: *a12\n")
    result = run_srtop("train", "--data", "rows.tsv", "--out", tmp_path / "m", "--config", config)
    assert result.returncode == 2
    assert "aliases expand past" in result.stderr
