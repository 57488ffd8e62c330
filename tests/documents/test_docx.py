import zipfile
from io import BytesIO
from pathlib import Path

import docx
from bench.document_outlines import outline
from lxml import etree

from tests.documents.translators import lines, run, shout, translate, word_document

PICTURE = str(Path(__file__).parents[2] / "docs" / "attention.png")


def field(instruction, result):
    step = '<w:r><w:fldChar w:fldCharType="{}"/></w:r>'.format
    return f"{step('begin')}<w:r><w:instrText>{instruction}</w:instrText></w:r>{step('separate')}{result}{step('end')}"


def texts(data, part="document"):
    root = etree.fromstring(zipfile.ZipFile(BytesIO(data)).read(f"word/{part}.xml"))
    return "".join(text.text or "" for text in root.iter("{*}t", "{*}delText"))


def test_a_sentence_across_runs_is_whole_and_formatting_follows_its_words():
    spelling = '<w:proofErr w:type="spellStart"/>'
    body = run("The b") + spelling + run("ig ", '<w:lang w:val="en-GB"/>') + run("dog", "<w:b/>") + run(" sleeps.")
    translations = {'The big <g id="1">dog</g> sleeps.': 'Es schläft der große <g id="1">Hund</g>.'}
    [paragraph] = docx.Document(
        BytesIO(translate(word_document(f"<w:p>{body}</w:p>"), "docx", translations))
    ).paragraphs
    assert [(each.text, each.bold) for each in paragraph.runs] == [
        ("Es schläft der große ", None),
        ("Hund", True),
        (".", None),
    ]


def test_styles_tables_lists_headers_and_pictures_stay():
    document = docx.Document()
    document.add_heading("dogs", 1)
    document.add_paragraph("a dog\tbarks", "List Bullet").add_run().add_picture(PICTURE)
    document.add_table(1, 1).cell(0, 0).text = "a cat"
    document.sections[0].header.paragraphs[0].text = "pets"
    document.save(saved := BytesIO())
    data = translate(saved.getvalue(), "docx", shout)
    result = docx.Document(BytesIO(data))
    assert [(p.text, p.style.name) for p in result.paragraphs] == [
        ("DOGS", "Heading 1"),
        ("A DOG\tBARKS", "List Bullet"),
    ]
    assert (result.tables[0].cell(0, 0).text, result.sections[0].header.paragraphs[0].text) == ("A CAT", "PETS")
    assert outline(data, "docx").structure == outline(saved.getvalue(), "docx").structure
    assert result.styles.element.xpath("//w:rPrDefault//w:lang/@w:val") == ["de"]


def test_footnotes_text_boxes_links_and_fields():
    box = f"<w:r><w:pict><w:txbxContent><w:p>{run('box')}</w:p></w:txbxContent></w:pict></w:r>"
    body = (
        f'<w:p>{box}{run("see")}<w:r><w:footnoteReference w:id="1"/></w:r>{run(" page ")}{field("PAGE", run("iv"))}'
        f"{run(' of ')}{field('HYPERLINK dog', run('the dog'))}<w:del><w:r><w:delText>old</w:delText></w:r></w:del>"
        f"""<w:ins>{run(" now ")}</w:ins>{run("ls", '<w:rStyle w:val="VerbatimChar"/>')}</w:p>"""
    )
    source = word_document(body, footnotes=f'<w:footnote w:id="1"><w:p>{run("a note")}</w:p></w:footnote>')
    result = translate(source, "docx", shout)
    assert lines(source, "docx")[0].startswith('see<x id="1"/> page {2} of <g id="3">the dog</g>')
    assert (texts(result), texts(result, "footnotes")) == ("BOXSEE PAGE iv OF THE DOGold NOW ls", "A NOTE")
    assert outline(result, "docx").structure == outline(source, "docx").structure


def test_a_bookmark_starts_before_it_ends_and_a_simple_link_is_translated():
    body = (
        f'{run("a ")}<w:bookmarkStart w:id="1"/>{run("big")}<w:bookmarkEnd w:id="1"/>{run(" ")}'
        f'<w:fldSimple w:instr=" HYPERLINK dog">{run("dog")}</w:fldSimple>'
    )
    translations = {
        'a <g id="1"></g>big<x id="2"/> <g id="3">dog</g>': '<g id="3">Hund</g> <x id="2"/>groß<g id="1"></g>'
    }
    result = translate(word_document(f"<w:p>{body}</w:p>"), "docx", translations)
    [paragraph] = docx.Document(BytesIO(result)).paragraphs
    children = [etree.QName(child).localname for child in paragraph._p]
    assert children == ["fldSimple", "r", "bookmarkStart", "r", "bookmarkEnd"]
    assert texts(result) == "Hund groß"
