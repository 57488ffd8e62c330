"""Many HTTP clients in one thread, on plain sockets. They share the cores with the server, so they must cost little."""

import json
import re
import select
import socket
import time
from collections.abc import Iterator
from typing import NamedTuple

LENGTH = re.compile(rb"content-length: (\d+)\r\n(?:.+\r\n)*\r\n")
HANG_UP = "hanging up"  # the kind of request whose client does not wait for the answer
TICK = 0.002  # seconds between two bursts of requests, at a fixed rate
PATIENCE = 30  # seconds without any answer, after which a server counts as stuck


class Request(NamedTuple):
    kind: str
    data: bytes
    closes: bool = False  # its connection is of no use afterwards


class Answer(NamedTuple):
    kind: str  # of its request
    status: int  # 0 if the connection was closed without one
    seconds: float
    body: bytes


def post(body: object, length: int | None = None) -> bytes:
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    head = (
        b"POST /translate HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    )
    return head % (length or len(data)) + data


class Clients:
    """Keeps connections to a port of this machine open, and opens another whenever all are waiting."""

    def __init__(self, port: int) -> None:
        self.port, self.poll = port, select.epoll()
        self.idle: list[socket.socket] = []
        self.waiting: dict[int, tuple[socket.socket, Request, float, bytearray]] = {}

    def send(self, request: Request) -> None:
        start = time.perf_counter()
        if self.idle:
            connection = self.idle.pop()
        else:
            connection = socket.create_connection(("127.0.0.1", self.port))
            self.poll.register(connection, select.EPOLLIN)
        connection.sendall(request.data)
        if request.kind == HANG_UP:
            connection.close()
        else:
            self.waiting[connection.fileno()] = connection, request, start, bytearray()

    def receive(self, timeout: float) -> Iterator[Answer]:
        """Yield the answers that are whole by now, or within `timeout`."""
        for number, _ in self.poll.poll(timeout):
            if number not in self.waiting:  # the server has closed an idle connection
                closed = next(each for each in self.idle if each.fileno() == number)
                self.idle.remove(closed)
                closed.close()
                continue
            connection, request, start, data = self.waiting[number]
            try:
                data += (new := connection.recv(1 << 16))
            except ConnectionError:
                new = b""
            head = LENGTH.search(data)
            if new and not (head and len(data) >= head.end() + int(head[1])):
                continue
            del self.waiting[number]
            if new and not request.closes:
                self.idle.append(connection)
            else:
                connection.close()
            status, body = (int(data[9:12]), bytes(data[head.end() :])) if new else (0, b"")
            yield Answer(request.kind, status, time.perf_counter() - start, body)

    def _drain(self) -> Iterator[Answer]:
        deadline = time.perf_counter() + PATIENCE
        while self.waiting:
            if time.perf_counter() > deadline:
                raise TimeoutError("the server does not answer")
            yield from self.receive(1)

    def one_by_one(self, requests: list[Request]) -> Iterator[Answer]:
        for request in requests:
            self.send(request)
            yield from self._drain()

    def in_turn(self, requests: Iterator[Request], clients: int, seconds: float) -> Iterator[Answer]:
        """Let each client send its next request as soon as it has an answer."""
        end = time.perf_counter() + seconds
        while time.perf_counter() < end:
            while len(self.waiting) < clients:
                self.send(next(requests))
            yield from self.receive(0.1)
        yield from self._drain()

    def at_rate(self, requests: Iterator[Request], rate: float, seconds: float, most: int = 900) -> Iterator[Answer]:
        """Send so many requests a second whether or not they are answered, on at most `most` connections."""
        start, sent = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < seconds:
            while sent < rate * elapsed and len(self.waiting) < most:
                self.send(next(requests))
                sent += 1
            time.sleep(TICK)
            yield from self.receive(0)
        yield from self._drain()
