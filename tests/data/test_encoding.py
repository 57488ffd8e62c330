import random

import numpy as np
import pytest

from nmt.data import encoding
from nmt.errors import RunError
from nmt.text.tokenizer import train_tokenizer


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setattr(encoding, "BYTES_PER_WORKER", 1)
    monkeypatch.setattr(encoding, "MAX_WORDS", 20)
    rng = random.Random(1)
    parts = ["dog", "the", " ", " ", "  ", "▁", "語", "\u00a0", "<s>", "x" * 40, "."]
    lines = ["".join(rng.choices(parts, k=rng.randrange(12))).strip() or "a" for _ in range(1250)]
    tokenizer = train_tokenizer(lines[:200], 350)
    (tmp_path / "tokenizer.model").write_bytes(tokenizer.model)
    paths = [tmp_path / str(number) for number in range(5)]
    for number, path in enumerate(paths):
        path.write_bytes("\n".join(lines[250 * number :][:250]).encode())
    return tmp_path, paths, np.concatenate(tokenizer.encode(lines))


@pytest.mark.parametrize("cores", [1, 2])
def test_the_ids_are_the_tokenizers(files, cores):
    model, paths, expected = files
    ids = [np.fromfile(encoding.ids_path(path), np.uint16) for path in encoding.encode_files(model, paths, cores)]
    assert np.array_equal(np.concatenate(ids), expected)


def test_a_workers_failure_is_reported(files):
    model, paths, _ = files
    encoding.ids_path(paths[3]).mkdir()
    with pytest.raises(RunError, match="Is a directory"):
        list(encoding.encode_files(model, paths, 2))
