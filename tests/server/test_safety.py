"""Who may use a server, what it logs, and what one client can do to the others."""

import os
import signal
import socket
from contextlib import suppress
from pathlib import Path
from select import select
from urllib.error import HTTPError
from urllib.parse import urlsplit

import pytest
from libretranslatepy import LibreTranslateAPI

from nmt.server.service import SHORT
from tests.servers import EN_DE, Server, eventually, multipart, reply_of

JSON = {"content-type": "application/json"}
LONG = "\n" * SHORT


def start(server, q):
    return server.send("/translate", EN_DE | {"q": q})


def hold(server, file, more=""):
    """Keep a worker busy until the file is deleted. Return the request's connection, and the worker's process id."""
    connection = start(server, f"hold {file}{more}")
    return connection, int(eventually(lambda: file.exists() and file.read_text()))


def has_ended(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    return True


def finish(server, file, connections):
    """Release a held worker once the server has read what was sent before, and return the replies."""
    for _ in range(2):
        server.ask("/health")
    file.unlink()
    return [reply_of(each.getresponse()) for each in connections]


def test_keys(scripted):
    assert LibreTranslateAPI(scripted.url, "schlüssel").translate("a dog", "en", "de") == "A DOG"
    with pytest.raises(HTTPError, match="403"):
        LibreTranslateAPI(scripted.url, scripted.key[:-1]).translate("a dog", "en", "de")
    for path in ("/translate", "/detect", "/translate_file"):
        missing = scripted.ask(path, {"api_key": ""}, {"authorization": "Bearer "})
        assert missing[:2] == (400, {"error": "Please contact the server operator to get an API key"})
        assert scripted.ask(path, {"api_key": [True]})[:2] == (403, {"error": "Invalid API key"})


def test_it_works_without_a_compiler(scripted):
    assert "there is no C++ compiler" in scripted.log


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "rebound.test:5000"}, 403),
        ({"host": "127.0.0.1.rebound.test", "origin": "http://127.0.0.1.rebound.test"}, 403),
        ({"host": "rebound.test", "sec-fetch-site": "same-origin"}, 403),
        ({"origin": "https://elsewhere.test"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
        ({"host": "LOCALHOST:5000", "origin": "http://localhost:5000"}, 200),
        ({"host": "[::1]:5000"}, 200),
        ({"host": "mt.test"}, 200),
    ],
)
def test_pages_from_elsewhere_are_refused(scripted, headers, status):
    for reply in scripted.ask("/translate", "q=a&source=en&target=de", headers), scripted.ask("/", None, headers):
        assert reply.status == status and "access-control-allow-origin" not in reply.headers


def test_an_allowed_page_may_read_answers(scripted):
    reply = scripted.ask("/translate", EN_DE | {"q": "a"}, {"origin": "https://editor.test"})
    assert (reply.status, reply.headers["access-control-allow-origin"]) == (200, "https://editor.test")


def test_limits_on_size(scripted):
    head = b"POST /translate HTTP/1.1\r\nHost: localhost\r\n"
    assert scripted.raw(head + b"Content-Length: 999999\r\n\r\n") == 413  # without waiting for the body
    endless = b"Transfer-Encoding: chunked\r\n\r\n" + (b"1000\r\n" + b"a" * 4096 + b"\r\n") * 30
    assert scripted.raw(head + endless) == 413
    assert scripted.raw(head + b"Cookie: " + b"a" * (1 << 16)) == 400
    assert scripted.raw(head + b"Cookie: " + b"a" * (1 << 16) + b"\r\n\r\n") == 400
    assert scripted.ask("/translate_file", "%41" * 50_000).status == 413  # only a file has the higher limit
    assert scripted.ask("/translate_file", *multipart(EN_DE | {"unknown": "a" * 150_000}, "a.txt", b"a")).status == 400
    assert scripted.ask("/translate_file", *multipart(EN_DE, "a.txt", b"a" * (2 << 20))).status == 413
    with pytest.raises(HTTPError, match="413"):  # it sends all before it reads, and asks to close the connection
        LibreTranslateAPI(scripted.url, scripted.key).translate("a" * (16 << 20), "en", "de")
    assert scripted.translate("a" * 100_000).body == {"translatedText": "A" * 100_000}


def test_an_upload_never_reaches_the_disk(scripted, tmp_path):
    content = f"hold {tmp_path / 'held'}\n".encode() + b"some text\n" * 150_000
    body, headers = multipart(EN_DE, "a.txt", content)
    connection = scripted.send("/translate_file", body, headers)
    eventually((tmp_path / "held").exists)
    assert not [path for path in scripted.temporary.rglob("*") if path.is_file()]
    (reply,) = finish(scripted, tmp_path / "held", [connection])
    assert scripted.ask(urlsplit(reply.body["translatedFileUrl"]).path).body == content.upper()


def test_waiting_requests_share_a_batch_and_a_full_queue_refuses(scripted, tmp_path):
    assert scripted.translate("count").body == {"translatedText": "1"}
    held, _ = hold(scripted, tmp_path / "held")
    waiting = [start(scripted, "count") for _ in range(6)]
    sockets = [each.sock for each in waiting]
    refused = waiting.pop(sockets.index(select(sockets, [], [], 120)[0][0]))  # while the worker is still held
    for reply in reply_of(refused.getresponse()), scripted.ask("/translate?q=a&source=en&target=de", b""):
        assert (reply.status, list(reply.body), reply.headers["retry-after"]) == (503, ["error"], "1")
    assert scripted.raw(b"POST /translate HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999999\r\n\r\n") == 503
    reply = scripted.ask("/translate", EN_DE | {"q": "a"}, {"origin": "https://editor.test"})
    assert (reply.status, reply.headers["access-control-allow-origin"]) == (503, "https://editor.test")
    assert [each.body for each in finish(scripted, tmp_path / "held", [held, *waiting])[1:]] == 5 * [
        {"translatedText": "5"}
    ]
    refused.request("GET", "/health")  # its connection is still of use
    assert refused.getresponse().status == 200


def test_failing_sentences_and_a_client_that_hangs_up_harm_no_other_in_their_batch(scripted, tmp_path):
    held, _ = hold(scripted, tmp_path / "held")
    start(scripted, "gone").close()
    batch = [start(scripted, q) for q in ("one", "fail now", "crash", "two")]
    _, *replies = finish(scripted, tmp_path / "held", [held, *batch])
    assert [(each.status, each.body.get("translatedText")) for each in replies] == [
        (200, "ONE"),
        (500, None),
        (500, None),
        (200, "TWO"),
    ]
    batch[1].request("GET", "/health")  # a proxy sends other clients' requests on the same connection
    assert batch[1].getresponse().status == 200


def test_a_long_request_holds_up_no_other_and_ends_when_its_client_hangs_up(scripted, tmp_path):
    connection, pid = hold(scripted, tmp_path / "held", LONG)
    assert scripted.translate("short").body == {"translatedText": "SHORT"}
    assert scripted.translate(f"long{LONG}").body == {"translatedText": f"LONG{LONG}"}
    assert not has_ended(pid)
    connection.close()
    eventually(lambda: has_ended(pid))
    assert scripted.translate(f"long{LONG}").status == 200


def test_no_text_and_no_key_is_logged(scripted):
    secret, form = "my-secret", {"content-type": "multipart/form-data; boundary=XX"}
    statuses = [
        scripted.translate(f"fail {secret}").status,
        scripted.translate(f"fail {secret}{LONG}").status,
        scripted.ask("/translate_file", *multipart(EN_DE, f"{secret}.txt", f"fail {secret}".encode())).status,
        scripted.translate("a", source=secret, alternatives=secret).status,
        scripted.translate("a", api_key=secret).status,
        scripted.ask(f"/translate?q={secret}&source=en&target=de&api_key={scripted.key}", b"").status,
        scripted.ask(f"/{secret}").status,
        scripted.ask("/translate", f'{{"q": "{secret}', JSON).status,
        scripted.ask("/translate", "[" * 50_000, JSON).status,
        scripted.ask("/translate", f"q={secret}%E4&source=en&target=de").status,
        scripted.ask("/translate", f"--XX\r\n{secret}\r\n\r\n", form).status,
        scripted.raw(f"{secret}\r\n\r\n".encode()),
    ]
    assert statuses == [500, 500, 500, 400, 403, 200, 404, 400, 400, 400, 400, 400]
    assert "ValueError" in scripted.log and "scripted.py" in scripted.log
    assert secret not in scripted.log and scripted.key not in scripted.log


def refuses_connections(server):
    with socket.socket() as connection:
        return connection.connect_ex(server.address)


def test_sigterm_finishes_what_was_accepted(toy, tmp_path):
    with Server(tmp_path, "--model", toy, "--workers", 1, scripted=True, key="k", NMT_API_KEY="k") as server:
        assert server.translate("a", api_key="other").status == 403
        short, short_pid = hold(server, tmp_path / "short")
        long, long_pid = hold(server, tmp_path / "long", LONG)
        queued = start(server, "queued")
        server.ask("/health")
        for pid in (server.process.pid, short_pid, long_pid):  # as systemd does
            os.kill(pid, signal.SIGTERM)
        eventually(lambda: refuses_connections(server))
        (tmp_path / "short").unlink()
        (tmp_path / "long").unlink()
        assert [each.getresponse().status for each in (short, long, queued)] == [200, 200, 200]
        assert server.process.wait(120) == 128 + signal.SIGTERM
        assert has_ended(short_pid) and has_ended(long_pid)
        assert "Traceback" not in server.log
