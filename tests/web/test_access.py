import pytest

from srtop.errors import SrtopError
from srtop.web.settings import ServerSettings
from tests.support.web import TOKEN

PROTECTED_ROUTES = [
    ("POST", "/parse"),
    ("POST", "/model/parse"),
    ("GET", "/models"),
    ("GET", "/metrics"),
]


@pytest.mark.parametrize(("method", "path"), PROTECTED_ROUTES)
@pytest.mark.parametrize(
    ("header", "status"),
    [
        ("", 401),
        ("Bearer tést-token", 401),
        (f"Bearer {TOKEN[:-1]}", 401),
        (f"Bearer {TOKEN}x", 401),
        (f"Bearer {TOKEN}", 200),
    ],
)
def test_token_in_the_header(token_client, method, path, header, status):
    headers = {"Authorization": header.encode()}
    response = token_client.request(method, path, json={"text": "rain"}, headers=headers)
    assert response.status_code == status


@pytest.mark.parametrize(("token", "status"), [(None, 401), ("", 401), (TOKEN, 200)])
def test_rasa_sends_the_token_in_the_body(token_client, token, status):
    response = token_client.post("/model/parse", json={"text": "rain", "token": token})
    assert response.status_code == status


@pytest.mark.parametrize("path", ["/", "/docs", "/openapi.json", "/healthz"])
def test_pages_and_health_need_no_token(token_client, path):
    assert token_client.get(path).status_code == 200


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "example.invalid"])
def test_other_addresses_need_a_token_or_no_token(host, monkeypatch):
    monkeypatch.setenv("SRTOP_TOKEN", "")
    for loopback in ("127.0.0.1", "::1", "localhost"):
        ServerSettings(models="m").check_exposure(loopback)
    with pytest.raises(SrtopError, match="SRTOP_TOKEN"):
        ServerSettings(models="m").check_exposure(host)
    ServerSettings(models="m", no_token=True).check_exposure(host)
    monkeypatch.setenv("SRTOP_TOKEN", TOKEN)
    ServerSettings(models="m").check_exposure(host)
    assert TOKEN not in repr(ServerSettings(models="m"))


def test_models_are_named():
    models = ServerSettings(models=["/runs/lr=1/weather/", "b=s3://bucket/x=1"]).models
    assert models == {"weather": "/runs/lr=1/weather", "b": "s3://bucket/x=1"}
    with pytest.raises(SrtopError, match="NAME=DIR"):
        ServerSettings(models=["/a/model", "/b/model"])
