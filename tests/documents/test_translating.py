"""Documents through a model, from the command line and from Python."""

import gzip
from typing import get_args

import pytest
from bench.document_outlines import outline

import nmt
from nmt.cli.translate import InputFormat
from nmt.documents.formats import FORMATS
from nmt.model_dir import ModelInfo, StoredModel, save_model
from nmt.text.model_languages import Languages
from nmt.text.sentences import SegmentLimits
from nmt.tokenizer.extension import add_marks
from tests.documents.translators import SAMPLES, TEXTS
from tests.toys import save_toy, toy_tokenizer, toy_transformer


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A random model, which writes any signs and loses every placeholder."""
    return save_toy(tmp_path_factory.mktemp("toy"), toy_transformer())


@pytest.fixture(scope="module")
def translator(model):
    return nmt.Translator.load(model, device="cpu", precision="fp32")


def test_the_command_line_offers_every_format():
    assert get_args(InputFormat) == ("lines", *FORMATS)


@pytest.mark.parametrize("format", SAMPLES)
def test_the_structure_survives_a_random_model(translator, format):
    shares = []
    result = nmt.translate_document(translator, SAMPLES[format], format, beam=1, progress=shares.append)
    before, after = outline(SAMPLES[format], format), outline(result.content, format)
    assert after.structure == before.structure
    assert after.text != before.text
    assert shares[-1] == 1


def test_the_command_translates_a_document_with_a_memory_and_counts_warnings(cli, model, tmp_path):
    messages = 'msgid "The dog runs."\nmsgstr ""\n\nmsgid "A cat sees dogs."\nmsgstr ""\n'
    (tmp_path / "app.POT.gz").write_bytes(gzip.compress(messages.encode()))
    (tmp_path / "memory.tsv").write_text("en\tde\nThe dog runs.\tDer Hund rennt.\n")
    files = ["--input", "app.POT.gz", "--output", "de.po", "--memory", "memory.tsv"]
    result = cli("translate", "--model", model, *files, "--device", "cpu", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    _, match, machine = (tmp_path / "de.po").read_text("utf-8").split("\n\n")
    assert (
        match == '# nmt: match from the translation memory\n#, fuzzy\nmsgid "The dog runs."\nmsgstr "Der Hund rennt."'
    )
    assert machine.startswith("# nmt: machine translation\n")
    assert ("1 of 2 texts may be translated wrongly" in result.stderr) == (machine.count("# nmt: ") > 1)


def test_the_command_reads_standard_input_in_a_named_format(cli, model):
    result = cli("translate", "--model", model, "--input-format", "srt", "--device", "cpu", input=SAMPLES["srt"])
    assert outline(result.stdout, "srt").structure == outline(SAMPLES["srt"], "srt").structure


def test_warnings_are_counted(model, tmp_path, caplog):
    (tmp_path / "a.html").write_text("<p>A <code>x</code> runs.<p>A cat.")
    memory = {"A {1} runs.": "Es rennt.", "A cat.": "Eine Katze."}
    nmt.translate_file(model, tmp_path / "a.html", tmp_path / "b.html", memory=memory, device="cpu")
    assert "1 of 2 texts may be translated wrongly" in caplog.text


def test_a_memory_match_is_marked_in_xliff_and_a_term_is_used(translator):
    memory = {'The café sees <g id="1">a <x id="2"/> dog</g> & a cat.': 'Es sieht <g id="1">Hund <x id="2"/></g>.'}
    content = nmt.translate_document(translator, TEXTS["xliff"], "xliff", memory=memory).content
    assert 'state-qualifier="exact-match">Es sieht <g id="7">Hund <x id="8"/></g>.</target>' in content
    assert "Wauwau" in nmt.translate_document(translator, "<p>A dog", "html", glossary={"dog": "Wauwau"}).content


def test_a_model_of_several_languages_follows_the_file_or_the_options(tmp_path):
    names = ("en", "de", "fr")
    tokenizer, languages = add_marks(toy_tokenizer(), [], names), Languages(names, names, pretrained=names)
    info = ModelInfo(*languages.overall, SegmentLimits(50, 1), 1, 1, 1, languages=languages)
    save_model(StoredModel(toy_transformer(len(tokenizer)), tokenizer, info), tmp_path)
    translator = nmt.Translator.load(tmp_path, device="cpu", precision="fp32")
    [french] = translator.translate(["A dog"], source_lang="en", target_lang="fr")
    assert [french] != translator.translate(["A dog"], source_lang="en", target_lang="de")
    stated = '<xliff version="2.0" srcLang="en-US" trgLang="fr-FR"><segment><source>A dog</source></segment></xliff>'
    assert (
        outline(nmt.translate_document(translator, stated.encode(), "xliff").content, "xliff").text[0]
        == (
            outline(
                nmt.translate_document(translator, stated.encode(), "xliff", memory={"A dog": french}).content, "xliff"
            ).text[0]
        )
    )
    assert '<html lang="fr">' in nmt.translate_document(translator, "<html>A dog", "html", target_lang="fr").content
    with pytest.raises(nmt.UserError, match="its target language is fr-FR"):
        nmt.translate_document(translator, stated, "xliff", target_lang="de")
    with pytest.raises(nmt.UserError, match="several target languages"):
        nmt.translate_document(translator, "A dog", "html")


@pytest.mark.parametrize(
    ("input", "content", "output", "options", "complaint"),
    [
        ("a.pdf", b"%PDF-1.7", "b.pdf", {}, "a.pdf: this is PDF"),
        ("a.txt", b"%PDF-1.7", "b.txt", {}, "a.txt: this is PDF"),
        ("a.xlsx", b"PK", "b.xlsx", {}, "a.xlsx: this is a spreadsheet"),
        ("a.json", b"{}", "b.json", {}, "a.json: this is JSON.*--input-format lines"),
        ("a.xlf", b"<xliff>", "b.xlf", {}, "a.xlf, line 1: not valid XML"),
        ("a.md", b"A dog", "b.html", {}, "does not convert"),
        ("a.html", b"A dog", "b.txt", {}, "does not convert"),
        ("a.txt", b"A dog", "b.docx", {}, "does not convert"),
        ("a.md", b"A dog", "b.md", {"format": "jsonl"}, "--format jsonl is not for documents"),
        ("a.md", b"A dog", "b.md", {"nbest": 2}, "--nbest is not for documents"),
        ("a.md", b"A dog", "b.md", {"input_format": "pdf"}, "unknown input format"),
        ("a.md", b"A dog", "b.md", {"target_lang": "fr"}, "fr"),
    ],
)
def test_a_refusal_overwrites_nothing(model, tmp_path, input, content, output, options, complaint):
    (tmp_path / input).write_bytes(content)
    (tmp_path / output).write_text("earlier")
    with pytest.raises(nmt.UserError, match=complaint):
        nmt.translate_file(model, tmp_path / input, tmp_path / output, device="cpu", **options)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {input: content, output: b"earlier"}


def test_any_file_can_still_be_translated_as_lines(model, translator, tmp_path):
    (path := tmp_path / "a.srt").write_bytes(SAMPLES["srt"])
    nmt.translate_file(model, path, path, input_format="lines", device="cpu", precision="fp32")
    assert path.read_text("utf-8").split("\n")[:-1] == translator.translate(TEXTS["srt"].splitlines())


def test_only_a_document_that_keeps_its_source_is_translated_in_place(model, tmp_path):
    for format in ("html", "po"):
        (tmp_path / f"a.{format}").write_bytes(SAMPLES[format])
    (tmp_path / "link.html").symlink_to("a.html")
    with pytest.raises(nmt.UserError, match="this is the input"):
        nmt.translate_file(model, tmp_path / "a.html", tmp_path / "link.html", device="cpu")
    assert (tmp_path / "a.html").read_bytes() == SAMPLES["html"]
    nmt.translate_file(model, tmp_path / "a.po", tmp_path / "a.po", device="cpu", beam=1)
    assert b"# nmt: " in (tmp_path / "a.po").read_bytes()


def test_the_encoding_holds_for_the_memory_too(model, tmp_path):
    (tmp_path / "a.md").write_bytes("# Café".encode("cp1252"))
    (memory := tmp_path / "memory.tsv").write_bytes("en\tde\nCafé\tCafés\n".encode("cp1252"))
    nmt.translate_file(model, tmp_path / "a.md", tmp_path / "b.md", encoding="cp1252", memory=memory, device="cpu")
    assert (tmp_path / "b.md").read_text("utf-8") == "# Cafés"
