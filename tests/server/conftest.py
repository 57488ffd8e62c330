import pytest

from tests.servers import Server
from tests.toys import save_toy, toy_transformer

KEY = "key-of-the-tests"


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """The folder of a random model from English to German."""
    return save_toy(tmp_path_factory.mktemp("toy"), toy_transformer())


@pytest.fixture(scope="session")
def scripted(toy, tmp_path_factory):
    """A server with a key, small limits, one worker for short requests and no compiler. It writes in capitals."""
    folder = tmp_path_factory.mktemp("scripted")
    (folder / "keys").write_bytes(f"\ufeffschlüssel \r\n\r\n{KEY}".encode())
    limits = "--workers", 1, "--max-queue", 6, "--max-text-mb", 0.1, "--max-file-mb", 2
    access = "--api-key-file", folder / "keys", "--allow-host", "mt.test", "--allow-origin", "https://editor.test"
    with Server(folder, "--model", toy, "--precision", "int8", *limits, *access, scripted=True, key=KEY) as server:
        yield server
