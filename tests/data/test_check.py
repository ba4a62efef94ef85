import json

import pytest

from tests.support.processes import run_srtop

ROWS = [
    *(f"rain {n},[IN:WEATHER rain [SL:DAY {n} ] ],train" for n in range(6)),
    "snow,[IN:WAETHER snow ],train",
    "Rain 0,[IN:WEATHER Rain 0 ],test",
    "at 6pm,[IN:ALARM at [SL:DAY 6pm ] ],test",
    "at 6pm,[IN:ALARM at [SL:DAY 6 pm ] ],test",
    "hail,[IN:WEATHER hail [SL:DAY ] ],valid",
]


@pytest.fixture
def run_check(write_file):
    def run_check(rows, *flags):
        source = write_file("a.csv", "\n".join(["text,tree,split", *rows]))
        return run_srtop("data", "check", source, *flags)

    return run_check


def test_the_findings(run_check, tmp_path):
    result = run_check(ROWS, "--json")
    assert result.returncode == 0
    report = json.loads(result.stdout)
    assert [
        (finding["kind"], *(row["location"][-2:] for row in [finding, *finding["related"]]))
        for finding in report.pop("findings")
    ] == [
        ("conflict", ":2", ":9"),
        ("irregular", "12"),
        ("overlap", ":2", ":9"),
        ("likely_typo", ":8"),
        ("missing_from_training", "10"),
        ("rare_label", ":8"),
    ]
    assert report == {
        "rows": 11,
        "splits": {"train": 7, "test": 3, "valid": 1},
        "domains": {"": 11},
        "depths": {"1": 2, "2": 9},
        "labels": {"IN:ALARM": 2, "IN:WAETHER": 1, "IN:WEATHER": 8, "SL:DAY": 9},
        "malformed": [],
        "can_skip": True,
        "unread_files": [],
        "irregular": {"SL:DAY is empty": 1},
        "irregular_rows": [f"{tmp_path}/a.csv:12: SL:DAY is empty"],
        "conflicts": [
            {"text": "rain 0", "trees": ["[IN:WEATHER rain [SL:DAY 0 ] ]", "[IN:WEATHER Rain 0 ]"]}
        ],
        "overlap": {"test and train": ["rain 0"]},
        "rare_labels": {"IN:WAETHER": 1},
        "missing_from_training": ["IN:ALARM"],
        "likely_typos": {"IN:WAETHER": "IN:WEATHER"},
        "notes": {},
    }


def test_malformed_rows_fail_the_check_after_the_findings(run_check):
    result = run_check([*ROWS, "x,[IN:A x,train"])
    assert "11 sound rows, 1 malformed" in result.stdout
    assert "IN:WAETHER may be IN:WEATHER" in result.stdout
    assert result.returncode == 2
    assert "a.csv:13: [IN:A is never closed" in result.stderr


def test_findings_and_unread_files_come_before_the_counts(write_file, tmp_path):
    write_file("a.csv", "\n".join(["text,tree,split,author", *ROWS]))
    for name in ("README.md", ".git/HEAD", "more.xlsx"):
        write_file(name, "")
    findings, counts = run_srtop("data", "check", tmp_path).stdout.split("11 sound rows")
    for line in (
        "a.csv:8: IN:WAETHER may be IN:WEATHER",
        "a.csv:9: [IN:WEATHER Rain 0 ]",
        "a.csv: these columns are not used: author",
        *("README.md", ".git", "more.xlsx"),
    ):
        assert f"{tmp_path}/{line}\n" in findings
    assert "a.csv" not in counts


def test_irregular_rows_are_listed_with_their_line(run_check):
    long_text = "rain " * 200
    output = run_check(["ox,[IN:A [SL:B o ] x ]", f"{long_text},[IN:A {long_text} ]"]).stdout
    assert "a.csv:2: a label begins or ends inside a word" in output
    assert "a.csv:3: the utterance exceeds the parser's limit" in output


def test_a_quoted_label_is_a_likely_typo(run_check):
    result = run_check(["a,[IN:A [SL:bank a ] ]", "b,[IN:A [SL:'bank' b ] ]"], "--json")
    assert json.loads(result.stdout)["likely_typos"] == {"SL:'bank'": "SL:bank"}
