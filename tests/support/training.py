"""The parts of a training run on the sample corpus, for tests that need no whole run."""

import torch

from srtop.config import load_config
from srtop.data.sample import SAMPLE
from srtop.data.selection import DataSelection
from srtop.training.context import build_training_context
from srtop.training.job import TrainingJob
from srtop.training.loss import ParserLoss
from srtop.training.trainer import Trainer

CPU = torch.device("cpu")


def build_data_loader(settings):
    """Return the data loader and the training context."""
    config = load_config(None, settings)
    context = build_training_context(TrainingJob(config, DataSelection(str(SAMPLE)), "unused"))
    return context.build_data_loader(config, context.train, CPU), context


def build_loss(config, context, log_inflation=None):
    actions, unknown = context.action_vocabulary.actions, context.manifest.special_token_ids.unknown
    return ParserLoss(config, context.network, actions, unknown, log_inflation or {})


def build_trainer(settings):
    """Return the trainer, the first epoch's batches and the training context."""
    data_loader, context = build_data_loader(settings)
    config = data_loader.config
    trainer = Trainer(config, build_loss(config, context), data_loader.collate, CPU)
    batches = data_loader.plan_epoch(1)
    data_loader.cache_features([example for batch in batches for example in batch])
    return trainer, batches, context
