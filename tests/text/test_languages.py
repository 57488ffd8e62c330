import pytest

from nmt.text.languages import language_code, language_distance, same_language, uses_spaces


@pytest.mark.parametrize(
    ("code", "spellings"),
    [
        ("en", ["EN-us", "en_GB", "eng", "eng_Latn", "English", " ENGLISH ", "English (US)", "English (en-GB)"]),
        ("de", ["deu", "ger", "German", "Deutsch"]),
        ("zh", ["zh-CN", "zho_Hans", "cmn", "Chinese (Traditional)", "中文"]),
        ("no", ["nb", "nob", "Norwegian"]),
        ("he", ["iw", "heb"]),
        ("id", ["ind", "indonesian"]),
        ("bbc", ["toba_batak"]),
        ("src", ["SRC"]),
    ],
)
def test_spellings(code, spellings):
    assert {language_code(name) for name in spellings} == {code}
    assert all(same_language(code, name) for name in spellings)


@pytest.mark.parametrize(
    ("a", "b"),
    [("en", "de"), ("id", "min"), ("hr", "sr"), ("nb", "nn"), ("src", "sc"), ("src", "tgt"), ("en", "English is hard")],
)
def test_different_languages(a, b):
    assert not same_language(a, b)


def test_a_member_of_a_macrolanguage_has_its_code():
    assert [language_code(name) for name in ("yue", "wuu", "arz")] == ["zh", "zh", "ar"]


@pytest.mark.parametrize("name", ["Source", "", "x", "??", "a (b)", "English (notes)", "en-a", "zh-min-nan-x"])
def test_an_unknown_name_is_no_error(name):
    assert language_code(name) == name.lower()


def test_distance():
    assert sorted(["pt-PT", "pt", "pt_br"], key=lambda tag: language_distance("pt-BR", tag)) == ["pt_br", "pt", "pt-PT"]
    assert language_distance("pt", "pt-BR") == language_distance("pt", "pt-PT")
    assert language_distance("zh-Hant", "zh-TW") < language_distance("zh-Hant", "zh")
    assert language_distance("zh-Hant", "zh-CN") is None


def test_spaces_between_sentences():
    assert [uses_spaces(name) for name in ("zho_Hans", "yue", "Japanese", "ko", "de", "tgt")] == [False] * 3 + [
        True
    ] * 3
