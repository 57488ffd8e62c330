import re
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "scripts" / "make_sample.py"


def test_the_script_writes_the_sample_that_ships(sample, tmp_path):
    subprocess.run([sys.executable, SCRIPT, tmp_path], check=True)
    assert {p.name: p.read_bytes() for p in tmp_path.iterdir()} == {p.name: p.read_bytes() for p in sample.iterdir()}


def test_every_test_sentence_is_a_new_combination_of_known_words(sample):
    def bigrams(text):
        words = re.findall(r"\w+", text.lower())
        return {(words[index - 1], word) for index, word in enumerate(words) if index}

    train, test = ((sample / f"{split}.en").read_text() for split in ("train", "test"))
    seen = bigrams(train)
    assert set(test.split()) <= set(train.split())
    assert all(bigrams(line) - seen for line in test.splitlines())
