"""Loads a new network's word encoder: a Hugging Face model, or a file of GloVe vectors."""

import os
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from huggingface_hub import logging as hub_logging
from huggingface_hub import try_to_load_from_cache
from tokenizers import Regex, Tokenizer, models, normalizers
from transformers import AutoModel, AutoTokenizer, PreTrainedModel
from transformers.utils import logging as transformers_logging

from srtop import storage
from srtop.config import NetworkConfig
from srtop.errors import SrtopError
from srtop.model.encoder import TRANSFORMER_OPTIONS, TransformerEncoder, VectorEncoder, WordEncoder
from srtop.tokenization import SpecialTokenIds

MAX_GLOVE_WORDS = 400_000
"""The number of lines that are read. GloVe's files list the most frequent words first."""
MAX_UNUSED_EMBEDDING_FRACTION = 0.02
"""An embedding matrix may be padded beyond the tokenizer's vocabulary, as DeBERTa-v3's is."""


class PretrainedEncoder(NamedTuple):
    encoder: WordEncoder
    tokenizer_json: str
    special_token_ids: SpecialTokenIds
    revision: str | None = None
    """The commit on the model hub that the weights derive from."""


def load_pretrained_encoder(config: NetworkConfig, verbose: bool = False) -> PretrainedEncoder:
    """Load an encoder with its tokenizer. The hub is contacted only if the cache is incomplete.

    Args:
        config: Its `glove` or else its `encoder` is loaded.
        verbose: Whether transformers and huggingface_hub log their progress.
    """
    if config.glove:
        return _read_glove(config.glove)
    _set_verbosity(verbose)
    name = config.encoder
    try:
        tokenizer, model = _load_cached_model(name) or _load_model(name, local_files_only=False)
    except Exception as error:  # The loaders raise many types, including `Exception` itself.
        cause = str(error).strip().partition("\n")[0]
        raise SrtopError(
            f"Cannot load the encoder {name!r}: {cause}\n"
            "Its first use downloads it from huggingface.co. Check the name and the network, or "
            "pass --set encoder=DIR with a directory that holds the model and its own tokenizer."
        ) from error
    token_ids = [getattr(tokenizer, f"{role}_token_id") for role in ("cls", "sep", "unk", "pad")]
    if not tokenizer.is_fast or None in token_ids:
        raise SrtopError(f"{name!r} is not a BERT-like encoder with a fast tokenizer.")
    encoder = (
        VectorEncoder(get_token_embeddings(model))
        if config.network == "rnng"
        else TransformerEncoder(model, config.fine_tune)
    )
    tokenizer_json = tokenizer.backend_tokenizer.to_str()
    return PretrainedEncoder(
        encoder, tokenizer_json, SpecialTokenIds(*token_ids), _get_cached_revision(name)
    )


def get_token_embeddings(model: PreTrainedModel) -> torch.Tensor:
    """Return the input embeddings of `model`, of shape [vocabulary_size, embedding_size]."""
    return model.get_input_embeddings().get_parameter("weight").detach()


def _set_verbosity(verbose: bool) -> None:
    for library_logging in (transformers_logging, hub_logging):
        library_logging.set_verbosity(library_logging.INFO if verbose else library_logging.ERROR)
    if verbose:
        transformers_logging.enable_progress_bar()
    else:
        transformers_logging.disable_progress_bar()


def _load_cached_model(name: str) -> tuple[Any, PreTrainedModel] | None:
    """Return None unless the hub's cache holds a complete download of `name`."""
    with suppress(Exception):  # Loading with downloads enabled repairs the cache, or raises again.
        # transformers replaces missing tokenizer files by defaults. The cache also records which
        # files a repository does not have, so None means that the file was never requested.
        file_names = ("tokenizer_config.json", "tokenizer.json")
        if all(try_to_load_from_cache(name, file_name) for file_name in file_names):
            return _load_model(name, local_files_only=True)
    return None


def _load_model(name: str, local_files_only: bool) -> tuple[Any, PreTrainedModel]:
    tokenizer = AutoTokenizer.from_pretrained(name, local_files_only=local_files_only)
    model, loading_info = AutoModel.from_pretrained(
        name, local_files_only=local_files_only, output_loading_info=True, **TRANSFORMER_OPTIONS
    )
    if missing_keys := sorted(key for key in loading_info["missing_keys"] if "pooler" not in key):
        raise ValueError(
            f"its checkpoint lacks {len(missing_keys)} weights: {missing_keys[0]}, ..."
        )
    _check_vocabulary(tokenizer, len(get_token_embeddings(model)))
    return tokenizer, model


def _check_vocabulary(tokenizer: Any, embedding_count: int) -> None:
    token_ids = set(tokenizer.get_vocab().values())
    if token_ids <= set(tokenizer.all_special_ids):
        raise ValueError("its tokenizer files, such as tokenizer.json, are missing.")
    min_token_count = (1 - MAX_UNUSED_EMBEDDING_FRACTION) * embedding_count
    if len(token_ids) < min_token_count or max(token_ids) >= embedding_count:
        raise ValueError(
            f"its tokenizer has {len(token_ids):,} tokens, which does not match the model's "
            f"{embedding_count:,} token embeddings."
        )


def _get_cached_revision(name: str) -> str | None:
    """The cache stores a repository's files in a directory that is named after the commit."""
    path = None if os.path.exists(name) else try_to_load_from_cache(name, "config.json")
    return Path(path).parent.name if isinstance(path, str) else None


def _read_glove(location: str) -> PretrainedEncoder:
    """Every word is one token. As in the 2018 paper, all numbers map to the same token."""
    vectors = {}
    try:
        with storage.open_local_copy(location) as path, path.open(encoding="utf-8-sig") as file:
            for line in islice(filter(str.strip, file), MAX_GLOVE_WORDS):
                word, *numbers = line.rstrip().split(" ")
                vectors[word] = np.array(numbers, np.float32)
        word_vectors = np.stack(list(vectors.values()))
    except ValueError as error:
        raise SrtopError(
            f"{location} is not in GloVe's format ({error}). Every line must hold a word and then "
            "its numbers, separated by single spaces."
        ) from error
    # Special tokens get random vectors. Their names contain a space, so no word equals them.
    special_tokens = [f"<{role} token>" for role in ("start", "end", "unknown", "padding")]
    special_vectors = torch.randn(len(special_tokens), word_vectors.shape[1])
    special_vectors *= float(word_vectors.std())
    vocabulary = {token: index for index, token in enumerate([*special_tokens, *vectors])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, "<unknown token>"))
    tokenizer.normalizer = normalizers.Sequence(
        [normalizers.Strip(), normalizers.Replace(Regex(r"\d+"), "0")]
    )
    encoder = VectorEncoder(torch.cat([special_vectors, torch.from_numpy(word_vectors)]))
    return PretrainedEncoder(encoder, tokenizer.to_str(), SpecialTokenIds(0, 1, 2, 3))
