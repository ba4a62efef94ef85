"""The training objective."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from srtop.config import TrainingConfig
from srtop.model.network import Network
from srtop.schema.marks import TOKEN_ID_LIMIT
from srtop.training.data_loader import IGNORE_INDEX, Batch
from srtop.transitions.system import Action


def score_batch(network: Network, batch: Batch) -> tuple[Tensor, Tensor]:
    """Run `network` on the gold derivations of `batch`.

    Returns:
        The actions' log-probabilities, [batch_size, step_count, action_count], and the draft
        head's scores, [batch_size, sequence_length, chunk_count].
    """
    features = batch.features
    if features is None:
        features = network.word_encoder(batch.input_ids, batch.word_ids)
    words, drafts = network.encode(features, batch.word_ids)
    return network.decode(words, batch.steps, batch.legal), drafts


class ParserLoss(nn.Module):
    """Equation 3 of the 2024 paper, summed over a batch, plus the draft and R-Drop losses.

    Args:
        config: Gives the weights of the terms.
        network: The network to train.
        actions: The network's actions, in the order of their ids.
        unknown_token_id: Replaces a fraction `hidden_rate` of the tokens.
        log_inflation: By label, the log of the factor by which sampling raised its frequency.
    """

    log_inflation: Tensor

    def __init__(
        self,
        config: TrainingConfig,
        network: Network,
        actions: Sequence[Action],
        unknown_token_id: int,
        log_inflation: Mapping[str, float],
    ) -> None:
        super().__init__()
        self.config, self.network, self.unknown_token_id = config, network, unknown_token_id
        # The last entry belongs to START, the previous action of the first step.
        by_action = [*(log_inflation.get(action.label, 0.0) for action in actions), 0.0]
        self.register_buffer("log_inflation", config.prior_weight * torch.tensor(by_action))

    def forward(self, batch: Batch) -> Tensor:
        config, copy_count = self.config, 2 if self.config.consistency else 1
        if copy_count == 2:
            batch = Batch._make(
                tensor if tensor is None else torch.cat([tensor, tensor]) for tensor in batch
            )
        log_probs, drafts = score_batch(self.network, self._mask_tokens(batch))
        log_probs, step_mask = self._adjust_logits(log_probs, batch), batch.actions != IGNORE_INDEX

        gold_log_probs = log_probs.gather(-1, batch.actions.clamp(min=0)[..., None])[..., 0]
        mean_log_probs = (log_probs * batch.legal).sum(-1) / batch.legal.sum(-1)
        loss = -(gold_log_probs.lerp(mean_log_probs, config.label_smoothing) * step_mask).sum()
        if config.draft:
            loss = loss + config.draft_weight * functional.cross_entropy(
                drafts.flatten(0, 1),
                batch.action_chunks.flatten(),
                ignore_index=IGNORE_INDEX,
                reduction="sum",
            )
        if config.consistency:  # The symmetric Kullback-Leibler divergence between the copies.
            log_p, log_q = log_probs.chunk(2)
            divergence = ((log_p.exp() - log_q.exp()) * (log_p - log_q)).sum(-1)
            loss = loss + config.consistency * (divergence * step_mask.chunk(2)[0]).sum()
        return loss / copy_count

    def _mask_tokens(self, batch: Batch) -> Batch:
        """Replace random tokens by the unknown token, so that the network uses their context."""
        if not (self.training and self.config.hidden_rate):
            return batch
        is_in_word = (batch.word_ids > 0) & (batch.word_ids < batch.word_ids.amax(1, keepdim=True))
        is_masked = torch.rand_like(batch.input_ids, dtype=torch.float32) < self.config.hidden_rate
        unknown_ids = batch.input_ids - batch.input_ids % TOKEN_ID_LIMIT + self.unknown_token_id
        input_ids = torch.where(is_in_word & is_masked, unknown_ids, batch.input_ids)
        return batch._replace(input_ids=input_ids)

    def _adjust_logits(self, log_probs: Tensor, batch: Batch) -> Tensor:
        """Add the sampling bias, so that the network does not learn it (logit adjustment).

        An example's rarest label determines its probability of being sampled. So an action adds
        only the excess of its inflation over that of the rarest label before it.
        """
        previous_max = self.log_inflation[batch.steps[..., 0]].cummax(1).values
        excess = (self.log_inflation[:-1] - previous_max[..., None]).relu()
        return (log_probs + excess).log_softmax(-1)
