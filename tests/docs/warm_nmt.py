"""`nmt` without the seconds that importing torch takes: a server imports it once, and forks for each command.

    python warm_nmt.py SOCKET --serve
    python warm_nmt.py SOCKET ARGUMENTS...

The fork takes over the caller's folder, environment and standard streams, so pipes and redirections work.
"""

import json
import os
import socket
import socketserver
import sys

TINY_BUDGET = ["--set=train.max_time=", "--set=train.max_epochs=", "--set=train.max_steps=3"]


class Command(socketserver.BaseRequestHandler):
    def handle(self):
        message, streams, _, _ = socket.recv_fds(self.request, 1 << 20, 3)
        folder, environment, arguments = json.loads(message)
        os.chdir(folder)
        os.environ.update(environment)
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
        sys.stdin, sys.stdout, sys.stderr = map(os.fdopen, range(3), "rww")
        sys.argv = ["nmt", *arguments, *(TINY_BUDGET if arguments[:1] == ["train"] else [])]
        from nmt.cli.main import main

        try:
            main()
        except SystemExit as done:
            sys.stdout.flush()
            self.request.send(bytes([done.code]))
        finally:
            sys.stderr.flush()


class Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    socket_type = socket.SOCK_SEQPACKET


def serve(address):
    import torch.utils.tensorboard  # noqa: F401

    import nmt.training.run  # noqa: F401

    with Server(address, Command) as server:
        print("ready", flush=True)
        server.serve_forever()


def call(address, arguments):
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as server:
        server.connect(address)
        socket.send_fds(server, [json.dumps([os.path.realpath("."), dict(os.environ), arguments]).encode()], [0, 1, 2])
        return (server.recv(1) or b"\x01")[0]  # a fork that crashes sends no status


if __name__ == "__main__":
    _, address, *arguments = sys.argv
    sys.exit(serve(address) if arguments == ["--serve"] else call(address, arguments))
