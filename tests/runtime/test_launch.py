"""The launcher behind `nmt train` on several GPUs, run here with CPU ranks."""

import os
import signal
import subprocess
import sys
import time

import pytest
import torch
from soak import small_config

from nmt.run_dir import RunDir
from nmt.runtime import launch
from nmt.training.checkpoints import newest_progress

TWO_GRANTED = """
from nmt.cli.main import main
from nmt.training import run
run.granted_gpus = lambda device: 2
main()
"""


@pytest.fixture
def training(tmp_path):
    """Starts the command with two ranks, and returns once they have taken a step."""
    run, processes = RunDir(tmp_path / "run"), []

    def start(steps):
        settings = f"--set=run_dir={run.path}", f"--set=train={{max_steps: {steps}, batch_tokens: 256, log_every: 1}}"
        command = [sys.executable, "-c", TWO_GRANTED, "train", "--config", small_config(tmp_path), *settings]
        env = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
        processes.append(process := subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True))
        while not (run.metrics.exists() and run.metrics.read_text()) and process.poll() is None:
            time.sleep(0.02)
        return run, process

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def test_the_ranks_train_and_the_scores_are_printed_once(training):
    run, process = training(3)
    assert process.stdout.read() == newest_progress(run).test_scores + "\n"
    assert process.wait() == 0
    assert "Device: 2 x cpu" in run.log.read_text()
    assert "small.yaml" in run.log.read_text()  # the user's command, not the ranks'


def test_a_signal_reaches_the_ranks_and_sets_the_exit_status(training):
    run, process = training(10**6)
    process.send_signal(signal.SIGUSR1)
    assert process.wait() == 128 + signal.SIGUSR1
    assert newest_progress(run).step == run.metrics.read_text().count('"train"')


@pytest.mark.skipif(sys.platform != "linux", reason="needs prctl")
def test_a_rank_dies_with_its_launcher():
    script = """
import subprocess
from nmt.runtime.launch import _die_with_parent
subprocess.run(["sh", "-c", "echo; read line; echo alive"], preexec_fn=_die_with_parent)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as launcher:
        launcher.stdout.readline()
        launcher.kill()
        launcher.wait()
        launcher.stdin.close()
        assert launcher.stdout.read() == b""


@pytest.mark.parametrize(
    ("scripts", "status"),
    [(["exit 0", "exit 0"], 0), (["sleep 0.1; exit 2", "exit 1"], 2), (["exit 0", "kill -9 $$"], 137)],
)
def test_the_status_is_rank_0s_or_anothers_failure(scripts, status):
    assert launch._wait([subprocess.Popen(["sh", "-c", script]) for script in scripts]) == status


def test_a_rank_that_hangs_after_another_failed_is_killed(monkeypatch):
    monkeypatch.setattr(launch, "GRACE_SECONDS", 0)
    workers = [subprocess.Popen(["false"]), subprocess.Popen(["sleep", "600"])]
    assert launch._wait(workers) == 1
    assert workers[1].returncode == -signal.SIGKILL


@pytest.mark.parametrize(
    ("device", "variables", "gpus"),
    [
        ("auto", [], 1),
        ("auto", ["CUDA_VISIBLE_DEVICES"], 4),
        ("auto", ["SLURM_JOB_GPUS"], 4),
        ("auto", ["CUDA_VISIBLE_DEVICES", "RANK"], 1),
        ("cuda:1", ["CUDA_VISIBLE_DEVICES"], 1),
    ],
)
def test_several_gpus_are_used_only_when_granted(monkeypatch, device, variables, gpus):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(os, "environ", dict.fromkeys(variables, "0"))
    assert launch.granted_gpus(device) == gpus
