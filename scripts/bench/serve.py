"""The speed of `nmt serve`: with many clients beside a server for CTranslate2, with one client, and under overload.

    scripts/bench/run.sh serve --model runs/en-de --source test.en

Each request is one sentence. The servers and the clients share this machine's cores. It needs the extra `serve`,
and its peer needs `pip install uvloop`.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection
from importlib.util import find_spec
from itertools import cycle, islice, product
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from clients import HANG_UP, Clients, Request, post
from options import new_parser, positive, start
from peers import find_peers, versions
from processes import ALLOCATOR, HERE, nmt, shared_mb, worker
from report import note, print_setting, print_table, show_spread, spread, write_json

from nmt.run_dir import find_model
from nmt.text.lines import read_lines

PARTS = ["many", "one", "overload"]
PEER_BATCHES = list(product([4, 8, 16, 32], [0, 2, 5]))  # the most sentences, and the milliseconds to wait for them
ONE_THREAD = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
COMPARED = 100  # sentences, whose translations are compared between the servers
BAD_EVERY = 20  # requests, under overload
WINDOWS = 10  # into which the time under overload is divided


class Server(NamedTuple):
    port: int
    pid: int


@contextmanager
def running(*command: object, **variables: str) -> Iterator[Server]:
    """Start a server, and wait until it names its port."""
    environment = {name: value for name, value in os.environ.items() if name != "NMT_API_KEY"} | variables
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            said = ""
            while not (found := re.search(r"Listening on \S+:(\d+)\n", said)):
                said += process.stderr.readline() or sys.exit(f"the server did not start:\n{said}")
            yield Server(int(found[1]), process.pid)
        finally:
            process.terminate()
            if said := process.communicate()[1].strip():
                note(said)


def with_clients(server: Server, requests: list[Request], clients: int, seconds: float) -> dict[str, float]:
    """Measure a server with clients that each wait for an answer before they ask again."""
    began = time.perf_counter()
    answers = list(Clients(server.port).in_turn(cycle(requests), clients, seconds))
    rate = len(answers) / (time.perf_counter() - began)
    if failed := [each for each in answers if each.status != 200]:
        sys.exit(f"{len(failed)} requests failed, such as {failed[0]}")
    p50, p99 = np.percentile([1000 * each.seconds for each in answers], [50, 99])
    return {"sentences_per_second": rate, "median_ms": p50, "p99_ms": p99}


def tune(peer: Server, requests: list[Request], args: argparse.Namespace) -> tuple[int, int]:
    """Find the peer's fastest way to batch, and leave it so."""

    def rate(batching: tuple[int, int]) -> float:
        connection = HTTPConnection("127.0.0.1", peer.port)
        connection.request("POST", "/tune?size={}&wait_ms={}".format(*batching))
        assert connection.getresponse().status == 200
        return with_clients(peer, requests, args.clients, args.seconds / 3)["sentences_per_second"]

    rates = {batching: rate(batching) for batching in PEER_BATCHES}
    note("Sentences/s of the peer, by batch and wait: " + ", ".join(f"{key}: {rates[key]:.0f}" for key in rates))
    best = max(rates, key=rates.__getitem__)
    rate(best)
    return best


def count_alike(servers: Iterable[Server], requests: list[Request]) -> int:
    """Count the sentences that all servers translate alike. Few would mean that they are not doing the same work."""
    answers = zip(*(Clients(server.port).one_by_one(requests) for server in servers), strict=True)
    return sum(len({json.loads(each.body)["translatedText"] for each in own}) == 1 for own in answers)


def many_clients(servers: dict[str, Server], requests: list[Request], args: argparse.Namespace) -> dict[str, Any]:
    """The servers take turns."""
    runs = defaultdict(list)
    for _, (name, server) in product(range(args.repeats), servers.items()):
        runs[name].append(with_clients(server, requests, args.clients, args.seconds))
    result = {name: {key: spread([run[key] for run in own]) for key in own[0]} for name, own in runs.items()}
    ours = result["nmt"]["sentences_per_second"]["median"]
    rows = [
        [name, *map(show_spread, own.values()), f"{ours / own['sentences_per_second']['median']:.2f}x"]
        for name, own in result.items()
    ]
    print_table([f"{args.clients} clients", "Sentences/s", "Median, ms", "99th percentile, ms", "nmt's ratio"], rows)
    return result


def one_client(server: Server, requests: list[Request], job: dict[str, Any], folder: Path, repeats: int) -> Any:
    """Time the same sentences through the server and through `Translator.translate` with its best number of threads."""
    served, called = [], []
    for _ in range(repeats):
        runs = [worker(sys.executable, "decode_nmt", job, folder, **each) for each in ({}, ONE_THREAD)]
        called.append(min((run["latencies"] for run in runs), key=median))
        served.append([answer.seconds for answer in Clients(server.port).one_by_one(requests)])
    served_ms, called_ms = (1000 * np.median(each, axis=0) for each in (served, called))
    result = {"python_ms": median(called_ms), "server_ms": median(served_ms), "added_ms": median(served_ms - called_ms)}
    header = ["One client, median ms", "The Python call", "The server", "Added to a sentence"]
    print_table(header, [["nmt", *(f"{each:.2f}" for each in result.values())]])
    return result


def with_bad_ones(requests: list[Request], fields: dict[str, str]) -> Iterator[Request]:
    """Mix bad requests of many kinds into good ones, without end."""
    good = cycle(requests)
    for bad in cycle(
        [
            Request("broken JSON", post(b'{"q": "A dog')),
            Request("no text", post(fields)),
            Request("not text", post(fields | {"q": [1, None]})),
            Request("unknown language", post(fields | {"q": "A dog.", "target": "qq"})),
            Request("too large", post(b"{", length=1 << 30), closes=True),
            Request("not HTTP", b"\x00\xff nonsense\r\n\r\n", closes=True),
            Request(HANG_UP, requests[0].data),
            Request(HANG_UP, requests[0].data[:-9]),
        ]
    ):
        yield from islice(good, BAD_EVERY - 1)
        yield bad


def overload(server: Server, requests: Iterator[Request], peak: float, args: argparse.Namespace) -> dict[str, Any]:
    """Offer many times the peak rate. Each window gives the rates, the time to refuse, and the memory."""
    windows, statuses, began = [], Counter(), time.perf_counter()
    seconds, span = defaultdict(list), args.overload_seconds / WINDOWS
    rate, first = args.overload * peak * BAD_EVERY / (BAD_EVERY - 1), began  # the bad requests come on top
    for answer in Clients(server.port).at_rate(requests, rate, args.overload_seconds):
        statuses[answer.kind, answer.status] += 1
        seconds[answer.status if answer.kind == "good" else None].append(answer.seconds)
        if (now := time.perf_counter()) - began >= span and len(windows) < WINDOWS:
            window = {"offered": sum(map(len, seconds.values())), "served": len(seconds[200])}
            window = {key: count / (now - began) for key, count in window.items()}
            for key, status in {"served_p99_ms": 200, "refused_p99_ms": 503}.items():
                window[key] = 1000 * np.percentile(seconds[status] or [0], 99)
            windows.append(window | {"memory_mb": shared_mb(server.pid)})
            seconds, began = defaultdict(list), now
    served = statuses["good", 200] / (time.perf_counter() - first) / peak
    offered = sum(count for (kind, _), count in statuses.items() if kind == "good") / args.overload_seconds / peak
    header = ["Overload, window", "Offered/s", "Served/s", "Served, 99th, ms", "Refused, 99th, ms", "Memory, MB"]
    print_table(header, [[str(at), *(f"{each:,.0f}" for each in own.values())] for at, own in enumerate(windows, 1)])
    print(f"Offered {offered:.1f} times the peak of {peak:,.0f} sentences/s, and served {served:.0%} of that peak.\n")
    if offered < 0.98 * args.overload:
        print(f"This run does not count: the clients could not offer {args.overload:g} times the peak.\n")
    counts = [[kind, str(status), f"{count:,}"] for (kind, status), count in sorted(statuses.items())]
    print_table(["Request", "Status", "Count"], counts)
    return {"peak": peak, "offered": offered, "served": served, "windows": windows, "statuses": counts}


def benchmark(args: argparse.Namespace, folder: Path) -> None:
    model, lines = find_model(args.model).resolve(), list(filter(None, read_lines(args.source)))
    config = json.loads((model / "config.json").read_text())
    beam, fields = args.beam or config["beam"], {"source": config["source_lang"], "target": config["target_lang"]}
    requests = [Request("good", post(fields | {"q": line})) for line in lines]
    names = args.peers if "many" in args.parts and args.device == "cpu" else []
    peers = find_peers(names, args.install)
    if peers and not find_spec("uvloop"):
        sys.exit("the peer runs on uvloop; install it with `pip install uvloop`")
    machine = worker(sys.executable, "machine", {"device": args.device}, folder)
    if args.compile and args.device == "cpu":
        note(f"`nmt compile` took {nmt('compile', '--model', model).seconds:.0f} s")
    result = {"machine": machine, "peers": versions(names, peers), "beam": beam}
    print_setting(machine, result["peers"], f"Serving {len(lines):,} lines again and again, with a beam of {beam}")

    with ExitStack() as stack:
        options = "--model", model, "--port", 0, "--beam", beam, "--device", args.device
        ours = stack.enter_context(running(sys.executable, "-m", "nmt", "serve", *options))
        servers = {"nmt": ours}
        with_clients(ours, requests, args.clients, args.seconds / 3)  # to warm up
        if peers:
            nmt("export", "--model", model, "--to", "ctranslate2", "--output", folder / "export")
            job = config | machine | {"model": str(model), "export": str(folder / "export"), "beam": beam}
            script = HERE / "workers" / "serve_ctranslate2.py"
            peer = stack.enter_context(running(sys.executable, script, json.dumps(job), **ALLOCATOR))
            servers["CTranslate2 int8, batches of {}, waiting {} ms".format(*tune(peer, requests, args))] = peer
            result["alike"] = count_alike(servers.values(), sample := requests[:COMPARED]) / len(sample)
            print(f"The servers translate {result['alike']:.0%} of the first {len(sample)} sentences alike.\n")
        if "many" in args.parts:
            result["many"] = many_clients(servers, requests, args)
        if "one" in args.parts:
            alone = lines[: args.latency_lines]
            job = {"model": model, "device": args.device, "precision": "auto", "beam": beam, "raw": False}
            job |= {"cuda_graphs": False, "warm_up": alone[:8], "lines": alone[:8], "alone": alone}
            result["one"] = one_client(ours, requests[: len(alone)], job, folder, args.repeats)
        if "overload" in args.parts:
            rates = (with_clients(ours, requests, clients, args.seconds) for clients in (32, 128, 250))
            peak = max(each["sentences_per_second"] for each in rates)
            result["overload"] = overload(ours, with_bad_ones(requests, fields), peak, args)
    write_json(args.json, result)


if __name__ == "__main__":
    parser = new_parser("serve", __doc__, corpus=False)
    parser.add_argument("--model", type=Path, required=True, metavar="DIR", help="a model with one direction")
    parser.add_argument("--source", type=Path, required=True, metavar="FILE")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--peers", nargs="*", choices=["ctranslate2"], default=["ctranslate2"])
    parser.add_argument("--beam", type=positive, help="for both servers; by default the model's own")
    parser.add_argument("--clients", type=positive, default=32)
    parser.add_argument("--seconds", type=float, default=10, help="of each run with many clients")
    parser.add_argument("--repeats", type=positive, default=3)
    parser.add_argument("--latency-lines", type=positive, default=200, help="how many the one client sends")
    parser.add_argument("--overload", type=float, default=10, metavar="FACTOR", help="of the peak rate")
    parser.add_argument("--overload-seconds", type=float, default=600)
    parser.add_argument("--no-compile", dest="compile", action="store_false", help="do not run `nmt compile` first")
    start(parser, benchmark)
