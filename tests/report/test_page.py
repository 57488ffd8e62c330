import shutil

import lxml.html
import pytest

from nmt.errors import UserError
from nmt.report.page import write_report
from nmt.run_dir import RunDir
from tests.toys import save_toy, toy_transformer

SCRIPT = '<script>document.title = "run"</script>'
IMAGE = '"><img src="absent.png" onerror="alert(1)">'
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture
def report(tmp_path):
    def write(*paths, **options):
        write_report(paths, tmp_path / "report.html", **options)
        return lxml.html.parse(tmp_path / "report.html").getroot()

    return write


def text(page, section):
    return " ".join(page.get_element_by_id(section).text_content().split())


def differing(page):
    rows = page.xpath("//*[@id='settings']/div/table/tr[td]")
    return {key: values for key, *values in ([cell.text_content() for cell in row] for row in rows)}


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_only_settings_that_differ_are_listed_and_other_languages_are_a_caution(trained_run, run, report):
    edit(run / "config.yaml", "target_lang: de", "target_lang: fr")
    edit(run / "config.yaml", "seed: 1", "seed: 7")
    edit(run / "data" / "valid.target", "Der", "Le")
    page = report(trained_run, run / "model")
    assert differing(page) == {"seed": ["1", "7"], "data.target_lang": ["de", "fr"]}
    assert "different validation sets" in page.find_class("caution")[0].text
    assert text(page, "data").count("Read4,000") == 1  # they share it


def test_a_run_that_is_going_is_shown_and_left_alone(run, report):
    shutil.rmtree(run / "model")
    record = '{"kind": "train", "step": %d, "seconds": %d, "target_tokens": 9, "loss": null, "lr": 0.1}\n'
    (run / "metrics.jsonl").write_text(record % (50, 1) + record % (100, 2) + '{"kind": "train", "step": 15')
    with RunDir(run).claim():
        before = files(run)
        page = report(run)
        assert files(run) == before
    assert text(page, "curves").endswith("By time Learning rate Speed target pieces a second")
    assert "Steps100" in page.find_class("card")[0].text_content()
    assert "no model yet" in text(page, "sentences")


@pytest.mark.parametrize("content", [b"Ein Hund.\n", b"K\xc3", None])
def test_a_damaged_or_deleted_validation_set_costs_only_its_sentences(run, report, caplog, content):
    (run / "data" / "valid.target").unlink()
    if content:
        (run / "data" / "valid.target").write_bytes(content)
    page = report(run)
    assert "no validation set" in text(page, "sentences") and "Read4,000" in text(page, "data")
    assert ("is damaged" in caplog.text) == bool(content)


def test_a_run_that_has_only_just_begun(tmp_path, report):
    with RunDir(tmp_path / "new").claim():
        assert "No steps are recorded" in text(report(tmp_path / "new"), "curves")


def test_a_model_without_its_run(trained_run, tmp_path, report):
    bare = shutil.copytree(trained_run / "model", tmp_path / "bare")
    page = report(bare)
    assert "model.d_model 64" in text(page, "settings")
    assert "--sentence" in text(page, "attention")
    assert "▁king" in text(report(bare, sentence="A king sings."), "attention")

    page = report(trained_run, bare, save_toy(tmp_path / "french", toy_transformer(), target_lang="fr"))
    own, borrowed = (column.text_content() for column in page.find_class("worst"))
    assert own == borrowed
    assert differing(page)["model.d_model"] == ["64", "64", "24"]
    assert "seed" not in differing(page)


def test_what_is_no_run_is_refused(tmp_path, report):
    with pytest.raises(UserError, match="is no run and no model"):
        report(tmp_path)
    with pytest.raises(UserError, match="1 to 10 runs"):
        report(*(tmp_path / str(number) for number in range(11)))
    assert not any(tmp_path.iterdir())


def test_in_a_browser_it_loads_alone_and_text_stays_text(run, tmp_path, report):
    chromium = shutil.which("chromium") or pytest.skip("needs chromium")
    playwright = pytest.importorskip("playwright.sync_api")
    (run / "data" / "valid.source").write_text(f"{SCRIPT}\nA king sings.\n")
    (run / "data" / "valid.target").write_text(f"Ein König singt.\n{IMAGE}\n")
    edit(run / "config.yaml", "source_lang: en", f"source_lang: '{IMAGE}'")
    edit(run / "data" / "manifest.json", "train.en", "<script>")
    report(run.rename(tmp_path / "<b>&amp;"), sentence=SCRIPT)
    address, problems, requests = (tmp_path / "report.html").as_uri(), [], []

    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium, args=QUIET).new_page()
        page.on("console", problems.append)  # it would also tell of a request that the page's policy blocked
        page.on("pageerror", problems.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        assert page.title() == "nmt report: <b>&amp;"
        assert page.locator("script, b, [onerror]").count() == 0
        assert SCRIPT in page.inner_text("#sentences") and IMAGE in page.inner_text("#sentences")
        assert SCRIPT in page.inner_text("#attention")
        assert page.evaluate("document.images.length > 10 && [...document.images].every(image => image.naturalWidth)")

        assert page.is_visible("[alt='Speed by step']") and not page.is_visible("[alt='Speed by time']")
        page.check("#by-time")
        assert page.is_visible("[alt='Speed by time']") and not page.is_visible("[alt='Speed by step']")

        page.set_viewport_size({"width": 360, "height": 700})
        page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert problems == []
    assert [url for url in requests if not url.startswith("data:")] == [address]
