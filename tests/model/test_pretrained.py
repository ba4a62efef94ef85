import hashlib
import json
import logging.handlers
import shutil
from pathlib import Path

import httpx2
import huggingface_hub
import pytest
import safetensors.torch
from transformers import BertConfig, BertModel
from transformers.utils import logging as transformers_logging

import srtop
from srtop.artifact.directory import read_manifest
from srtop.config import NetworkConfig, load_config
from srtop.data.sample import SAMPLE
from srtop.data.selection import DataSelection
from srtop.errors import SrtopError
from srtop.model.pretrained import load_pretrained_encoder
from srtop.training.context import build_training_context
from srtop.training.job import TrainingJob

REPOSITORY, COMMIT = "lab/tiny-encoder", "0123456789" * 4


def remove_tokenizer(directory):
    for path in [*directory.glob("tokenizer*"), *directory.glob("vocab*")]:
        path.unlink()


def scale_vocabulary(directory, factor):
    config = BertConfig.from_pretrained(directory)
    config.vocab_size = int(config.vocab_size * factor)
    BertModel(config).save_pretrained(directory)


def remove_weight(directory):
    weights = safetensors.torch.load((path := directory / "model.safetensors").read_bytes())
    del weights["encoder.layer.0.output.dense.weight"]
    safetensors.torch.save_file(weights, path)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (remove_tokenizer, "tokenizer files.*are missing"),
        (lambda directory: scale_vocabulary(directory, 0.99), "does not match"),
        (lambda directory: scale_vocabulary(directory, 1.1), "does not match"),
        (remove_weight, "lacks 1 weights: encoder.layer.0.output.dense.weight"),
        (lambda directory: (directory / "model.safetensors").write_bytes(b"\0" * 20), ""),
        (lambda directory: [path.unlink() for path in directory.iterdir()], ""),
    ],
    ids=["no tokenizer", "few embeddings", "many embeddings", "no weight", "corrupt", "empty"],
)
def test_an_incomplete_encoder_is_an_error(tiny_encoder, tmp_path, damage, message):
    damage(encoder := shutil.copytree(tiny_encoder, tmp_path / "encoder"))
    with pytest.raises(SrtopError, match=f"Cannot load the encoder.*{message}"):
        srtop.train(SAMPLE, tmp_path / "model", workers=0, encoder=str(encoder), epochs=1)


@pytest.fixture
def hub_requests(tiny_encoder, tmp_path, monkeypatch):
    """Serve `tiny_encoder` as REPOSITORY to an empty cache, without a socket."""
    requests = []

    def handle_request(request):
        requests.append(request)
        if "/tree/" in request.url.path:
            return httpx2.Response(200, json=[])
        if request.url.path.startswith("/api/"):
            return httpx2.Response(200, json={"id": REPOSITORY, "sha": COMMIT})
        path, headers = Path(tiny_encoder, Path(request.url.path).name), {"X-Repo-Commit": COMMIT}
        if not path.is_file():
            return httpx2.Response(404, headers=headers | {"X-Error-Code": "EntryNotFound"})
        content = path.read_bytes()
        headers["ETag"] = hashlib.sha256(content).hexdigest()
        return httpx2.Response(200, headers=headers, content=content)

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    transport = httpx2.MockTransport(handle_request)
    huggingface_hub.set_client_factory(lambda: httpx2.Client(transport=transport))
    yield requests
    huggingface_hub.set_client_factory(huggingface_hub.utils._http.default_client_factory)


@pytest.mark.parametrize(
    "cached_names",
    [[], ["config.json", "model.safetensors"], ["config.json", "tokenizer_config.json"]],
)
def test_an_interrupted_download_is_completed_once(hub_requests, tiny_encoder, cached_names):
    for name in cached_names:
        huggingface_hub.hf_hub_download(REPOSITORY, name)
    expected = load_pretrained_encoder(NetworkConfig(encoder=tiny_encoder))
    assert expected.revision is None
    for is_cached in (False, True):
        hub_requests.clear()
        actual = load_pretrained_encoder(NetworkConfig(encoder=REPOSITORY))
        assert json.loads(actual.tokenizer_json) == json.loads(expected.tokenizer_json)
        assert actual.revision == COMMIT
        assert bool(hub_requests) != is_cached


def test_the_manifest_records_the_revision_of_the_encoder(hub_requests):
    job = TrainingJob(load_config(None, {"encoder": REPOSITORY}), DataSelection(str(SAMPLE)), "-")
    assert build_training_context(job).manifest.encoder_revision == COMMIT


@pytest.mark.parametrize("option", ["init", "teacher"])
def test_a_derived_model_inherits_the_revision(tiny_model, tmp_path, option):
    manifest = read_manifest(source := shutil.copytree(tiny_model, tmp_path / "source"))
    manifest.encoder_revision = COMMIT
    (source / "model.json").write_text(manifest.model_dump_json())
    config = load_config(None, {"variations": 0, "student_width": 8}, manifest.config)
    job = TrainingJob(config, DataSelection(str(SAMPLE)), "-", **{option: str(source)})
    assert build_training_context(job).manifest.encoder_revision == COMMIT


@pytest.mark.parametrize("verbose", [True, False])
def test_transformers_logs_only_if_verbose(tiny_encoder, tmp_path, verbose):
    remove_tokenizer(encoder := shutil.copytree(tiny_encoder, tmp_path / "encoder"))
    handler = logging.handlers.BufferingHandler(capacity=1000)
    transformers_logging.add_handler(handler)
    with pytest.raises(SrtopError):  # It ends the run after the encoder's weights are loaded.
        srtop.train(SAMPLE, tmp_path / "model", workers=0, encoder=str(encoder), verbose=verbose)
    transformers_logging.remove_handler(handler)
    assert bool(handler.buffer) == verbose
