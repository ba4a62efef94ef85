import pytest

from srtop.config import load_config, parse_settings
from srtop.errors import SrtopError


def test_overrides_take_precedence_over_the_file_and_the_file_over_the_preset(tmp_path):
    (file := tmp_path / "config.yaml").write_text("preset: paper\nepochs: 5\ndropout: 0.2\n")
    config = load_config(file, parse_settings(["epochs=7"]))
    assert (config.epochs, config.dropout, config.decoder_layers) == (7, 0.2, 6)
    file.write_text(config.to_yaml())
    assert load_config(file) == config


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("epoch=3", "Did you mean 'epochs'"),
        ("epochs=0", "epochs cannot be"),
        ("epochs", "KEY=VALUE"),
        ("preset=huge", "no preset 'huge'"),
        ("width=30", "multiple of heads"),
    ],
)
def test_an_invalid_setting_is_explained(setting, message):
    with pytest.raises(SrtopError, match=message):
        load_config(None, parse_settings([setting]))
