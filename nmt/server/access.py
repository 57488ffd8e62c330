"""Decides who may use the server: by API key, and by the web page that a request comes from."""

import hmac
from functools import lru_cache
from hashlib import sha256
from ipaddress import ip_address

from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from nmt.server.answers import json_response
from nmt.server.settings import Settings


def _digest(key: str) -> bytes:
    """Hash a key, so that comparing two takes the same time whatever their lengths."""
    return sha256(key.encode(errors="replace")).digest()


@lru_cache(maxsize=64)
def _is_address(name: str) -> bool:
    try:
        ip_address(name.strip("[]"))
    except ValueError:
        return False
    return True


class Access:
    """Holds the rules. `public` says that the server listens on more than the loopback interface."""

    def __init__(self, settings: Settings, public: bool) -> None:
        self.digests = list(map(_digest, settings.keys))
        self.any_host = public and bool(settings.keys)
        self.hosts = {name.lower() for name in ("localhost", settings.host, *settings.allow_host)}
        self.origins = {origin.lower() for origin in settings.allow_origin}

    def check_key(self, given: object, authorization: str) -> None:
        """Refuse a request without a right key in its field `api_key` or its header, if the server has keys."""
        if not self.digests:
            return
        scheme, _, token = authorization.partition(" ")
        if not (key := given or (scheme.lower() == "bearer" and token.strip())):
            raise HTTPException(400, "Please contact the server operator to get an API key")
        digest = _digest(str(key))
        if not sum(hmac.compare_digest(digest, own) for own in self.digests):  # `any` would stop at the right one
            raise HTTPException(403, "Invalid API key")

    def _refusal(self, headers: dict[bytes, bytes]) -> str | None:
        """Say why a request seems to come from a web page elsewhere, or return None if it does not.

        Such a page can post a form here, which its browser marks with an `Origin`. It can also point its own domain
        at this machine (DNS rebinding), and then `Host` names that domain.
        """
        host, origin = (headers.get(name, b"").decode("latin-1").lower() for name in (b"host", b"origin"))
        name = host if host.endswith("]") else host.rsplit(":", 1)[0]
        if not (self.any_host or not name or name in self.hosts or _is_address(name)):
            return "This host name is not allowed; the server's operator can add it with --allow-host"
        is_own = origin.partition("://")[2] == host or headers.get(b"sec-fetch-site") == b"same-origin"
        if origin and not (is_own or origin in self.origins):
            return "Requests from other web pages are refused; the server's operator can add one with --allow-origin"
        return None

    def guard(self, app: ASGIApp) -> ASGIApp:
        """Wrap an application, so that only the allowed web pages reach it."""

        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            reason = self._refusal(dict(scope["headers"]))
            await (json_response({"error": reason}, 403) if reason else app)(scope, receive, send)

        if self.origins:
            return CORSMiddleware(guarded, list(self.origins), ["GET", "POST"], ["Authorization"])
        return guarded
