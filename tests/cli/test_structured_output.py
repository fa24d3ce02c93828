"""Samplers and grammars from the command line. A model with random weights walks a grammar at
random, so whatever it writes shows what the grammar lets through."""

import json
import re
from pathlib import Path
from typing import Any

import jsonschema
import pytest
from caravan_program import Caravan
from tiny_models import write_model

# Ids are bytes plus 3. These make a walk end soon, and try escapes.
BIASES = ",".join(f"{ord(letter) + 3}+{bias}" for letter, bias in zip('"]},\\', (5, 2, 2, 2, 3)))
WALK = ["--top-k", 0, "--top-p", 1, "--min-p", 0, "--temp", 1, "-l", BIASES]
PERSON = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "minLength": 2, "maxLength": 5},
        "age": {"type": "integer", "minimum": 18, "exclusiveMaximum": 120},
        "born": {"type": "string", "format": "date"},
        "id": {"type": "string", "format": "uuid"},
        "code": {"type": "string", "pattern": '^[é"\\\\]{2}-[0-9]$'},
        "tags": {"type": "array", "items": {"enum": ["a", 1.5, None, {"b": []}]}, "maxItems": 3},
    },
    "required": ["name", "age", "born", "id", "code", "tags"],
    "additionalProperties": False,
}


@pytest.fixture(scope="module")
def run(tmp_path_factory: pytest.TempPathFactory) -> list[object]:
    model = write_model(
        tmp_path_factory.mktemp("model"), tokenizer=True, max_position_embeddings=512
    )
    return ["run", "-m", model, "-p", "a", "-t", 1]


def check_answer(answer: Any, schema: Any) -> None:
    checker = jsonschema.FormatChecker(["date", "uuid", "ipv4", "ipv6", "email"])
    validator = jsonschema.Draft202012Validator(schema, format_checker=checker)
    assert validator.is_valid(json.loads(answer["text"])), (schema, answer["text"])


def test_an_answer_satisfies_its_schema_on_any_split(caravan: Caravan, run: list[object]) -> None:
    for seed in range(3):
        line = [*run, *WALK, "--seed", seed, "-j", json.dumps(PERSON)]
        answer = caravan.json(*line)
        check_answer(answer, PERSON)
    assert caravan.json(*line, "--local", 2, "--split", "tensor")["tokens"] == answer["tokens"]


@pytest.mark.parametrize("walks", [1, pytest.param(20, marks=pytest.mark.slow)])
def test_answers_to_the_official_schemas_are_valid(
    caravan: Caravan, run: list[object], shared: Path, walks: int
) -> None:
    files = sorted((shared / "json-schema").glob("*.json"))
    schemas = [group["schema"] for file in files for group in json.loads(file.read_bytes())]
    finished = 0
    for seed, schema in enumerate(schemas * walks):
        done = caravan.run(*run, *WALK, "--seed", seed, "-j", json.dumps(schema), "--json")
        answer = json.loads(done.stdout)
        if "error" in answer:
            assert done.returncode == 1 and "JSON Schema" in answer["error"]["message"]
        elif answer["finish_reason"] == "stop":
            check_answer(answer, schema)
            finished += 1
    assert finished > len(schemas) * walks * 0.6


def test_patterns_choices_and_grammars(caravan: Caravan, run: list[object]) -> None:
    assert re.fullmatch("[a,b][é-ü]", caravan.json(*run, "--regex", "[a,b][é-ü]")["text"])
    assert caravan.json(*run, "--choice", "yes, sir", "--choice", "no")["text"] in (
        "yes, sir",
        "no",
    )
    assert re.fullmatch(r"\d{3}!", caravan.json(*run, "--grammar", 'root ::= [0-9]{3} "!"')["text"])
    assert "only one" in caravan.error(2, *run, "--regex", "a", "--choice", "b")
    assert "uniqueItems" in caravan.error(1, *run, "-j", '{"uniqueItems": true}')


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_editors_save_them(
    caravan: Caravan, run: list[object], tmp_path: Path, encoding: str
) -> None:
    file = tmp_path / "constraint"
    file.write_bytes('# A word.\r\nroot ::= "é"\r\n'.encode(encoding))
    assert caravan.json(*run, "--grammar-file", file)["text"] == "é"
    file.write_bytes('{\r\n"const": "é"}\r\n'.encode(encoding))
    assert caravan.json(*run, "--json-schema-file", file)["text"] == '"é"'
    file.write_bytes('{"const": é}'.encode(encoding))
    assert f"{file} is not valid JSON" in caravan.error(1, *run, "--json-schema-file", file)


@pytest.mark.parametrize(
    "flags",
    [
        "--repeat-penalty 1.3 --repeat-last-n 16 --presence-penalty 0.5 --no-penalize-nl",
        "--top-k 0 --top-p 1 --min-p 0 --temp 3",
        "--mirostat 2 --mirostat-ent 3 --mirostat-lr 0.2",
        "--dry-multiplier 9 --dry-allowed-length 1 --dry-sequence-breaker x --top-k 2",
        "--samplers temperature;typ_p;xtc --typical 0.5 --xtc-probability 0.5 --dynatemp-range 0.5",
    ],
)
def test_samplers_change_the_answer_but_splits_do_not(
    caravan: Caravan, run: list[object], flags: str
) -> None:
    line = [*run, "-n", 40, "--seed", 1, "--ignore-eos"]
    tokens = caravan.json(*line, *flags.split())["tokens"]
    assert tokens != caravan.json(*line)["tokens"]
    assert (
        tokens == caravan.json(*line, *flags.split(), "--local", 2, "--split", "tensor")["tokens"]
    )


def test_biases_and_bans(caravan: Caravan, run: list[object]) -> None:
    line = [*run, "-n", 6, "--temp", 0, "-l", "100+200", "--logit-bias", "101+100"]
    assert caravan.json(*line)["tokens"] == [100] * 6
    assert caravan.json(*line, "-l", "100-inf")["tokens"] == [101] * 6
    assert "--tfs" in caravan.error(2, *run, "--tfs", 2)
    assert "99999" in caravan.error(1, *run, "-l", "99999+1")
