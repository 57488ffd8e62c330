"""Finding the interpreter that runs each peer."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from processes import HERE
from report import note

BENCH_DIR = Path(os.environ.get("NMT_BENCH_DIR") or HERE.parents[1] / ".bench").absolute()


@dataclass(frozen=True)
class Peer:
    python: Path
    version: str


def _installed(name: str, python: Path) -> Peer | None:
    if not python.exists():
        return None
    ask = [python, "-c", f"from importlib.metadata import version; print(version({name!r}))"]
    version = subprocess.run(ask, capture_output=True, text=True).stdout.strip()
    return Peer(python, version) if version else None


def find_peers(names: list[str], install: bool) -> dict[str, Peer]:
    """Each peer in its own environment, or failing that in nmt's. One that cannot be had is named and left out."""
    peers, ours = {}, Path(sys.executable)
    for name in names:
        if name == "ctranslate2":  # `nmt export` needs it too, so it is an extra of nmt
            places, installer = [ours], [HERE.parent / "install.sh", name]
        else:
            places, installer = [BENCH_DIR / name / "bin" / "python", ours], [HERE / "install_peer.sh", name]
        peer = _installed(name, places[0])
        if not peer and install:
            note(f"Installing {name}")
            subprocess.run(installer, stdout=sys.stderr, env=os.environ | {"NMT_PYTHON": sys.executable})
        if peer := peer or next(filter(None, (_installed(name, python) for python in places)), None):
            peers[name] = peer
        else:
            note(f"Skipping {name}: it is not installed")
    return peers


def versions(names: list[str], peers: dict[str, Peer]) -> dict[str, str]:
    return {name: peers[name].version if name in peers else "skipped, not installed" for name in names}
