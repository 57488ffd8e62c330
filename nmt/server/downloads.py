"""Keeps translated files in memory for a short time, until their clients have fetched them."""

import asyncio
import secrets
from typing import NamedTuple

from nmt.server.pool import Busy

KEPT_SECONDS = 600
KEPT_AFTER_DOWNLOAD = 30  # seconds, in which a download that broke off can be tried again
OVERHEAD = 4096  # bytes that each file counts for besides its content, so that their number is bounded too


class Download(NamedTuple):
    """A translated file."""

    name: str
    content: bytes


class Downloads:
    """Holds files under names that nobody can guess. It is full once they hold `capacity` bytes together."""

    def __init__(self, capacity: int) -> None:
        self.files: dict[str, Download] = {}
        self.room = capacity

    def check_room(self) -> None:
        """Refuse a new file, before it is translated, if the store is full."""
        if self.room <= 0:
            raise Busy

    def add(self, file: Download) -> str:
        """Keep a file until it expires, and return its token."""
        token = secrets.token_urlsafe(24)
        self.files[token] = file
        self.room -= len(file.content) + OVERHEAD
        asyncio.get_running_loop().call_later(KEPT_SECONDS, self._expire, token)
        return token

    def fetch(self, token: str) -> Download | None:
        """Return a file, if it is there. It then expires soon."""
        if file := self.files.get(token):
            asyncio.get_running_loop().call_later(KEPT_AFTER_DOWNLOAD, self._expire, token)
        return file

    def _expire(self, token: str) -> None:
        if file := self.files.pop(token, None):
            self.room += len(file.content) + OVERHEAD
