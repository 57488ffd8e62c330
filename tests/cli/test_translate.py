import gzip
import json
import os
import pty
import re
import signal
import subprocess
import sys
import termios
import time
from contextlib import contextmanager, suppress
from subprocess import PIPE

import pytest

from nmt.text.stream import WINDOW_LINES


@pytest.fixture(scope="module")
def pairs(sample):
    sides = [(sample / f"valid.{lang}").read_text("utf-8").splitlines() for lang in ("en", "de")]
    return list(zip(*sides, strict=True))


@pytest.fixture(scope="module")
def translator(trained_run):
    from nmt import Translator

    return Translator.load(trained_run, precision="fp32")


@pytest.fixture
def command(trained_run):
    return ["translate", "--model", trained_run, "--precision", "fp32"]


@contextmanager
def running(*arguments):
    command = [sys.executable, "-m", "nmt", *arguments]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE, encoding="utf-8", bufsize=1) as process:
        try:
            yield process
        finally:
            process.kill()


def as_text(lines):
    return "".join(f"{line}\n" for line in lines)


def test_default_settings_translate_the_sample(cli, trained_run, pairs):
    result = cli("translate", "--model", trained_run, input=as_text(source for source, _ in pairs))
    assert (result.returncode, result.stderr) == (0, "")
    right = sum(line == target for line, (_, target) in zip(result.stdout.splitlines(), pairs, strict=True))
    assert right > len(pairs) / 2


def test_one_line_out_for_each_line_in_however_it_was_saved(cli, command, translator):
    saved = "\ufeffThe dog sleeps.  \r\n\n   \r\nA cat\u2028sings\x00in\rthe\x0csnow.\nThe king\tplays."
    clean = ["The dog sleeps.", "", "", "A cat sings in the snow.", "The king plays."]
    result = cli(*command, input=gzip.compress(saved.encode()), env={"LC_ALL": "C", "PYTHONUTF8": "0"})
    assert result.stdout.decode() == as_text(translator.translate(clean))
    assert [bool(line) for line in result.stdout.splitlines()] == [True, False, False, True, True]


def test_a_co_process_gets_each_answer_at_once_and_ctrl_c_ends_it_quietly(command, translator, pairs):
    with running(*command) as process:
        for source in [pairs[0][0], "", pairs[1][0]]:
            print(source, file=process.stdin)
            assert process.stdout.readline() == as_text(translator.translate([source]))
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (130, "")


def test_it_ends_quietly_when_its_reader_has_gone(command):
    with running(*command) as process:
        print("The dog sleeps.", file=process.stdin)
        assert process.stdout.readline().strip()
        process.stdout.close()
        print("The cat sleeps.", file=process.stdin)
        assert (process.wait(60), process.stderr.read()) == (-signal.SIGPIPE, "")


def test_the_bar_moves_within_a_window(command, sample):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    arguments = [sys.executable, "-m", "nmt", *command, "--input", sample / "test.en", "--beam", "30"]
    shown, env = b"", os.environ | {"TQDM_MININTERVAL": "0", "TQDM_MINITERS": "1"}
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=terminal, env=env) as process:
        os.close(terminal)
        with os.fdopen(screen, "rb", buffering=0) as file, suppress(OSError):  # how a terminal's output ends
            while chunk := file.read(4096):
                shown += chunk
    counts = [int(count) for count in re.findall(rb"(\d+)/200", shown)]
    assert (process.returncode, counts[0], counts[-1]) == (0, 0, 200)
    assert counts == sorted(counts) and len(set(counts)) > 2


def test_the_output_may_be_the_input(cli, command, translator, tmp_path):
    path, lines = tmp_path / "text.gz", ["The dog sleeps.", "A king sings."]
    path.write_bytes(gzip.compress(as_text(lines).encode("utf-16")))
    result = cli(*command, "--input", path, "--output", path, "--encoding", "utf-16")
    assert (result.returncode, result.stdout) == (0, "")
    assert gzip.decompress(path.read_bytes()).decode() == as_text(translator.translate(lines))
    assert list(tmp_path.iterdir()) == [path]


def test_dev_stdout_adds_to_the_file_that_the_shell_opened(command, translator, tmp_path):
    log = tmp_path / "log"
    log.write_text("earlier\n")
    with log.open("a") as file:
        arguments = [sys.executable, "-m", "nmt", *command, "--output", "/dev/stdout"]
        subprocess.run(arguments, input=b"The dog sleeps.\n", stdout=file, check=True)
    assert log.read_text("utf-8") == as_text(["earlier", *translator.translate(["The dog sleeps."])])


@pytest.mark.parametrize(
    ("content", "output", "message"),
    [
        (b"fine\ncaf\xe9\n", "out", "line 2: not UTF-8"),
        (b"fine\n" + b"word " * 300_000, "out", "line 2: longer than"),
        (gzip.compress(b"fine\n" * 100)[:-9], "out", "cut short"),
        (b"fine\n", "absent/out", "cannot write there"),
        (b"fine\n", ".", "cannot write there"),
    ],
    ids=["encoding", "long line", "cut short", "no folder", "a folder"],
)
def test_bad_files_are_refused_before_torch_is_imported(cli, command, tmp_path, content, output, message):
    (tmp_path / "in").write_bytes(content)
    (tmp_path / "out").write_text("earlier\n")
    result = cli(*command, "--input", "in", "--output", output, cwd=tmp_path, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert result.returncode == 2
    assert message in result.stderr
    assert "| torch" not in result.stderr
    assert (tmp_path / "out").read_text() == "earlier\n"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "out"]


def test_a_bad_option_is_refused_without_waiting_for_input(command):
    with running(*command, "--temperature", "0") as process:
        assert process.wait(60) == 2
        assert process.stderr.read() == "nmt: error: temperature must be from 0.001 to 1000\n"


def test_damaged_standard_input_is_refused(cli, command):
    result = cli(*command, input=gzip.compress(b"fine\n" * 100)[:-9])
    assert result.returncode == 2
    assert result.stderr.startswith(b"nmt: error: standard input")


def test_a_killed_job_continues_only_with_the_same_model_and_options(cli, command, translator, trained_run, tmp_path):
    lines = ["The dog sleeps.", *[""] * WINDOW_LINES, "A king sings."]
    output = tmp_path / "out"
    with running(*command, "--output", output) as process:
        process.stdin.write(as_text(lines))
        while not list(tmp_path.glob("out.nmt-partial/[!.]*.part")):
            assert process.poll() is None
            time.sleep(0.02)
    assert not output.exists()
    [part] = tmp_path.glob("out.nmt-partial/*.part")
    marked = as_text(["from the killed job", *[""] * (WINDOW_LINES - 1)])

    for change in [[], ["--beam", "2"], ["--model", trained_run]]:
        part.parent.mkdir(exist_ok=True)
        part.write_text(marked)
        cli(*command, *change, "--output", output, input=as_text(lines), check=True)
        first, last = translator.translate([lines[0], lines[-1]])
        assert output.read_text("utf-8") == as_text([first if change else "from the killed job", *lines[1:-1], last])
        assert list(tmp_path.iterdir()) == [output]


def test_nbest_as_text_and_as_json(cli, command, translator):
    lines = ["The dog sleeps.", "", "A king sings."]
    first, [empty], last = translator.search(lines, nbest=3, length_penalty=0.5)
    arguments = [*command, "--nbest", "3", "--length-penalty", "0.5"]

    text = cli(*arguments, input=as_text(lines)).stdout
    assert text == as_text(found.text for found in [*first, empty, empty, empty, *last])

    jsonl = cli(*arguments, "--format", "jsonl", input=as_text(lines)).stdout
    for record, source, ranked in zip(map(json.loads, jsonl.splitlines()), lines, [first, [empty], last], strict=True):
        assert [each.pop("warnings") for each in (record, *record["nbest"])] == [[]] * (1 + len(ranked))
        expected = [{**found._asdict(), "confidence": found.confidence, "from_memory": False} for found in ranked]
        assert record["nbest"] == [pytest.approx(each, abs=1e-4) for each in expected]
        assert record == {"source": source, **record["nbest"][0], "nbest": record["nbest"]}


def test_samples_depend_on_the_seed_and_the_line_and_not_on_the_window(cli, command, translator):
    lines = [*["The dog sleeps."] * 5, *[""] * (WINDOW_LINES - 5), *["The dog sleeps."] * 5]
    options = ["--temperature", "3", "--top-k", "20", "--top-p", "0.9", "--seed", "7"]
    sampled = cli(*command, *options, input=as_text(lines)).stdout.splitlines()
    assert sampled == translator.translate(lines, temperature=3, top_k=20, top_p=0.9, seed=7)
    assert sampled[:5] != sampled[-5:]
