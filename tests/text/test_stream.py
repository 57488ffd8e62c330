import random
from itertools import count, islice
from queue import Queue

import pytest

from nmt.errors import UserError
from nmt.text.stream import WINDOW_CHARACTERS, WINDOW_LINES, Windows


@pytest.mark.parametrize("prompt", [False, True])
def test_windows_hold_every_line_in_order_within_their_bounds(prompt):
    rng = random.Random(0)
    lines = ["x" * (rng.randrange(900_000) if rng.random() < 0.0005 else rng.randrange(5)) for _ in range(45_000)]
    seen = []
    for first_line, window in Windows(lines, len, prompt=prompt):
        assert first_line == len(seen)
        assert 0 < len(window) <= WINDOW_LINES
        assert sum(map(len, window[:-1])) < WINDOW_CHARACTERS
        seen += window
    assert seen == lines


def test_without_prompt_the_windows_are_full():
    windows = Windows(["a"] * (2 * WINDOW_LINES + 1), len, prompt=False)
    assert [len(window.lines) for window in windows] == [WINDOW_LINES, WINDOW_LINES, 1]


def test_endless_input_is_read_only_one_window_ahead():
    numbers = count()
    taken = list(islice(Windows(map(str, numbers), len, prompt=False), 2))
    assert taken[1].lines[0] == str(WINDOW_LINES)
    assert next(numbers) <= 3 * WINDOW_LINES + 1


def test_with_prompt_a_line_is_passed_on_before_the_next_arrives():
    typed = Queue()
    windows = iter(Windows(iter(lambda: typed.get(timeout=60), None), len, prompt=True))
    for number, line in enumerate(["a", "", "b"]):
        typed.put(line)
        assert next(windows) == (number, [line])
    typed.put(None)
    assert list(windows) == []


def test_an_error_in_reading_reaches_the_caller():
    def lines():
        yield "a"
        raise UserError("line 2 is bad")

    with pytest.raises(UserError, match="line 2 is bad"):
        list(Windows(lines(), len, prompt=False))
