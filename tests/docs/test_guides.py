"""Each guide, run from top to bottom as one shell script, in a sandbox with no network."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from tests.support.pages import ROOT, populate_workspace, read_code_blocks
from tests.support.processes import TIMEOUT, find_processes, wait_until
from tests.support.sandbox import Sandbox

pytestmark = pytest.mark.ray

S3 = {
    "AWS_ENDPOINT_URL": "http://127.0.0.1:9000",
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}

SUBSTITUTIONS = {
    "data download": "data download --url file://$PWD/topv2.zip",
    "--trials 2": "--trials 1",  # Each trial trains and exports a model.
}

REPLACE_UNDER_LOAD = """
import json, subprocess, sys, httpx
from tests.support.processes import wait_until
from tests.support.web import sum_samples
from tests.support.traffic import send_steady_load

headers = {"Authorization": f"Bearer {sys.argv[1]}"}
client = httpx.Client(base_url="http://127.0.0.1:8000", headers=headers, timeout=60)
version = lambda: client.get("/models").json()[0]["version"]
replacements = lambda: sum_samples(client, "srtop_replacements_total", outcome="loaded")
wait_until(replacements)
tuned = version()
body = {"text": "will it rain in Oslo?"}
with send_steady_load(client, body, client_count=8, interval=0.01) as statuses:
    subprocess.run("srtop replace s3://lab/models/live s3://lab/models/live.previous".split())
    wait_until(lambda: version() != tuned)
batches = sum_samples(client, "srtop_batch_size_count")
single_count = sum_samples(client, "srtop_batch_size_bucket", le="1.0")
print(json.dumps([list(statuses), batches - single_count]))
"""


@pytest.fixture
def sandbox(tmp_path, tiny_encoder):
    populate_workspace(tmp_path, tiny_encoder)
    with Sandbox(tmp_path, **S3) as sandbox:
        sandbox.disable_ray_telemetry()
        yield sandbox


def run_guide(sandbox, guide):
    """Run every code block of `guide`, and return the output."""
    script = ["set -e"]
    for language, file, code in read_code_blocks(ROOT / "docs" / "guides" / guide):
        if language == "sh":
            for original, replacement in SUBSTITUTIONS.items():
                code = code.replace(original, replacement)
            script.append(code)
        else:
            script.append(f"mkdir -p {Path(file).parent}")
            script.append(f"{f'cat > {file}' if file else language} <<'END'\n{code}END")
    text = "\n".join(script)
    with (log := sandbox.home / "guide.log").open("w") as file:  # Daemons would hold a pipe open.
        status = sandbox.start("bash", "-c", text, stdout=file, stderr=file).wait(TIMEOUT)
    assert status == 0, log.read_text()
    return log.read_text()


def test_an_assistant_builder_goes_from_a_rasa_file_to_a_server(sandbox):
    output = run_guide(sandbox, "assistant.md")
    assert "20 sound rows" in output
    assert re.search(r"(?s)Note: .*regex.*Epoch 1/", output)  # Both come from a Ray worker.
    assert '"top":"[IN:pay_bill pay my ' in output
    assert '"intent_ranking":[{"name":"' in output
    assert '"entity":"amount-of-money","start":4,"end":7,"value":40' in output
    assert '{"name":"check_balance","confidence":1.0}],"entities":[]' in output
    assert "check_balance" in (sandbox.home / "report.html").read_text()
    assert not re.search(r"INFO|WARNING|\(pid=|Warning:|Traceback", output)


def test_a_developer_goes_from_a_schema_to_a_called_function(sandbox):
    output = run_guide(sandbox, "functions.md")
    assert "Timer: 1800 seconds" in output
    assert "Exact calls" in output


def test_an_operator_goes_from_traffic_to_a_replaced_model(sandbox):
    output = run_guide(sandbox, "traffic.md")
    assert re.search(r'srtop_intents_total\{intent="\w+"', output)
    assert len((sandbox.home / "labelled/round-1.jsonl").read_text().splitlines()) == 2
    assert "of 4 unlabelled utterances" in output
    assert "No significant change" in (sandbox.home / "comparison.html").read_text()
    assert "To go back" in output


def test_a_researcher_goes_from_topv2_to_a_table(sandbox):
    output = run_guide(sandbox, "researcher.md")
    valid, test = ((sandbox.home / f"runs/systems/{split}.md") for split in ("valid", "test"))
    assert len(re.findall(r"weather-25 \| fast \| (in-order|top-down)", valid.read_text())) == 2
    assert "top-down" not in test.read_text()
    assert re.search(r"(?m)^in-order 1 0\.\d+$", output)


def test_a_platform_engineer_goes_from_s3_to_an_updated_deployment(sandbox):
    sandbox.start("moto_server", "-H", "127.0.0.1", "-p", "9000", stderr=subprocess.DEVNULL)
    wait_until(lambda: ":9000 " in sandbox.run("ss", "--listening", "--tcp", "--numeric"))
    sandbox.run("python", "-c", "import boto3; boto3.client('s3').create_bucket(Bucket='lab')")
    del sandbox.environment["RAY_AUTH_TOKEN"]
    output = run_guide(sandbox, "platform.md")
    assert '"top":"[IN:' in output
    assert "To go back" in output
    assert re.search(r':8000 .*"haproxy"', sandbox.run("ss", "-ltnp"))

    sandbox.environment["PYTHONPATH"] = str(ROOT)
    token = find_processes(sandbox.init, "gcs_server")[0].environ()["SRTOP_TOKEN"]
    last_line = sandbox.run("python", "-c", REPLACE_UNDER_LOAD, token).splitlines()[-1]
    statuses, multi_request_batches = json.loads(last_line)
    assert statuses == [200]
    assert multi_request_batches > 0
