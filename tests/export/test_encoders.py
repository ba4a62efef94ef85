"""Training to the end with encoders that are large, use SentencePiece or cannot be exported."""

import json
import shutil

import pytest
import sentencepiece
import torch
from transformers import AutoConfig, AutoModel

import srtop
from srtop.data.sample import SAMPLE
from srtop.data.selection import DataSelection
from srtop.errors import SrtopError
from srtop.export import onnx_export, quantization
from srtop.inference.backends.onnx_backend import OnnxBackend
from srtop.inference.backends.torch_backend import TorchBackend

TEXTS = [example.text for example in DataSelection(str(SAMPLE), ("weather",)).load_split("train")]


def save_deberta_v3(directory):
    """Like the published model, it has `spm.model`, no `tokenizer.json` and padded embeddings."""
    directory.mkdir()
    special_tokens = {"pad": "[PAD]", "bos": "[CLS]", "eos": "[SEP]", "unk": "[UNK]"}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=map(str.lower, TEXTS),
        model_prefix=directory / "spm",
        vocab_size=150,
        minloglevel=2,
        **{f"{role}_id": index for index, role in enumerate(special_tokens)},
        **{f"{role}_piece": token for role, token in special_tokens.items()},
    )
    tokenizer_config = {"do_lower_case": False, "vocab_type": "spm"}
    (directory / "tokenizer_config.json").write_text(json.dumps(tokenizer_config))
    config = AutoConfig.for_model(
        "deberta-v2",
        vocab_size=153,
        hidden_size=32,
        intermediate_size=32,
        num_attention_heads=2,
        num_hidden_layers=1,
        relative_attention=True,
        position_buckets=256,
        norm_rel_ebd="layer_norm",
        share_att_key=True,
        pos_att_type="p2c|c2p",
        position_biased_input=False,
    )
    torch.manual_seed(0)
    AutoModel.from_config(config).save_pretrained(directory)


def test_deberta_v3_trains_and_exports_with_external_data(tiny_settings, tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_export, "MAX_EMBEDDED_WEIGHT_BYTES", 0)
    monkeypatch.setattr(quantization, "MIN_FP16_EMBEDDING_SIZE", 4000)
    save_deberta_v3(encoder := tmp_path / "encoder")
    settings = tiny_settings | {"encoder": str(encoder), "epochs": 3, "int8_graphs": True}
    srtop.train(SAMPLE, tmp_path / "model", domains="weather", workers=0, **settings)
    shutil.rmtree(encoder)

    int8, fp32 = (
        srtop.load(tmp_path / "model", device="cpu", runtime=runtime) for runtime in (None, "torch")
    )
    assert isinstance(int8.search.backend, OnnxBackend)
    assert {"encoder.onnx.data", "decoder.onnx.data"} <= int8.manifest.files.keys()
    tokenizer = int8.search.tokenizer
    tokens = [tokenizer.encode_text("rain " * word_count).tokens for word_count in (1, 60)]
    assert tokenizer.special_token_ids.unknown not in tokens[0].input_ids
    batch = tokenizer.pad_batch(tokens)
    backends = int8.search.backend, fp32.search.backend
    actual, expected = (backend.to_numpy(backend.encode(*batch).features) for backend in backends)
    assert abs(actual - expected).max() < 0.04 * abs(expected).max()


def test_a_model_that_cannot_be_exported_is_stored_and_runs_in_torch(
    tiny_settings, tmp_path, caplog
):
    def branch_on_values(module, inputs):
        if isinstance(module, torch.nn.Embedding) and inputs[0].min() < 0:
            raise ValueError

    settings = tiny_settings | {"epochs": 1, "int8_graphs": True}
    with torch.nn.modules.module.register_module_forward_pre_hook(branch_on_values):
        srtop.train(SAMPLE, tmp_path / "model", domains="weather", workers=0, **settings)
    assert "cannot be exported to ONNX" in caplog.text
    parser = srtop.load(tmp_path / "model", device="cpu")
    assert isinstance(parser.search.backend, TorchBackend)
    assert parser.parse(TEXTS[0]).intent.name in parser.intents
    with pytest.raises(SrtopError, match="no ONNX graphs"):
        srtop.load(tmp_path / "model", runtime="onnx")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"runtime": "onnx", "device": "cuda:7"}, "only on the device 'cpu', not on 'cuda:7'"),
        ({"device": "cuda:77"}, "no device 'cuda:77'"),
        ({"runtime": "ONNX"}, "runtime must be 'onnx' or 'torch', not 'ONNX'"),
        ({"runtime": ""}, "runtime must be"),
    ],
)
def test_an_impossible_runtime_or_device_is_an_error(tiny_model, options, message):
    with pytest.raises(SrtopError, match=message):
        srtop.load(tiny_model, **options)
