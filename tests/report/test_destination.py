import pytest

from nmt.errors import UserError
from nmt.report.destination import PAGE, check_destination, write


@pytest.mark.parametrize("name", ["config.yaml", "link.html", "absent/a.html", "config.yaml/a.html", "folder.html"])
def test_a_place_that_must_not_or_cannot_be_written_is_refused(name, tmp_path):
    (tmp_path / "config.yaml").touch()
    (tmp_path / "link.html").symlink_to("config.yaml")
    (tmp_path / "folder.html").mkdir()
    with pytest.raises(UserError, match="name a file"):
        check_destination(tmp_path / name, PAGE)


def test_a_link_stays_one(tmp_path):
    (tmp_path / "latest.html").symlink_to("monday.HTML")
    check_destination(tmp_path / "latest.html", PAGE)
    write(tmp_path / "latest.html", b"page")
    assert (tmp_path / "latest.html").is_symlink()
    assert (tmp_path / "monday.HTML").read_bytes() == b"page"
