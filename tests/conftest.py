import os
import uuid
from pathlib import Path

import pytest

from srtop.training.threads import limit_openmp_spin
from tests.support.models import build_once, get_shared_directory, save_tiny_encoder, train_once

limit_openmp_spin()  # Collecting the tests imports torch.


@pytest.fixture(scope="session")
def real_data():
    if "SRTOP_DATA" not in os.environ:
        pytest.skip("SRTOP_DATA does not name the public data")
    return Path(os.environ["SRTOP_DATA"]).resolve()


@pytest.fixture(scope="module")
def bucket():
    """An empty bucket on a real S3 server, moto's, with the environment pointing at it."""
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
        patch.setenv("AWS_ACCESS_KEY_ID", "test")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "test")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        for name in ("AWS_ENDPOINT_URL_S3", "AWS_REGION", "AWS_PROFILE"):
            patch.delenv(name, raising=False)
        boto3.Session().client("s3").create_bucket(Bucket="lab")
        yield "s3://lab"
    server.stop()


@pytest.fixture(params=["local", "s3"])
def storage_root(request, tmp_path):
    """An empty directory, first on a disk and then on S3."""
    if request.param == "local":
        return str(tmp_path)
    return f"{request.getfixturevalue('bucket')}/{uuid.uuid4().hex}"


@pytest.fixture(scope="session")
def shared_directory(tmp_path_factory):
    return get_shared_directory(tmp_path_factory)


@pytest.fixture(scope="session")
def tiny_encoder(shared_directory):
    return str(build_once(shared_directory / "encoder", save_tiny_encoder))


@pytest.fixture(scope="session")
def tiny_settings(tiny_encoder):
    """Settings that learn the sample corpus in a few seconds."""
    sizes = {"width": 64, "feed_forward": 64, "batch_size": 16}
    return {
        "encoder": tiny_encoder,
        "epochs": 12,
        "int8_graphs": False,  # An export takes as long as the training.
        # These four would take more epochs.
        "hidden_rate": 0,
        "typo_rate": 0,
        "noise_rate": 0,
        "fragment_rate": 0,
        "encoder_rate": 3e-3,
        "decoder_rate": 1e-2,
    } | sizes


@pytest.fixture(scope="session")
def train_shared_model(shared_directory, tiny_settings):
    """Train the model `name` once for all tests, which must not change it."""

    def train_model(name, **options):
        return train_once(shared_directory / name / "model", **tiny_settings | options)

    return train_model


@pytest.fixture(scope="session")
def tiny_model(train_shared_model):
    return train_shared_model("tiny", int8_graphs=True)


@pytest.fixture(scope="session")
def weather_model(train_shared_model):
    """A second model, which has fewer intents than `tiny_model`."""
    return train_shared_model("weather", domains=["weather"], int8_graphs=True)


@pytest.fixture(scope="session")
def schema_model(train_shared_model):
    """A model that is trained on the templates of `support/schema.yml` alone."""
    schema = Path(__file__).parent / "support" / "schema.yml"
    return train_shared_model(
        "schema", data=None, schema=schema, template_rows=100, epochs=20, int8_graphs=True
    )
