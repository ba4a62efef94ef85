import pytest

from srtop.data.sources import read_examples
from srtop.errors import SrtopError


@pytest.fixture
def write_file(tmp_path):
    """Write a file byte for byte, and return its path."""

    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    return write_file


@pytest.fixture
def read_file(write_file):
    """Return the examples of a file with this name and content."""

    def read_file(name, content, **options):
        return list(read_examples(write_file(name, content), **options))

    return read_file


@pytest.fixture
def get_read_error(read_file):
    """Return the error message for a file with this name and content."""

    def get_read_error(name, content):
        with pytest.raises(SrtopError) as raised:
            read_file(name, content)
        return str(raised.value)

    return get_read_error
