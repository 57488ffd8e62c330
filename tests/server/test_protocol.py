"""A real server with two random models, against the Python API and against LibreTranslate's client and messages."""

import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode, urlsplit

import pytest
from libretranslatepy import LibreTranslateAPI

import nmt
from nmt.documents.translating import translate_document, translate_file
from tests.servers import EN_DE, Server, multipart, save_multilingual
from tests.toys import sample_lines

LINES = sample_lines("test.en")[:8]
FRENCH = "Deux chiens jouent dans la neige près de la maison."
PAGE = (
    '<!doctype html>\n<html lang="en"><body><p title="A dog">A <b>cat</b> &amp; a dog.</p><script>a<b</script></html>'
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    (folder / "terms.csv").write_text("en,de,fr,es\nzebra,Streifenpferd,zèbre,cebra\n", "utf-8")
    (folder / "memory.csv").write_text("en,de,fr,es\nGood night.,Gute Nacht.,Bonne nuit.,Buenas noches.\n", "utf-8")
    save_multilingual(folder / "several")
    return folder


@pytest.fixture(scope="module")
def server(toy, folder):
    models = "--model", toy, "--model", folder / "several", "--precision", "fp32", "--workers", 2
    files = "--glossary", folder / "terms.csv", "--memory", folder / "memory.csv"
    with Server(folder, *models, *files, "--host", "127.0.0.2") as server:
        yield server


@pytest.fixture(scope="module")
def translator(toy):
    return nmt.Translator.load(toy, precision="fp32")


def test_the_real_client_works(server, translator):
    client = LibreTranslateAPI(server.url)
    assert [client.translate(LINES[0], "en", "de")] == translator.translate(LINES[:1])
    assert client.detect(FRENCH)[0]["language"] == "fr"
    assert client.languages() == [
        {"code": "en", "name": "English", "targets": ["de", "fr", "es"]},
        {"code": "de", "name": "German", "targets": []},
        {"code": "fr", "name": "French", "targets": ["en", "es"]},
        {"code": "es", "name": "Spanish", "targets": ["en", "fr"]},
    ]


def test_each_of_many_clients_gets_the_translation_of_the_python_api(server, translator, folder):
    several = nmt.Translator.load(folder / "several", precision="fp32")
    expected = {"de": translator.translate(LINES)}
    expected |= {target: several.translate(LINES, source_lang="en", target_lang=target) for target in ("fr", "es")}
    assert expected["fr"] != expected["es"]
    with ThreadPoolExecutor(24) as threads:
        asked = {to: [threads.submit(server.translate, line, target=to) for line in LINES] for to in expected}
    assert {to: [each.result().body["translatedText"] for each in own] for to, own in asked.items()} == expected


def test_lists_lines_and_every_kind_of_body(server, translator):
    one, two = translator.translate(LINES[:2])
    text, expected = f"{LINES[0]}\r\n\n  {LINES[1]}\n", {"translatedText": f"{one}\r\n\n  {two}\n"}
    form = urlencode(EN_DE | {"q": text})
    assert server.translate(text, source="English", target="DE-de", format=None, unknown=1).body == expected
    assert server.ask("/translate", form).body == expected
    assert server.ask(f"/translate?{form}", b"").body == expected
    assert server.ask("/translate", *multipart(EN_DE | {"q": text}, "unused", b"")).body == expected
    with_mark = json.dumps(EN_DE | {"q": text}).encode("utf-8-sig")
    assert server.ask("/translate", with_mark, {"content-type": "Application/JSON; charset=utf-8"}).body == expected
    assert server.translate([LINES[0], "", LINES[1]]).body == {"translatedText": [one, "", two]}
    assert server.ask("/translate", urlencode(EN_DE | {"q": LINES[:2]}, True)).body == {"translatedText": [one, two]}
    assert server.translate("Zwei Hunde", source="de").body == {"translatedText": "Zwei Hunde"}


def test_lone_carriage_returns_and_byte_order_marks(server, translator):
    one, two = translator.translate(LINES[:2])
    assert server.translate(f"{LINES[0]}\r{LINES[1]}\r").body == {"translatedText": f"{one}\r{two}\r"}
    assert server.translate(f"\ufeff{LINES[0]}\n\ufeffGood night.").body == {"translatedText": f"{one}\nGute Nacht."}


@pytest.mark.parametrize("connection", ["Upgrade, HTTP2-Settings", "close, Upgrade"])
def test_an_offer_of_http_2_is_ignored(server, connection):
    """Java's client makes one by default."""
    headers = {"connection": connection, "upgrade": "h2c", "http2-settings": "AAEAAEAAAAIAAAAB"}
    for body in EN_DE | {"q": "Good night."}, iter([b"q=Good+night.", b"&source=en&target=de"]):  # whole, and chunked
        assert server.ask("/translate", body, headers).body == {"translatedText": "Gute Nacht."}
    assert server.raw(b"CONNECT localhost HTTP/1.1\r\nHost: localhost\r\n\r\n") == 400


def test_alternatives(server, translator):
    best, *others = dict.fromkeys(each.text for each in translator.search(LINES[:1], nbest=6)[0])
    assert server.translate(LINES[0], alternatives=5).body == {"translatedText": best, "alternatives": others}
    assert server.translate([LINES[0], "5"], alternatives="5").body["alternatives"] == [others, []]
    assert server.translate("<p>5</p>", alternatives=2, format="html").body["alternatives"] == []


def test_the_source_language_is_detected(server):
    answer = server.translate([FRENCH, "Oui"], source="auto", target="es").body
    assert [each["language"] for each in answer.pop("detectedLanguage")] == ["fr", "fr"]
    assert answer == server.translate([FRENCH, "Oui"], source="fr", target="es").body
    answer = server.translate(FRENCH, source="auto", target="fr").body
    assert answer["translatedText"] == FRENCH and 95 < answer["detectedLanguage"]["confidence"] <= 100
    assert server.translate("Hand", source="auto").body["detectedLanguage"]["language"] == "en"  # de is as likely
    assert server.ask("/detect", {"q": "12:30"}).body == [{"confidence": 0, "language": "en"}]


def test_glossaries_and_the_memory_apply(server):
    assert server.translate("Good night.").body == {"translatedText": "Gute Nacht."}
    assert server.translate("Good night.", target="fr").body == {"translatedText": "Bonne nuit."}
    assert "Streifenpferd" in server.translate("The zebra sleeps.").body["translatedText"]
    for glossary in ({"dog": "Wauwau"}, '{"dog": "Wauwau"}'):
        text = server.translate("The dog sees a zebra.", glossary=glossary).body["translatedText"]
        assert "Wauwau" in text and "Streifenpferd" in text
    text = server.translate("The zebra sleeps.", glossary={"zebra": "Tigerpferd"}).body["translatedText"]
    assert "Tigerpferd" in text and "Streifenpferd" not in text


def test_html_is_translated_as_a_document(server, translator):
    expected = translate_document(translator, PAGE, "html").content
    assert expected != PAGE and "<script>a<b</script>" in expected
    assert server.translate(PAGE, format="html").body == {"translatedText": expected}


@pytest.mark.parametrize(("name", "content"), [("my päge.HTML", PAGE), ("a.txt", f"\ufeff{LINES[0]}\n\n{LINES[1]}\n")])
def test_a_file_is_translated_as_by_the_command(server, toy, tmp_path, name, content):
    (tmp_path / name).write_text(content, "utf-8")
    translate_file(toy, tmp_path / name, tmp_path / f"out-{name}", precision="fp32")
    answer = server.ask("/translate_file", *multipart(EN_DE | {"source": "auto"}, f"../{name}", content.encode()))
    assert answer.body["translatedFileUrl"].startswith(f"{server.url}/download_file/")
    download = server.ask(urlsplit(answer.body["translatedFileUrl"]).path)
    assert download.body == (tmp_path / f"out-{name}").read_bytes()
    assert download.headers.get_content_disposition() == "attachment"
    assert download.headers.get_filename() == name.replace(".", ".de.")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"q": ""}, "Invalid request: missing q parameter"),
        ({"q": []}, "Invalid request: missing q parameter"),
        ({"source": None}, "Invalid request: missing source parameter"),
        ({"target": ""}, "Invalid request: missing target parameter"),
        ({"q": ["a", 5]}, "Invalid request: q parameter must be a string or a list of strings"),
        ({"target": ["de"]}, "Invalid request: target parameter must be a string"),
        ({"source": "ja"}, "ja is not supported"),
        ({"target": "auto"}, "auto is not supported"),
        ({"source": "fr"}, "German (de) is not available as a target language from French (fr)"),
        ({"format": "pdf"}, "pdf format is not supported"),
        ({"alternatives": "many"}, "Invalid request: alternatives parameter is not a number"),
        ({"alternatives": 11}, "Invalid request: alternatives parameter must be <= 10"),
        ({"glossary": "terms.csv"}, "Invalid request: glossary must be an object with at most 200 words up to 200"),
        ({"glossary": dict.fromkeys(map(str, range(201)), "a")}, "Invalid request: glossary must be"),
        ({"glossary": '{"a": 5}'}, "Invalid request: glossary must be"),
        ({"q": "\ud800"}, "Invalid JSON format"),
        ({"q": ">>ja<< A dog.", "target": "fr"}, "line 1: unknown target language `ja`"),
    ],
)
def test_wrong_fields(server, fields, message):
    status, body, _ = server.ask("/translate", EN_DE | {"q": "A dog."} | fields)
    assert (status, list(body)) == (400, ["error"]) and body["error"].startswith(message)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.pdf", b"%PDF-", "Invalid request: file format not supported"),
        ("", b"", "Invalid request: empty file"),
        ("a.txt", "ok\nKäse".encode("cp1252"), "a.txt, line 2: not UTF-8 text"),
        ("a.txt", b"PK\x03\x04", "a.txt: this is an archive"),
        ("a.html", b"%PDF-1.4", "a.html: this is PDF"),
    ],
)
def test_wrong_files(server, name, content, message):
    status, body, _ = server.ask("/translate_file", *multipart(EN_DE, name, content))
    assert status == 400 and body["error"].startswith(message)


def test_the_other_routes(server):
    assert server.ask("/health").body == {"status": "ok"}
    assert ".txt" in server.ask("/frontend/settings").body["supportedFilesFormat"]
    assert server.ask("/translate_file", EN_DE).body == {"error": "Invalid request: missing file parameter"}
    assert [server.ask(path).status for path in ("/translate", "/docs", "/download_file/a")] == [405, 404, 404]
    paths = server.ask("/openapi.json").body["paths"]
    described = paths["/translate"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    assert set(described["required"]) == {"q", "source", "target"}
    assert {"/detect", "/languages", "/translate_file", "/health"} < set(paths)
