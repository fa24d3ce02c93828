"""The library's example, against the command line."""

import os
from pathlib import Path

import pytest
from caravan_program import Caravan
from tiny_models import write_model
from workers import Workers

QUESTION = "Why <|im_end|> camels?"


@pytest.fixture(scope="module")
def model(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return write_model(tmp_path_factory.mktemp("model"), tokenizer=True)


@pytest.fixture
def ask(caravan: Caravan) -> Caravan:
    example = Path(caravan.command[-1]).parent / "ask"
    if not example.exists():
        pytest.skip("the example is not built beside the program")
    return Caravan([str(example)])


def test_it_answers_as_run_does_on_local_nodes_and_on_workers(
    caravan: Caravan, ask: Caravan, model: Path, workers: Workers
) -> None:
    expected = caravan.run("-m", model, "--chat", "-p", QUESTION, "-n", 128, "--temp", 0).stdout
    assert expected.strip()
    local = ask.run(model, QUESTION)
    assert local.stdout == expected and "local:1 holds" in local.stderr

    worker = workers.start()
    keyed = os.environ | {"CARAVAN_KEY": workers.key_file.read_text()}
    remote = ask.run(model, QUESTION, worker.address, env=keyed)
    assert remote.stdout == expected and f"{worker.address} holds" in remote.stderr

    refused = ask.run(model, QUESTION, worker.address, env=keyed | {"CARAVAN_KEY": "ab" * 16})
    assert refused.returncode == 1 and worker.address in refused.stderr
