import re
import shlex
import sys
import tomllib
from pathlib import Path

import pytest

from nmt.errors import UserError, import_extra

ROOT = Path(__file__).parents[1]
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]


@pytest.mark.parametrize("extra", ["xlsx", "ja"])
def test_a_missing_extra_names_its_own_packages_and_this_python(extra):
    with pytest.raises(UserError) as refusal:
        import_extra("not_installed", extra)
    command = re.findall(r"`(.*?)`", str(refusal.value))[0]
    assert shlex.split(command) == [sys.executable, "-m", "pip", "install", *EXTRAS[extra]]


def test_the_manual_lists_every_extra():
    listed = re.findall(r"(?m)^\| `(\w+)` \|", (ROOT / "docs" / "install.md").read_text("utf-8"))
    assert sorted(listed) == sorted(EXTRAS)
