import re

import yaml
from make_reference import PAGE, refreshed

from nmt.config.schema import Config

TEXT = PAGE.read_text("utf-8")


def test_the_page_is_current():
    assert refreshed(TEXT) == TEXT, "run `python scripts/make_reference.py`"


def test_a_lost_or_edited_row_is_put_right():
    edited = re.sub(r"\| `seed` .*\n", "", TEXT).replace("| `decode.beam` |", "| `decode.width` |")
    assert refreshed(edited) == refreshed(TEXT) != edited


def test_every_section_has_a_table():
    assert set(Config.model_fields) <= set(re.findall(r"(?m)^\| `(\w+)", TEXT))


def test_the_defaults_marked_chosen_are_those_that_a_run_fills_in(trained_run):
    saved = yaml.safe_load((trained_run / "config.yaml").read_bytes())
    rows = re.findall(r"(?m)^\| `(\w+)\.(\w+)` \|[^|]+\| (chosen|none) \|", TEXT)
    given = {"valid", "test", "max_steps"}
    marked = {(section, key): default == "chosen" for section, key, default in rows if key not in given}
    assert marked
    assert marked == {(section, key): key in saved[section] for section, key in marked}, "correct `STAY_OFF`"
