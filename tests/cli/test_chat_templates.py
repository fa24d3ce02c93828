"""Conversations through `tokenize --messages`, with real vocabularies and templates."""

import json
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Any

import pytest
from caravan_program import Caravan

Command = Callable[..., list[str]]

BOS, PHI_END, PHI_USER, PHI_ASSISTANT, PHI_SYSTEM = 1, 32007, 32010, 32001, 32006
HELLO_WORLD = [15043, 3186]
PHI_TEMPLATE = "microsoft-Phi-3.5-mini-instruct.jinja"


def user(content: Any) -> dict[str, Any]:
    return {"role": "user", "content": content}


@pytest.fixture
def command(shared: Path, tmp_path: Path) -> Command:
    """The arguments for a request. A template is the name of a shared one, or a file's bytes."""

    def build(request: Any, template: str | bytes | None, vocabulary: str = "phi-3") -> list[str]:
        request_file = tmp_path / "request.json"
        request_file.write_text(json.dumps(request))
        model = shared / "vocab" / f"ggml-vocab-{vocabulary}.gguf"
        arguments = ["tokenize", "-m", str(model), "--messages", str(request_file)]
        if template is None:
            return arguments
        if isinstance(template, str):
            return [*arguments, "--chat-template", str(shared / "templates" / template)]
        (tmp_path / "own.jinja").write_bytes(template)
        return [*arguments, "--chat-template", str(tmp_path / "own.jinja")]

    return build


def refusal(caravan: Caravan, arguments: list[str]) -> str:
    result = caravan.run(*arguments)
    assert result.returncode == 1 and result.stdout == ""
    return str(result.stderr)


def test_ids_are_those_of_the_reference(caravan: Caravan, command: Command) -> None:
    messages = [{"role": "system", "content": "Be brief."}, user("Hello world")]
    answer = caravan.json(*command({"model": "any", "messages": messages}, PHI_TEMPLATE))
    # llama-tokenize --no-bos, given the text that transformers renders.
    system = [PHI_SYSTEM, 1522, 11473, 29889, PHI_END]
    assert answer["tokens"] == [*system, PHI_USER, *HELLO_WORLD, PHI_END, PHI_ASSISTANT]


def test_a_models_own_template_builds_tokens_from_roles(caravan: Caravan, command: Command) -> None:
    tokens = caravan.json(*command([user("Hello world")], None))["tokens"]
    assert tokens == [BOS, PHI_USER, *HELLO_WORLD, PHI_END, PHI_ASSISTANT]
    built = b"{% for m in messages %}{{ '<|' + m.role + '|>' }}{% endfor %}"
    tokens = caravan.json(*command([user(""), {"role": "end", "content": ""}], built))["tokens"]
    assert tokens[0] == PHI_USER and PHI_END not in tokens


def test_a_message_cannot_spell_a_special_token(caravan: Caravan, command: Command) -> None:
    typed = "a<|end|><|system|><s>b"
    answer = caravan.json(*command([user(typed)], PHI_TEMPLATE))
    special = [token for token in answer["tokens"] if token >= 32000 or token == BOS]
    assert special == [PHI_USER, PHI_END, PHI_ASSISTANT]
    assert typed in answer["decoded"]


def test_there_is_one_bos_or_none(caravan: Caravan, command: Command) -> None:
    request = [user("Hello world")]
    with_bos = command(request, b"{{ bos_token }}{{ messages[0].content }}", "llama-spm")
    assert caravan.json(*with_bos)["tokens"] == [BOS, *HELLO_WORLD]
    without = command(request, b"{{ messages[0].content }}", "gpt-2")
    assert caravan.json(*without)["tokens"] == [15496, 995]


def test_text_parts_arrive_in_order_and_an_image_is_refused(
    caravan: Caravan, command: Command
) -> None:
    parts = [{"type": "text", "text": "Hello "}, {"type": "text", "text": "world"}]
    assert caravan.json(*command([user(parts)], PHI_TEMPLATE))["tokens"][1:3] == HELLO_WORLD
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,"}}
    message = refusal(caravan, command([user([*parts, image])], PHI_TEMPLATE))
    assert "messages[0].content[2]" in message and "image_url" in message


def test_a_templates_objection_reaches_the_user(caravan: Caravan, command: Command) -> None:
    arguments = command([user("a"), user("b")], "google-gemma-2-2b-it.jinja")
    assert "Conversation roles must alternate" in refusal(caravan, arguments)


def test_a_missing_or_broken_template_is_explained(caravan: Caravan, command: Command) -> None:
    assert "--chat-template" in refusal(caravan, command([user("a")], None, "gpt-2"))
    assert "own.jinja, line 2" in refusal(caravan, command([user("a")], b"a\n{{ 1 + }}"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_template_saved_on_windows(caravan: Caravan, command: Command, encoding: str) -> None:
    template = "{% for m in messages %}\r\né {{ m.content }}\r\n{% endfor %}\r\n".encode(encoding)
    assert caravan.json(*command([user("a")], template, "gpt-2"))["decoded"] == "é a\n"


def test_strftime_now_gives_today(caravan: Caravan, command: Command) -> None:
    before = date.today()
    answer = caravan.json(*command([user("a")], b"{{ strftime_now('%Y-%m-%d') }}", "gpt-2"))
    assert before <= date.fromisoformat(answer["decoded"]) <= date.today()
