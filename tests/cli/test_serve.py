"""The mistakes that `nmt serve` refuses before it loads a model. tests/server has the running server."""

import socket

import pytest

from nmt.errors import UserError
from nmt.server import serving
from nmt.server.settings import Settings
from tests.toys import save_toy, toy_transformer


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return save_toy(tmp_path_factory.mktemp("toy"), toy_transformer())


def test_a_port_in_use_gives_one_message(cli, toy):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = cli("serve", "--model", toy, "--port", taken.getsockname()[1])
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "is in use on 127.0.0.1" in done.stderr


@pytest.fixture
def unbound(monkeypatch):
    """Ends each attempt to listen before any socket is opened."""

    def create_server(address, **_):
        raise OSError(0, f"would listen on {address[0]}")

    monkeypatch.setattr(socket, "create_server", create_server)


@pytest.mark.parametrize(
    ("options", "key", "message"),
    [
        ({}, None, "would listen on 127.0.0.1"),
        ({"host": "0.0.0.0"}, None, "needs an API key"),
        ({"host": "0"}, None, "needs an API key"),
        ({"host": "0.0.0.0"}, "secret", "would listen on 0.0.0.0"),
        ({"host": "0.0.0.0", "no_api_key": True}, None, "would listen on 0.0.0.0"),
        ({"host": "0.0.0.0"}, " ", "NMT_API_KEY is empty"),
        ({"api_key_file": "/dev/null"}, None, "holds no API key"),
        ({"no_api_key": True}, "secret", "contradicts"),
        ({"port": 70000}, None, "--port must be"),
        ({"max_file_mb": float("nan")}, None, "must be above 0"),
        ({"allow_origin": ["*"]}, None, "one whole origin"),
        ({"allow_host": ["mt.test:80"]}, None, "without a port"),
        ({"prot": 1}, None, "unknown option `prot`"),
    ],
)
def test_settings(toy, unbound, monkeypatch, options, key, message):
    monkeypatch.delenv("NMT_API_KEY", raising=False)
    if key:
        monkeypatch.setenv("NMT_API_KEY", key)
    with pytest.raises(UserError, match=message):
        serving.serve(toy, **options)


def test_a_missing_extra_is_named(toy, monkeypatch):
    monkeypatch.setattr(serving, "LIBRARIES", ["not_installed"])
    with pytest.raises(UserError, match=r"pip install '\.\[serve\]'"):
        serving.serve(toy, port=0)


def test_settings_do_not_show_their_keys():
    assert "secret" not in repr(Settings(keys=["secret"]))
