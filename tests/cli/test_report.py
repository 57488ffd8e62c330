import json
import sys


def test_the_page_has_the_best_bleu_and_nothing_of_the_machine(cli, trained_run, tmp_path):
    result = cli("report", "--model", trained_run, "--output", tmp_path / "report.html", env={"TOKEN": "top-secret"})
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    page = (tmp_path / "report.html").read_text("utf-8")
    records = map(json.loads, (trained_run / "metrics.jsonl").read_text().splitlines())
    assert f"<strong>{max(record.get('bleu', 0) for record in records):.1f}</strong>" in page
    assert sys.executable in (trained_run / "train.log").read_text("utf-8")
    assert not any(private in page for private in ("top-secret", sys.executable, str(trained_run)))
