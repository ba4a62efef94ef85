import pytest
import torch

from tests.support.training import build_data_loader, build_loss


def test_only_training_masks_tokens_and_never_a_special_token(tiny_settings):
    data_loader, context = build_data_loader(tiny_settings | {"hidden_rate": 0.25})
    batch, encoder_inputs = data_loader.collate(context.train), []
    context.network.word_encoder.register_forward_pre_hook(
        lambda _, inputs: encoder_inputs.append(inputs[0])
    )
    loss_module = build_loss(data_loader.config, context)
    loss_module.train()(batch)
    loss_module.eval()(batch)
    training_ids, evaluation_ids = encoder_inputs
    special_token_ids = context.manifest.special_token_ids
    is_masked = training_ids != batch.input_ids
    is_in_word = ~torch.isin(batch.input_ids, torch.tensor(special_token_ids))
    assert set(training_ids[is_masked].tolist()) == {special_token_ids.unknown}
    assert not is_masked[~is_in_word].any()
    assert is_masked[is_in_word].float().mean() == pytest.approx(0.25, abs=0.03)
    assert torch.equal(evaluation_ids, batch.input_ids)


def test_an_inflated_label_has_a_lower_loss(tiny_settings):
    data_loader, context = build_data_loader(tiny_settings | {"prior_weight": 1})
    batch = data_loader.collate([row for row in context.train if row.tree.label == "IN:GET_SUNSET"])
    inflated_loss, plain_loss = (
        build_loss(data_loader.config, context, log_inflation).eval()(batch)
        for log_inflation in ({"IN:GET_SUNSET": 3.0}, {})
    )
    assert inflated_loss < plain_loss - len(batch.actions)
