import pysubs2
import pytest

from nmt.text.direction import Direction
from tests.documents.translators import lines, shout, translate


def srt(*texts, pause=0):
    times = [(at * (1 + pause), at * (1 + pause) + 1) for at in range(len(texts))]
    cues = (
        f"00:00:{start:02},000 --> 00:00:{end:02},000\n{text}\n"
        for (start, end), text in zip(times, texts, strict=True)
    )
    return "\n".join(f"{number}\n{cue}" for number, cue in enumerate(cues, 1))


@pytest.mark.parametrize(
    ("cues", "expected"),
    [
        (["We went to", "Paris with\nMr.", "Smith."], ["We went to Paris with Mr. Smith."]),
        (["It ran. Then we", "went home.", "Good."], ["It ran.", "Then we went home.", "Good."]),
        (["- Who is it\n- A dog", "with a hat."], ["Who is it", "A dog with a hat."]),
        (["[barking]", "A dog", "ANNA: Yes."], ["[barking]", "A dog", "ANNA: Yes."]),
        (["{\\an8}<i>A dog</i>", "<i>is\nhere.</i>"], ["A dog is here."]),
        (["Row your boat", "Down the stream"], ["Row your boat", "Down the stream"]),
        (["狗在", "跑。"], ["狗在跑。"]),
    ],
)
def test_a_sentence_is_one_line_and_a_copy_is_divided_as_before(cues, expected):
    assert lines(srt(*cues), "srt") == expected
    assert translate(srt(*cues), "srt", str) == srt(*cues)


def test_a_long_pause_ends_a_sentence():
    assert lines(srt("A dog", "runs.", pause=9), "srt") == ["A dog", "runs."]


@pytest.mark.parametrize(
    ("cues", "output", "expected"),
    [
        (
            ["If it rains today,", "we stay here."],
            "Wenn es regnet, dann bleiben wir zu Hause.",
            ["Wenn es regnet,", "dann bleiben wir zu Hause."],
        ),
        (["<i>A dog</i>", "runs."], "一只狗在跑。", ["<i>一只狗</i>", "在跑。"]),
        (["<i>Thank\nyou</i>", "so much."], "Danke sehr.", ["<i>Danke</i>", "sehr."]),
        (["Thank you", "so much."], "Danke.", ["Danke.", "Danke."]),
        (["A <b>dog</b>", "is out."], 'Ein <g id="1">Hund da</g> ist.', ["Ein <b>Hund</b>", "<b>da</b> ist."]),
    ],
)
def test_a_translation_is_divided_among_the_cues(cues, output, expected):
    assert translate(srt(*cues), "srt", lambda _: output) == srt(*expected)


def test_a_blank_line_within_a_cue_and_none_after_it_lose_nothing():
    source = srt("a dog.\n\na cat.", "12").replace("cat.\n\n", "cat.\n")
    assert translate(source, "srt", shout) == source.upper()


def test_webvtt_keeps_its_styles_notes_voices_and_settings():
    page = """WEBVTT
Language: {}

STYLE
::cue(.red) {{ color: red }}

NOTE a dog

dog
00:01.000 --> 00:02.000 line:0 align:start
<v Anna>{}

00:02.000 --> 00:03.000
<v Bob><c.red>{}</c>
"""
    translations = {"A & B": "A < B", 'say<x id="1"/> hello': 'sag<x id="1"/> hallo'}
    result = translate(
        page.format("en", "A &amp; B", "say<00:02.500> hello"), "vtt", translations, Direction("en", "de")
    )
    assert result == page.format("de", "A &lt; B", "sag<00:02.500> hallo")
    assert len(pysubs2.SSAFile.from_string(result)) == 2


@pytest.mark.parametrize("text", ["Open C:\\new now.", "At 10:30:00.5 we go.", "12:30.5 - lunch", "12:30.5"])
def test_text_that_only_looks_like_a_time_or_a_code_stays(text):
    assert translate(srt(text), "srt", str) == srt(text)
