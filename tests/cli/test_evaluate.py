import json
import random
import shutil
import subprocess
import sys

import pytest


def evaluate(cli, *arguments):
    result = cli("evaluate", *arguments, "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def sacrebleu(hypothesis, reference, *options):
    """What the `sacrebleu` command says, in the form of `nmt evaluate --json`."""
    command = [sys.executable, "-m", "sacrebleu", reference, "-i", hypothesis, "-m", "bleu", "chrf", "-w", "8"]
    bleu, chrf = json.loads(subprocess.check_output([*command, *options]))
    signatures = {"bleu": bleu["signature"], "chrf": chrf["signature"]}
    return {"bleu": pytest.approx(bleu["score"]), "chrf": pytest.approx(chrf["score"]), "signatures": signatures}


@pytest.fixture
def hypothesis(sample, tmp_path):
    """The references with some words missing, and one line left empty."""
    rng = random.Random(0)
    references = (sample / "test.de").read_text("utf-8").splitlines()
    lines = ["", *(" ".join(word for word in line.split() if rng.random() < 0.9) for line in references[1:])]
    (tmp_path / "hypothesis").write_text("\n".join(lines) + "\n", "utf-8")
    return tmp_path / "hypothesis"


def test_existing_output_scores_as_with_the_sacrebleu_command(cli, sample, hypothesis):
    expected = sacrebleu(hypothesis, sample / "test.de")
    assert evaluate(cli, "--hypothesis", hypothesis, "--reference", sample / "test.de") == expected

    hypothesis.write_text(hypothesis.read_text("utf-8"), "utf-8-sig", newline="\r\n")
    arguments = ["--hypothesis", hypothesis, "--reference", sample / "test.de"]
    result = cli("evaluate", *arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert result.stdout.split()[:3] == ["BLEU", f"{expected['bleu'].expected:.2f}", expected["signatures"]["bleu"]]
    assert "sacrebleu" in result.stderr
    assert "torch" not in result.stderr


def test_chinese_needs_its_language_and_then_scores_as_with_sacrebleu(cli, tmp_path):
    hypothesis, reference = tmp_path / "hypothesis", tmp_path / "reference"
    hypothesis.write_text("我们今天下午在花园里看见了一只小狗。\n", "utf-8")
    reference.write_text("我们今天上午在花园里看见了一只小狗。\n", "utf-8")
    arguments = ["--hypothesis", hypothesis, "--reference", reference]
    refused = cli("evaluate", *arguments)
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "--target-lang" in refused.stderr
    assert evaluate(cli, *arguments, "--target-lang", "zho_Hans") == sacrebleu(hypothesis, reference, "-l", "en-zh")


def test_unequal_or_empty_files_are_refused(cli, sample, tmp_path):
    result = cli("evaluate", "--hypothesis", sample / "valid.de", "--reference", sample / "test.de")
    assert result.returncode == 2
    assert "has 100 lines" in result.stderr
    assert "has 200" in result.stderr
    (tmp_path / "empty").touch()
    result = cli("evaluate", "--hypothesis", tmp_path / "empty", "--reference", tmp_path / "empty")
    assert result.returncode == 2
    assert "no reference translations" in result.stderr


def test_each_form_scores_what_translate_prints(cli, sample, trained_run, tmp_path):
    model = ["--model", trained_run, "--beam", "1", "--precision", "fp32"]
    cli("translate", *model, "--input", sample / "test.en", "--output", tmp_path / "out", check=True)
    expected = sacrebleu(tmp_path / "out", sample / "test.de")
    english, german = ((sample / f"test.{lang}").read_text("utf-8").splitlines() for lang in ("en", "de"))
    rows = [f"{de}\t{en}\n" for de, en in zip(["ziel", *german], ["quelle", *english], strict=True)]
    (tmp_path / "pairs.tsv").write_text("".join(rows), "cp1252")

    assert evaluate(cli, *model) == expected
    assert evaluate(cli, *model, "--source", sample / "test.en", "--reference", sample / "test.de") == expected
    table = ["--corpus", tmp_path / "pairs.tsv", "--columns", "quelle,ziel", "--encoding", "cp1252"]
    assert evaluate(cli, *model, *table) == expected


def test_a_model_without_a_test_set_says_so(cli, trained_run, tmp_path):
    shutil.copytree(trained_run / "model", tmp_path / "model")
    result = cli("evaluate", "--model", tmp_path / "model")
    assert result.returncode == 2
    assert "without its run" in result.stderr

    data = "{source_lang: en, target_lang: de, train: {file: pairs.tsv}}"
    (tmp_path / "config.yaml").write_text(f"run_dir: {tmp_path}\ndata: {data}\n")
    result = cli("evaluate", "--model", tmp_path)
    assert result.returncode == 2
    assert "has no data.test; give --source" in result.stderr
