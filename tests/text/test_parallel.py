import pytest

from nmt.errors import UserError
from nmt.text.parallel import read_parallel


def test_only_blank_lines_may_be_spare(tmp_path):
    a, b, c = (tmp_path / name for name in "abc")
    a.write_text("1\n\n3\n\n \n")
    b.write_text("4\n5\n\n")
    c.write_text("6\n7\n8\n9")
    beside = [("source", ["x", "y", "z", ""])]
    assert read_parallel([a, b], "utf-8", beside) == [["x", "y", "z"], ["1", "", "3"], ["4", "5", ""]]
    with pytest.raises(UserError, match=r"/b has 3 lines but .*/c has 4"):
        read_parallel([a, b, c], "utf-8")
    with pytest.raises(UserError, match="/b has 3 lines but source has 4"):
        read_parallel([b], "utf-8", [("source", list("wxyz"))])
