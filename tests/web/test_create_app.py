import shutil

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

import srtop
from srtop.artifact.directory import read_stored_manifest
from srtop.inference.replacement import replace_model
from tests.support.processes import wait_until
from tests.support.web import NESTED_TEXT, TOKEN


@pytest.mark.filterwarnings("error::fastapi.exceptions.FastAPIDeprecationWarning")
def test_mounted_app_parses_and_replaces_its_model(tiny_model, weather_model, parser, tmp_path):
    directory = shutil.copytree(tiny_model, tmp_path / "model")
    app = FastAPI()
    app.mount("/nlu", srtop.create_app(directory))
    client = TestClient(app)
    response = client.post("/nlu/parse", json={"text": NESTED_TEXT})
    assert response.json() == parser.parse(NESTED_TEXT).to_dict()
    for path in ("/", "/playground/main.js", "/docs", "/openapi.json", "/metrics"):
        assert client.get(f"/nlu{path}").status_code == 200
    assert client.get("/nlu/openapi.json").json()["servers"] == [{"url": "/nlu"}]
    assert client.post("/nlu/parse", json={}).json()["error"]
    replace_model(directory, weather_model)
    expected_version = read_stored_manifest(weather_model).version
    wait_until(lambda: client.get("/nlu/models").json()[0]["version"] == expected_version)


@pytest.mark.parametrize(
    ("address", "options", "status"),
    [
        ("127.0.0.1", {}, 403),
        ("127.0.0.1", {"token": TOKEN}, 200),
        ("127.0.0.1", {"allowed_hosts": ["https://NLU.example.com"]}, 200),
        ("127.0.0.1", {"allowed_hosts": "*"}, 200),
        ("testserver", {}, 200),
        ("testserver", {"allowed_hosts": ["other.example.com"]}, 403),
    ],
)
def test_host_is_checked_on_loopback_without_a_token(tiny_model, address, options, status):
    client = TestClient(srtop.create_app({"sky": tiny_model}, **options), f"http://{address}")
    assert client.get("/healthz", headers={"Host": "nlu.example.com"}).status_code == status


@pytest.mark.parametrize("options", [{"threshold": 2}, {"thread": 1}, {"allowed_hosts": ["*.a.b"]}])
def test_invalid_option_is_named(tiny_model, options):
    with pytest.raises(srtop.SrtopError, match=next(iter(options))):
        srtop.create_app(tiny_model, **options)
