"""Opens the server's port. This comes before the models are loaded, so that a mistake is reported at once."""

import errno
import resource
import socket
from contextlib import suppress
from ipaddress import ip_address

from nmt.errors import UserError
from nmt.server.settings import KEY_VARIABLE, Settings

STALLED_MS = 60_000  # after which a client that takes none of its answer is dropped
BACKLOG = 2048


def is_public(address: str) -> bool:
    """Tell whether other machines may reach an IP address."""
    return not ip_address(address).is_loopback


def listen(settings: Settings) -> socket.socket:
    """Return the listening socket. Refuse to open it to other machines without a key, unless that is waived."""
    host, port = settings.host, settings.port
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    except (OSError, UnicodeError):
        raise UserError(f"--host {host!r} is unknown; give an address of this machine, such as 127.0.0.1") from None
    if is_public(str(address[0])) and not (settings.keys or settings.no_api_key):
        raise UserError(
            f"--host {host} opens the server to other machines, so it needs an API key; put one in {KEY_VARIABLE} "
            "or in a file named by --api-key-file, or give --no-api-key to let everyone in"
        )
    try:
        listener = socket.create_server(address, family=family, backlog=BACKLOG)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise UserError(f"port {port} is in use on {host}; stop that program, or choose another --port") from None
        raise UserError(f"cannot listen on {host}: {error.strerror}; choose another --host or --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a body would wait 40 ms behind its headers
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, STALLED_MS)
    return listener


def allow_many_connections() -> None:
    """Raise the limit on open files as far as is allowed. It is often 1,024, and each connection is one."""
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)


def url_of(listener: socket.socket) -> str:
    """Return the address for a client."""
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
