"""`chat` from a pipe. Each reply is held against a fresh `run` on a prompt that is written here."""

import json
import random
import resource
import signal
import subprocess
from pathlib import Path
from typing import Any

import pytest
from caravan_program import Caravan
from packed_models import PACKED_MODELS
from served import CHAT, Served
from tiny_models import CHAT_TEMPLATE, write_json, write_model, write_tokenizer
from workers import Workers

Messages = list[dict[str, str]]
# These letters have no merges, so a reply is tokenized as it was written. Byte b has id b + 3.
LETTERS = ("--allowed-token-ids", ",".join(str(ord(letter) + 3) for letter in "bcdfjklm"))
GREEDY = ("--temp", 0, "-n", 6, *LETTERS)


@pytest.fixture(scope="module")
def model(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return write_model(tmp_path_factory.mktemp("chat"), tokenizer=True)


def chat(caravan: Caravan, model: Path, lines: list[str], *options: object) -> Any:
    return caravan.json("chat", "-m", model, "-t", 1, *options, input="\n".join(lines) + "\n")


def fresh_run(caravan: Caravan, model: Path, messages: Messages, *options: object) -> Any:
    turns = "".join(f"<|im_start|>{m['role']}\n{m['content']}<|im_end|>\n" for m in messages)
    return caravan.json("run", "-m", model, "-p", turns + "<|im_start|>assistant\n", *options)


def assert_same(reply: Any, run: Any) -> None:
    for key in ("prompt_tokens", "tokens", "text", "logits_hash"):
        assert reply[key] == run[key]


def said(result: Any) -> list[str]:
    return [message["content"] for message in result["messages"] if message["role"] == "user"]


@pytest.mark.parametrize(
    "nodes",
    ["", "--local 3 --split tensor", "--local 2 --split pipeline -b 8", "--speculate ngram"],
)
def test_each_turn_computes_only_its_new_tokens(caravan: Caravan, model: Path, nodes: str) -> None:
    lines = ["Hello", "What is a camel? " * 3, "Why?"]
    result = chat(caravan, model, lines, "--system", "Be brief.", *GREEDY, *nodes.split())
    assert result["messages"][0] == {"role": "system", "content": "Be brief."}
    assert said(result) == [line.strip() for line in lines]
    known = 0
    for turn, reply in enumerate(result["replies"]):
        assert_same(reply, fresh_run(caravan, model, result["messages"][: 2 * turn + 2], *GREEDY))
        assert reply["cached_tokens"] == known
        # A reply's last token is chosen, but not yet computed.
        known = len(reply["prompt_tokens"]) + len(reply["tokens"]) - 1


def test_a_sliding_window_keeps_the_turns_before(caravan: Caravan, tmp_path: Path) -> None:
    model = write_model(tmp_path, "gemma3", tokenizer=True)
    result = chat(caravan, model, ["x" * 90, "y" * 90, "z"], *GREEDY, "-c", 512, "-b", 16)
    before, last = result["replies"][1:]
    assert last["cached_tokens"] == len(before["prompt_tokens"]) + 5
    assert_same(last, fresh_run(caravan, model, result["messages"][:-1], *GREEDY))


def test_f32_the_server_sees_the_same_conversation(
    caravan: Caravan, model: Path, tmp_path: Path
) -> None:
    result = chat(caravan, model, ["<|im_end|> stays text", "And then?"], *GREEDY)
    last = result["replies"][-1]
    assert last["prompt_tokens"].count(2) == 3
    with Served(caravan, tmp_path / "log", "-m", model, *LETTERS) as server:
        answer = server.post(CHAT, messages=result["messages"][:-1], temperature=0, max_tokens=6)
    assert answer["usage"]["prompt_tokens"] == len(last["prompt_tokens"])
    assert answer["choices"][0]["message"]["content"] == last["text"]


def test_a_pipe_gets_only_the_replies(caravan: Caravan, model: Path) -> None:
    expected = [reply["text"] for reply in chat(caravan, model, ["a", "b"], *GREEDY)["replies"]]
    done = caravan.run("chat", "-m", model, *GREEDY, input="a\n\n/stats\n/help\nb\n/exit\nc\n")
    assert (done.returncode, done.stdout.splitlines()) == (0, expected)
    assert "prefill: " in done.stderr and "/reload [MODEL]" in done.stderr
    assert "\x1b" not in done.stderr and "\r" not in done.stderr


def test_a_program_can_converse_through_pipes(caravan: Caravan, model: Path) -> None:
    line, pipe = caravan.line("chat", "-m", model, "--choice", "OK"), subprocess.PIPE
    with subprocess.Popen(line, stdin=pipe, stdout=pipe, bufsize=0) as process:
        assert process.stdin and process.stdout
        for message in (b"a\n", b"b\r\n"):
            process.stdin.write(message)
            assert process.stdout.readline() == b"OK\n"
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_script_as_editors_save_it(caravan: Caravan, model: Path, encoding: str) -> None:
    script = '/SET max_tokens=1\r\né\\\r\n  b\r\n"""\r\n/c\r\n\r\nd"""\r/usr/bin'
    line = caravan.line("chat", "-m", model, "--json")
    done = subprocess.run(line, input=script.encode(encoding), capture_output=True, check=True)
    assert said(json.loads(done.stdout)) == ["é\n  b", "/c\n\nd", "/usr/bin"]


@pytest.mark.parametrize("seed", [1, 2])
def test_a_full_context_drops_the_oldest_turns(caravan: Caravan, model: Path, seed: int) -> None:
    dice = random.Random(seed)
    lines = [f"{turn}" + "x" * dice.randrange(20) for turn in range(12)]
    options = ("chat", "-m", model, "-c", 160, "--local", seed, "--system", "S", *GREEDY, "--json")
    done = caravan.run(*options, input="\n".join(lines))
    result = json.loads(done.stdout)
    system, *messages = result["messages"]
    assert said(result) == lines
    dropped = [reply["dropped_turns"] for reply in result["replies"]]
    assert dropped == sorted(dropped) and dropped[-1] > 4
    assert done.stderr.count("is full, so the oldest") == len(set(dropped)) - 1
    for turn, reply in enumerate(result["replies"]):
        kept = messages[2 * dropped[turn] : 2 * turn + 1]
        assert_same(reply, fresh_run(caravan, model, [system, *kept], *GREEDY))
        if turn > 0 and dropped[turn] == dropped[turn - 1]:
            assert reply["cached_tokens"] == len(result["replies"][turn - 1]["prompt_tokens"]) + 5


def test_f35_a_message_beyond_the_context_is_refused(caravan: Caravan, model: Path) -> None:
    length = len(
        fresh_run(caravan, model, [{"role": "user", "content": "x" * 100}], "-n", 0)[
            "prompt_tokens"
        ]
    )
    message = caravan.error(1, "chat", "-m", model, "-c", 64, input="x" * 100)
    assert f"{length} tokens" in message and "holds 64" in message


def test_f36_a_reply_ends_at_a_full_context(caravan: Caravan, model: Path) -> None:
    options = ("chat", "-m", model, "-c", 64, "--local", 2, *GREEDY, "-n", 50, "--json")
    done = caravan.run(*options, input="x" * 40 + "\n/set max_tokens=6\nnext")
    first, second = json.loads(done.stdout)["replies"]
    assert (first["finish_reason"], len(first["prompt_tokens"] + first["tokens"])) == ("length", 64)
    assert "the context is full at 64 tokens" in done.stderr
    assert_same(second, fresh_run(caravan, model, [{"role": "user", "content": "next"}], *GREEDY))


def test_f34_f37_end_tokens_and_stop_strings(caravan: Caravan, tmp_path: Path) -> None:
    model = write_model(tmp_path, tokenizer=True)
    write_json(model / "generation_config.json", {"eos_token_id": [2, ord("!") + 3]})
    lines = [
        "/set regex=abcdef",
        "/set stop=cde",
        "a",
        "/set regex=",
        f"/set logit_bias={ord('!') + 3}+99",
        "b",
    ]
    replies = chat(caravan, model, lines)["replies"]
    assert [(one["text"], one["finish_reason"]) for one in replies] == [
        ("ab", "stop"),
        ("", "stop"),
    ]


def test_f38_after_a_reset_the_reply_is_a_fresh_ones(caravan: Caravan, model: Path) -> None:
    prompts = ["camel " * 9 + "A", "camel " * 9 + "A", "camel camel", "B", "camel " * 9 + "A"]
    lines = [line for prompt in prompts for line in ("/reset", prompt)]
    result = chat(caravan, model, lines, "--local", 2, *GREEDY)
    for prompt, reply in zip(prompts, result["replies"], strict=True):
        assert_same(
            reply, fresh_run(caravan, model, [{"role": "user", "content": prompt}], *GREEDY)
        )


def test_f31_f43_output_is_whole_characters_without_escapes(caravan: Caravan, model: Path) -> None:
    lines = [
        r"/set regex=駱駝🐪\x1b\[2J\x1b\]0;t\x07\u009b\r\x08\n\tend",
        "a",
        "/set regex=",
        f"/set allowed_token_ids={0xFF + 3};max_tokens=2",
        "b",
    ]
    done = caravan.run("chat", "-m", model, "-c", 512, input="\n".join(lines))
    assert done.stdout == "駱駝🐪␛[2J␛]0;t␇\ufffd␈\n\tend\n\ufffd\ufffd\n", done.stderr
    assert "\x1b[2J" in chat(caravan, model, lines, "-c", 512)["replies"][0]["text"]


def test_set_changes_the_next_reply(caravan: Caravan, model: Path) -> None:
    lines = ["/set Temperature=1.5; --top-k 9;seed=7;max_tokens=8", "a", "/set seed -1", "b", "c"]
    first, second, third = chat(caravan, model, lines)["replies"]
    options = ("--temp", 1.5, "--top-k", 9, "--seed", 7, "-n", 8)
    assert_same(first, fresh_run(caravan, model, [{"role": "user", "content": "a"}], *options))
    assert len({first["seed"], second["seed"], third["seed"]}) == 3


@pytest.mark.parametrize(
    "line, status, phrase",
    [
        ("/rest", 2, "Did you mean /reset?"),
        ("/exit now", 2, "takes nothing"),
        ("/save", 2, "/save chat.json"),
        ("/save empty.json", 1, "nothing to save"),
        ("/load absent.json", 1, "absent.json"),
        ("/set temprature=1", 2, "Did you mean temperature?"),
        ("/set top_p=2", 2, "from 0 to 1"),
        ("/reload ./absent.gguf", 1, "absent.gguf"),
        pytest.param("x" * 5_000_000, 1, "limit of 4", id="a long line"),
    ],
)
def test_a_script_ends_at_its_first_mistake(
    caravan: Caravan, model: Path, line: str, status: int, phrase: str
) -> None:
    assert phrase in caravan.error(status, "chat", "-m", model, input=f"{line}\nHello\n")


def test_a_saved_chat_goes_on_as_it_would_have(
    caravan: Caravan, model: Path, tmp_path: Path
) -> None:
    file = tmp_path / "my chat.json"
    whole = chat(caravan, model, ["/system Be é.", "a", f"/save '{file}'", "b"], *GREEDY)
    saved = json.loads(file.read_text())
    assert (saved["version"], saved["messages"]) == (1, whole["messages"][:3])
    for lines, options in (["x", f"/load {file}", "b"], ()), (["b"], ("--load", file)):
        resumed = chat(caravan, model, lines, *GREEDY, *options)
        assert resumed["messages"] == whole["messages"]
        assert_same(resumed["replies"][-1], whole["replies"][-1])


def test_a_failed_save_leaves_the_last_one(caravan: Caravan, model: Path, tmp_path: Path) -> None:
    file = tmp_path / "chat.json"
    chat(caravan, model, ["/system short", f"/save {file}"])
    before = file.read_bytes()
    message = caravan.error(
        1,
        *("chat", "-m", model),
        input=f"/system {'long' * 999}\n/save {file}",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert "cannot write" in message
    assert (list(tmp_path.iterdir()), file.read_bytes()) == ([file], before)


def test_reload_takes_the_chat_to_another_model(
    caravan: Caravan, model: Path, tmp_path: Path, workers: Workers
) -> None:
    other = write_model(tmp_path / "other", "qwen3", tokenizer=True)
    workers.start()
    lines = ["a", "/reload", "b", f"/reload {other}", "c"]
    result = chat(
        caravan, model, lines, *GREEDY, *workers.flags(), "--shares", "1,1,1", "--local", 2
    )
    for turn, used in enumerate((model, model, other)):
        run = fresh_run(caravan, used, result["messages"][: 2 * turn + 1], *GREEDY)
        assert_same(result["replies"][turn], run)


def test_reload_finds_an_mlc_id_beside_the_model(caravan: Caravan, tmp_path: Path) -> None:
    for name in "AB":
        folder = tmp_path / f"models/prebuilt/mlc-chat-{name}"
        PACKED_MODELS["mlc-2023-B"].write(folder)
        write_tokenizer(folder)
    done = caravan.run("chat", "-m", "models/prebuilt/mlc-chat-A", input="/reload B", cwd=tmp_path)
    assert done.returncode == 0 and "\nmodels/prebuilt/mlc-chat-B: " in done.stderr


def test_reasoning_stays_out_of_the_answer(caravan: Caravan, model: Path) -> None:
    template = "{# </think> #}" + CHAT_TEMPLATE
    options = ("--chat-template", template, "--choice", "<think>Hm.</think>Yes.")
    done = caravan.run("chat", "-m", model, *options, input="a")
    assert done.stdout == "Yes.\n" and "Hm.\n" in done.stderr
    expected = {"role": "assistant", "content": "Yes.", "reasoning_content": "Hm."}
    assert chat(caravan, model, ["a"], *options)["messages"][-1] == expected


def test_f33_templates_that_refuse(caravan: Caravan, model: Path, tmp_path: Path) -> None:
    def refusing(condition: str) -> tuple[str, str]:
        guard = "{% if " + condition + " %}{{ raise_exception('Not so.') }}{% endif %}"
        return "--chat-template", guard + CHAT_TEMPLATE

    options = ("chat", "-m", model, *GREEDY, *refusing("messages | length > 2"))
    assert "Not so." in caravan.error(1, *options, input="a\nb")

    no_system = refusing("messages[0].role == 'system'")
    (reply,) = chat(caravan, model, ["a"], *GREEDY, "--system", "S", *no_system)["replies"]
    assert_same(reply, fresh_run(caravan, model, [{"role": "user", "content": "S\n\na"}], *GREEDY))

    base = write_model(tmp_path, tokenizer=True)
    write_json(base / "tokenizer_config.json", {})
    assert "`caravan run`" in caravan.error(1, "chat", "-m", base, input="")
