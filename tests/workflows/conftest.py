import pytest

from cbr_fast.cli import main


@pytest.fixture
def cbr(capsys):
    """Runs the command, checks its exit status, and returns what it printed."""

    def run(*arguments, status=0):
        assert main(list(map(str, arguments))) == status, capsys.readouterr().err
        return "".join(capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def data_options(synthetic):
    return [
        "--features",
        synthetic / "features",
        "--annotations",
        synthetic / "annotations.json",
        "--rate",
        4,
    ]


@pytest.fixture(scope="session")
def model(data_options, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.safetensors"
    assert main(list(map(str, ["train", *data_options, "--out", path, "--set", "steps=300"]))) == 0
    return path
