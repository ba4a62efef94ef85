"""The presets of the training settings. `srtop --help` imports this module, but not pydantic."""

from typing import Any

_WIDE_DECODER = {"width": 256, "feed_forward": 512, "decoder_rate": 1e-3}
_PUBLISHED_RECIPE = {
    "swap_rate": 0.0,
    "unpunctuated_rate": 0.0,
    "typo_rate": 0.0,
    "noise_rate": 0.0,
    "fragment_rate": 0.0,
    "hidden_rate": 0.0,
    "prior_weight": 0.0,
}

# Each preset lists its differences from the defaults of `TrainingConfig`.
PRESETS: dict[str, dict[str, Any]] = {
    "fast": {},
    "medium": {
        "encoder": "sentence-transformers/all-MiniLM-L12-v2",
        "layer_decay": 0.9,
        "least_epochs": 10,
        "polish_epochs": 6,
        "beam": 3,
        "unseen_rule_penalty": 1.0,
    },
    "multilingual": {"encoder": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"},
    "base": {**_WIDE_DECODER, "encoder": "FacebookAI/roberta-base", "encoder_rate": 5e-5},
    "large": {**_WIDE_DECODER, "encoder": "FacebookAI/roberta-large", "encoder_rate": 3e-5},
    # Sections 3.2 and 4.1 of the 2024 paper.
    "paper": {
        **_WIDE_DECODER,
        **_PUBLISHED_RECIPE,
        "encoder": "FacebookAI/roberta-large",
        "fine_tune": False,
        "fold_case": False,
        "encoder_layers": 6,
        "decoder_layers": 6,
        "state_inputs": False,
        "span_scores": False,
        "draft": False,
        "dropout": 0.3,
        "beam": 10,
        "epochs": 90,
        "batch_tokens": 3584,
        "decoder_rate": 5e-4,
        "schedule": "inverse-sqrt",
        "warmup_steps": 4000,
        "weight_decay": 0.0,
        "clip_norm": None,
        "label_smoothing": 0.01,
        "average_best": 3,
    },
    # Section 5 of the 2018 paper, with batches instead of its Hogwild updates.
    "rnng": {
        **_PUBLISHED_RECIPE,
        "network": "rnng",
        "system": "top-down",
        "draft": False,
        "width": 164,
        "decoder_layers": 2,
        "dropout": 0.34,
        "decoder_rate": 3e-3,
        "mixed_precision": False,
    },
    # What `srtop distill` trains.
    "student": {
        "width": 64,
        "feed_forward": 128,
        "dropout": 0.0,
        "epochs": 3,
        "batch_size": 64,
        "encoder_rate": 2e-3,
        "swap_rate": 0.0,
        "hidden_rate": 0.0,
        "average_best": 1,
    },
}
