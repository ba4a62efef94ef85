"""Tiny encoders and models that are built once and shared by every test process."""

import os
import shutil
import string
from pathlib import Path

from filelock import FileLock

import srtop
from srtop.data.sample import SAMPLE
from srtop.text import segment_words


def get_shared_directory(tmp_path_factory):
    """Return SRTOP_TEST_MODELS, or else a directory that all processes of this test run share."""
    if directory := os.environ.get("SRTOP_TEST_MODELS"):
        return Path(directory).resolve()
    base = tmp_path_factory.getbasetemp()
    return (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "shared"


def build_once(directory, build):
    """Call `build(directory)` unless another test or process has completed it."""
    directory.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{directory}.lock"):
        if not (sentinel := Path(f"{directory}.complete")).exists():
            shutil.rmtree(directory, ignore_errors=True)
            build(directory)
            sentinel.touch()
    return directory


def save_tiny_encoder(directory):
    """Save a random one-layer BERT that has the sample corpus's words and spells any others."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    text = (SAMPLE / "sample_train.tsv").read_text(encoding="utf-8").lower()
    letters = string.ascii_lowercase + string.digits
    words = {text[start:end] for start, end in segment_words(text)} | set(letters)
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(words)]
    tokens += [f"##{letter}" for letter in letters]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    BertTokenizer(vocab=vocabulary).save_pretrained(directory)
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 2}
    config = BertConfig(vocab_size=len(tokens), num_hidden_layers=1, **sizes)
    BertModel(config).save_pretrained(directory)


def train_once(directory, data=SAMPLE, **options):
    """Return `directory`, holding a model that `srtop.train` trained on `data` with `options`."""
    return build_once(directory, lambda out: srtop.train(data, out, workers=0, **options))
