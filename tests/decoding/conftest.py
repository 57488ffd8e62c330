import pytest

from nmt import Translator
from tests.toys import save_toy


@pytest.fixture
def load(tmp_path_factory):
    """Makes a Translator of toy models, in fp32 unless told otherwise.

    With `ids=True` a translation's text lists its ids, since a random model's pieces are not those that its text
    would be encoded into.
    """

    def load(*models, ids=False, precision="fp32", device="cpu", **info):
        folders = [save_toy(tmp_path_factory.mktemp("toy"), model, **info) for model in models]
        translator = Translator.load(*folders, device=device, precision=precision)
        if ids:
            translator.tokenizer.decode = lambda sentences: [" ".join(map(str, ids)) for ids in sentences]
        return translator

    return load


@pytest.fixture
def trained(trained_run):
    return Translator.load(trained_run, device="cpu", precision="fp32")
