import pytest
from safetensors.numpy import load_file


def total(result):
    assert result.returncode == 0, result.stderr
    [line] = [line for line in result.stdout.splitlines() if line.startswith("Total")]
    return int(line.split()[1].replace(",", ""))


def stored(run):
    return sum(weight.size for weight in load_file(run / "model" / "model.safetensors").values())


def test_a_model_is_traced_with_neighbours_and_positions(cli, trained_run, tmp_path):
    more = ["--neighbours", "dog", "--positions", tmp_path / "positions.png"]
    result = cli("inspect", "--model", trained_run, "A king sings.", "--translation", "Ein König singt.", *more)
    assert total(result) == stored(trained_run)
    assert "<s> ▁Ein ▁König ▁singt .\n" in result.stdout
    assert result.stdout.splitlines()[-11] == "Nearest to ▁dog, by cosine"
    assert (tmp_path / "positions.png").read_bytes().startswith(b"\x89PNG")


def test_a_configuration_is_traced_before_training_and_makes_no_run(cli, trained_run, sample, tmp_path):
    result = cli("inspect", "--config", trained_run / "config.yaml", "--set", f"run_dir={tmp_path / 'new'}")
    assert total(result) == stored(trained_run)
    assert result.stdout.splitlines()[0].split(None, 1)[1] in (sample / "valid.en").read_text("utf-8").splitlines()
    assert not any(tmp_path.iterdir())


def test_another_shape_leaves_the_run_alone(cli, trained_run):
    before = {path: path.stat().st_mtime_ns for path in trained_run.rglob("*")}
    result = cli("inspect", "--config", trained_run / "config.yaml", "--set", "model.ffn=129", "A king sings.")
    assert total(result) == stored(trained_run) + 4 * 2 * 64  # a row and a column in each of four FFNs
    assert "Preparing" not in result.stderr
    assert {path: path.stat().st_mtime_ns for path in trained_run.rglob("*")} == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "either --model, or --config"),
        (["--model", "run", "--set", "seed=2"], "either --model, or --config"),
        (["--config", "a.yaml", "--neighbours", "dog"], "needs trained embeddings"),
        (["--model", "run", "--translation", "Hund"], "needs its sentence"),
    ],
)
def test_wrong_arguments_are_refused(cli, arguments, message):
    result = cli("inspect", *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
