import pytest

from nmt import Translator


def test_it_draws_and_prints_the_translation(cli, trained_run, tmp_path):
    result = cli("attention", "--model", trained_run, "A king sings.", "--output", tmp_path / "map.png")
    assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines() == Translator.load(trained_run, precision="fp32").translate(["A king sings."])
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(("output", "message"), [("config.yaml", "ends in .png"), ("map.png", "holds no model")])
def test_wrong_paths_are_refused(cli, tmp_path, output, message):
    result = cli("attention", "--model", tmp_path, "A king sings.", "--output", tmp_path / output)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert not any(tmp_path.iterdir())
