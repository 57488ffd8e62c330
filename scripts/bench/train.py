"""Training speed of nmt and its peers: the same pairs, pieces, shape, dropout and real target tokens an update.

    scripts/bench/run.sh train --config configs/multi30k-en-de.yaml --set tokenizer.vocab_size=8000 --preset tiny

The tools take turns. Each is timed by the wall clock, from the end of its warm-up to the end of its last step.
"""

import argparse
import sys
from pathlib import Path
from statistics import mean
from typing import Any

from eole_cli import BUCKET_PAIRS, Eole
from options import new_parser, positive, start
from peers import Peer, find_peers, versions
from processes import worker
from report import note, print_setting, print_table, show_spread, spread, write_json
from trainers import NmtRuns, train_eole, train_transformers
from workload import Workload

from nmt.config.load import load_config
from nmt.config.schema import PRESETS
from nmt.prepare.store import load_prepared

PEERS = ["eole", "transformers"]
EXACT = "nmt, exact softmax"  # timed too, if the recipe samples the softmax


def peer_and_repeats(text: str) -> tuple[str, int]:
    name, _, repeats = text.partition(":")
    if name not in PEERS:
        raise argparse.ArgumentTypeError(f"choose from {', '.join(PEERS)}")
    return name, positive(repeats) if repeats else sys.maxsize


def take_turns(
    args: argparse.Namespace, ours: NmtRuns, peers: dict[str, Peer], workload: Workload, folder: Path
) -> tuple[list[dict[str, Any]], dict[str, list[dict[str, float]]]]:
    """The machine's ceiling in each round, and each tool's runs. A peer draws other batches in each round."""
    machines, runs = [], {name: [] for name in ["nmt", EXACT, *peers]}
    for turn in range(1, args.repeats + 1):
        machines.append(worker(sys.executable, "machine", {"device": args.device}, folder, tuned=True))
        precision = machines[-1]["precision"]
        for name in runs:
            if name == "nmt":
                result = ours.train()
                ours.chosen.update(load_config(ours.run.config).train.model_dump())
            elif name == EXACT:
                if not ours.chosen["sampled_softmax"]:
                    continue
                result = ours.train("train.sampled_softmax=0")
            elif turn > dict(args.peers)[name]:
                continue
            elif name == "eole":
                result = train_eole(Eole(peers[name].python, folder, args.device, precision), args, workload, turn)
            else:
                result = train_transformers(peers[name].python, args, workload.vocab_size, precision, turn, folder)
            runs[name].append(result)
            note(f"Round {turn}: {name}, {result['tokens_per_second']:,.0f} tokens/s")
    return machines, {name: each for name, each in runs.items() if each}


def summarise(runs: dict[str, list[dict[str, float]]], ceiling: float) -> dict[str, dict[str, Any]]:
    rates = {name: spread([run["tokens_per_second"] for run in each]) for name, each in runs.items()}
    return {
        name: {
            "tokens_per_second": rates[name],
            "nmt_ratio": rates["nmt"]["median"] / rates[name]["median"],
            "exact_ratio": rates.get(EXACT, rates["nmt"])["median"] / rates[name]["median"],
            "tokens_per_update": mean(run["tokens_per_update"] for run in each),
            "peak_mb": max(run["peak_mb"] for run in each),
            "share_of_ceiling": rates[name]["median"] / ceiling,
        }
        for name, each in runs.items()
    }


def show(result: dict[str, Any], args: argparse.Namespace) -> None:
    work = (
        f"Training {args.preset} with {result['vocab_size']:,} pieces, {args.steps} steps after {args.warm_up} "
        f"of warm-up; nmt chose {result['optimizer']}, "
        f"and a sampled softmax in {result['sampled_softmax']:.0%} of the steps"
    )
    print_setting(result["machine"], result["peers"], work)
    rows = [
        [
            name,
            show_spread(tool["tokens_per_second"]),
            f"{tool['nmt_ratio']:.2f}x",
            f"{tool['exact_ratio']:.2f}x",
            f"{tool['tokens_per_update']:,.0f}",
            f"{tool['peak_mb']:,.0f}",
            f"{tool['share_of_ceiling']:.0%}",
        ]
        for name, tool in result["tools"].items()
    ]
    ratios = "nmt's ratio", "With the exact softmax"
    print_table(["", "Target tokens/s", *ratios, "Tokens an update", "Peak resident MB", "Of the ceiling"], rows)
    gflops, mflop = show_spread(result["machine"]["gflops"]), result["flop_per_token"] / 1e6
    print(f"The ceiling is a large matrix product at {gflops} GFLOP/s, with {mflop:,.1f} MFLOP a target token.\n")
    if waits := result["wait_seconds"]:
        labels = {
            "preparing": "Tokenizer and encoding",
            "first_step_from_raw_text": "End of the first step, from raw text",
            "first_step_once_prepared": "End of the first step, once prepared",
            "validation": f"Validating after that step on up to {args.valid_lines} pairs, and saving the model",
            "saving": "Saving a checkpoint",
        }
        print_table(["Waiting for nmt", "Seconds"], [[label, f"{waits[key]:.2f}"] for key, label in labels.items()])


def benchmark(args: argparse.Namespace, folder: Path) -> None:
    ours, names = NmtRuns.set_up(args, folder), list(dict(args.peers))
    peers = find_peers(names, args.install)
    waits = ours.waits() if args.waits else ours.prepare()
    tokens = (args.warm_up + args.steps) * args.batch_tokens
    workload = Workload.write(load_prepared(ours.run), tokens, args.pool, folder)
    if "eole" in peers and tokens > workload.targets.sum():
        note("The steps outlast the corpus, so Eole's time includes reading it again")
    machines, runs = take_turns(args, ours, peers, workload, folder)
    ours.forget_training()
    gflops, flop = spread([each["gflops"] for each in machines]), workload.flop_per_token(PRESETS[args.preset])
    result = {
        "machine": {key: machines[0][key] for key in ("device", "precision", "torch")} | {"gflops": gflops},
        "peers": versions(names, peers),
        "vocab_size": workload.vocab_size,
        "optimizer": ours.chosen["optimizer"],
        "sampled_softmax": ours.chosen["sampled_softmax"],
        "flop_per_token": flop,
        "tools": summarise(runs, gflops["median"] * 1e9 / flop),
        "wait_seconds": waits,
    }
    show(result, args)
    write_json(args.json, result)


if __name__ == "__main__":
    parser = new_parser("train", __doc__, corpus=True)
    parser.add_argument("--preset", choices=PRESETS, default="tiny")
    parser.add_argument("--batch-tokens", type=positive, default=4096, help="real target tokens an update")
    parser.add_argument("--steps", type=positive, default=30, help="timed steps")
    parser.add_argument("--warm-up", type=positive, default=5, help="steps before those")
    parser.add_argument("--repeats", type=positive, default=3)
    parser.add_argument(
        "--peers",
        nargs="*",
        type=peer_and_repeats,
        default=list(map(peer_and_repeats, PEERS)),
        metavar="NAME[:REPEATS]",
        help="eole and transformers by default; transformers:1 runs in the first round only",
    )
    parser.add_argument("--pool", type=positive, default=BUCKET_PAIRS, help="pairs that the peers sort by length")
    parser.add_argument("--valid-lines", type=positive, default=16, help="validation pairs for nmt")
    parser.add_argument("--no-waits", dest="waits", action="store_false", help="reuse prepared data, and time no waits")
    start(parser, benchmark)
