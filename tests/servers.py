"""Starts `nmt serve` on a free port of the loopback interface, and talks to it with the standard library."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from dataclasses import replace
from http.client import HTTPConnection, HTTPResponse
from pathlib import Path
from typing import Any, NamedTuple

from nmt.model_dir import ModelInfo, StoredModel, save_model
from nmt.text.model_languages import Languages, Trained
from nmt.text.sentences import SegmentLimits
from nmt.tokenizer.joint import train_tokenizer
from tests.toys import sample_lines, toy_transformer

SCRIPTED = Path(__file__).with_name("server") / "scripted.py"
EN_DE = {"source": "en", "target": "de"}


def save_multilingual(folder):
    """A random model for English, French and Spanish, which was trained from English only."""
    limits, codes = SegmentLimits(64, 1), ("en", "fra_Latn", "es")
    info = ModelInfo("mul", "mul", limits, length_ratio=1.0, beam=2, length_penalty=1.0)
    languages = Languages(codes, codes, tuple(Trained("en", target, 9, limits, 1.0) for target in codes[1:]))
    tokenizer = train_tokenizer(sample_lines("valid.en") + sample_lines("valid.de"), 384, languages=codes)
    save_model(StoredModel(toy_transformer(seed=1), tokenizer, replace(info, languages=languages)), folder)
    return folder


def eventually(condition):
    """Wait until a function returns something true, and return that."""
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def multipart(fields, name, content):
    """Return the body and the headers of a form with a file."""
    parts = [(f'name="{key}"', value.encode()) for key, value in fields.items()]
    parts.append((f'name="file"; filename="{name}"', content))
    body = b"".join(b"--XX\r\nContent-Disposition: form-data; %b\r\n\r\n%b\r\n" % (a.encode(), b) for a, b in parts)
    return body + b"--XX--\r\n", {"content-type": "multipart/form-data; boundary=XX"}


class Reply(NamedTuple):
    status: int
    body: Any  # parsed, if it is JSON
    headers: Any


def reply_of(response):
    data = response.read()
    is_json = response.headers["content-type"] == "application/json"
    return Reply(response.status, json.loads(data) if is_json else data, response.headers)


class Server:
    """A running server. With `scripted`, its translator is that of `scripted.py`."""

    def __init__(self, folder, *arguments, scripted=False, key=None, **variables):
        self.log_file, self.temporary, self.key = folder / "log", folder / "tmp", key
        self.temporary.mkdir()
        command = [sys.executable, *([SCRIPTED] if scripted else ["-m", "nmt"]), "serve", "--port", 0, *arguments]
        with self.log_file.open("w") as log:
            environment = os.environ | {"TMPDIR": str(self.temporary), "CXX": "none"} | variables
            self.process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, env=environment)
        eventually(lambda: "Listening on" in self.log or self.process.poll() is not None)
        found = re.search(r"Listening on (http://(\S+):(\d+))", self.log)
        assert found, self.log
        self.url, self.address = found[1], (found[2], int(found[3]))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    @property
    def log(self):
        return self.log_file.read_text()

    def send(self, path, body=None, headers=None):
        """Start a request, and return its connection. A dict is sent as JSON."""
        headers = ({"authorization": f"Bearer {self.key}"} if self.key else {}) | (headers or {})
        if isinstance(body, dict):
            body, headers = json.dumps(body), {"content-type": "application/json"} | headers
        connection = HTTPConnection(*self.address, timeout=120)
        connection.request("GET" if body is None else "POST", path, body, headers)
        return connection

    def ask(self, path, body=None, headers=None):
        return reply_of(self.send(path, body, headers).getresponse())

    def translate(self, q, **fields):
        return self.ask("/translate", EN_DE | {"q": q} | fields)

    def raw(self, data):
        """Send any bytes, and return the status of the answer."""
        with socket.create_connection(self.address, timeout=120) as connection:
            connection.sendall(data)
            (response := HTTPResponse(connection)).begin()
            return response.status
