"""`chat` in a terminal: keys, pastes, signals, and failures that it outlives."""

import json
import os
import signal
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest
from caravan_program import Caravan
from terminal import ALT_ENTER, CTRL_C, CTRL_D, LEFT, UP, Terminal, pasted
from tiny_models import CHAT_TEMPLATE, write_model
from workers import Workers, wait_for

PROMPT = r"\n\r\n(\x1b\[\?2004h)?> "
OK = ("--choice", "OK")
# It goes on for minutes, in letters that are tokenized as they were written.
ENDLESS = ("-c", 100_000, "--temp", 0, "--allowed-token-ids", f"{ord('Q') + 3},{ord('Z') + 3}")


class Chat(Terminal):
    home: Path

    def enter(self, keys: str) -> str:
        """What is shown before the next prompt."""
        self.type(keys + "\r")
        return self.expect(PROMPT)

    def messages(self) -> list[dict[str, str]]:
        assert "Saved" in self.enter("/save ~/chat.json")
        saved: list[dict[str, str]] = json.loads((self.home / "chat.json").read_text())["messages"]
        return saved

    def said(self) -> list[str]:
        return [message["content"] for message in self.messages() if message["role"] == "user"]


Start = Callable[..., Chat]


@pytest.fixture(scope="module")
def model(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return write_model(tmp_path_factory.mktemp("chat"), tokenizer=True)


@pytest.fixture
def start(caravan: Caravan, model: Path, tmp_path: Path) -> Iterator[Start]:
    with ExitStack() as started:

        def begin(*options: object, env: dict[str, str] | None = None, **streams: Any) -> Chat:
            line = caravan.line("chat", "-m", model, "-t", 1, "-c", 8192, *options)
            chat = Chat(line, {"HOME": str(tmp_path), **(env or {})}, **streams)
            started.enter_context(chat)
            chat.home = tmp_path
            chat.expect(PROMPT)
            return chat

        yield begin


def test_editing_and_several_lines(start: Start) -> None:
    chat = start(*OK)
    assert "\nOK" in chat.enter(f"caml{LEFT}e\x01é駱 \x05s!\x7f")
    chat.enter(f"one{ALT_ENTER}two")
    chat.enter("three\\\r  four")
    chat.enter('"""\r/five\r"""')
    chat.enter("forgotten\x15six")
    assert "prefill: " in chat.enter("/sta\t")
    assert chat.said() == ["é駱 camels", "one\ntwo", "three\n  four", "/five", "six"]


def test_a_paste_is_one_message(start: Start) -> None:
    chat = start(*OK)
    assert "\x1b[?2004h" in chat.screen
    chat.enter("Read: " + pasted("a\r\n\tb\r/exit\nc") + "!")
    long = "".join(f"line {number}\r" for number in range(600)) + "end"
    assert "[paste 1: 601 lines" in chat.enter(pasted(long) + " Well?")
    chat.enter(pasted("keys \x03\x04\x1b[2J stay text"))
    assert "limit of 4" in chat.enter(pasted("x" * 5_000_000))
    expected = ["Read: a\n\tb\n/exit\nc!", long.replace("\r", "\n") + " Well?"]
    assert chat.said() == [*expected, "keys \x03\x04\x1b[2J stay text"]
    assert "\x1b[2J" not in chat.screen


def test_history_outlasts_the_chat(start: Start, tmp_path: Path) -> None:
    first, second = start(*OK), start(*OK)
    first.enter(f"one{ALT_ENTER}é")
    second.enter("two")
    first.enter(" a secret")
    start(*OK, "--no-history").enter("another")
    later = start(*OK)
    later.enter(UP + UP)
    assert later.said() == ["one\né"]
    file = tmp_path / ".local/state/caravan/history.json"
    assert stat.S_IMODE(file.parent.stat().st_mode) == 0o700

    file.write_text('{"version": 2}')
    newer = start(*OK)
    assert "OK" in newer.enter("three") and "history of version 2" in newer.screen
    assert file.read_text() == '{"version": 2}'


def test_a_home_that_takes_no_history(start: Start, tmp_path: Path) -> None:
    (tmp_path / ".local").write_text("not a folder")
    chat = start(*OK)
    assert "OK" in chat.enter("a") and "OK" in chat.enter("b")
    assert chat.screen.count("history is not kept") == 1
    assert "OK" in start(*OK, env={"HOME": ""}).enter("a")


@pytest.mark.parametrize("nodes", ["", "--local 2 --split tensor", "--local 2 --split pipeline"])
def test_ctrl_c_stops_only_the_reply(
    start: Start, caravan: Caravan, model: Path, tmp_path: Path, nodes: str
) -> None:
    chat = start(*ENDLESS, *nodes.split())
    for message in ("a", "b"):
        chat.type(message + "\r")
        chat.expect("[QZ]{5}")
        chat.type(CTRL_C)
        assert "note: stopped." in chat.expect(PROMPT)
    assert "decode: 0.0" not in chat.enter("/stats")
    chat.type(CTRL_C)
    assert "To leave" in chat.expect(PROMPT)
    chat.type("forgotten" + CTRL_C)
    chat.expect(PROMPT)
    chat.enter("/set max_tokens=9")
    chat.enter("c")
    # "user", "c" and "assistant" with their marks, and at most the last token of the stopped reply.
    assert any(f", {count} of them computed" in chat.enter("/stats") for count in (22, 23))

    *before, last = chat.messages()
    assert [message["content"] for message in before[::2]] == ["a", "b", "c"]
    (tmp_path / "before.json").write_text(json.dumps(before))
    run = caravan.json(
        "run", "-m", model, "--messages", tmp_path / "before.json", *ENDLESS, "-n", 9
    )
    assert last["content"] == run["text"]


@pytest.mark.parametrize("ending", ["/exit\r", CTRL_D, signal.SIGTERM, signal.SIGHUP])
def test_the_terminal_is_left_as_it_was(start: Start, ending: str | signal.Signals) -> None:
    chat = start(*OK)
    chat.enter("a")
    if isinstance(ending, str):
        chat.type(ending)
    else:
        chat.process.send_signal(ending)
    assert chat.end() == (0 if isinstance(ending, str) else 128 + ending)
    assert chat.mode() == chat.first_mode
    assert chat.screen.rindex("\x1b[?2004l") > chat.screen.rindex("\x1b[?2004h")


def test_mistakes_cost_nothing(start: Start, tmp_path: Path) -> None:
    chat = start(*OK, "-c", 128)
    chat.enter("a")
    (tmp_path / "notes.txt").write_text("mine")
    large = write_model(tmp_path / "gpt2", "gpt2", tokenizer=True, n_positions=64)
    for line, phrase in (
        ("x" * 200, "the context holds 128"),
        ("/set top_k=3;top_p=7", "top_p got"),
        ("/set", "top_k=40"),
        ("/load ~/notes.txt", "notes.txt"),
        ("/save ~/notes.txt", "is not a saved chat"),
        ("/reload ~/absent.gguf", "absent.gguf"),
        (f"/reload {large}", "only 64 positions"),
        # The model loads again, so a slow machine shows a bar before the reply.
        ("b", "OK\r"),
    ):
        assert phrase in chat.enter(line)
    assert chat.said() == ["a", "b"] and (tmp_path / "notes.txt").read_text() == "mine"


def test_a_worker_may_be_lost_and_come_back(start: Start, workers: Workers) -> None:
    first, second = workers.start(), workers.start()
    chat = start(*ENDLESS, *workers.flags(), "--shares", "1,1,1")
    chat.type("a\r")
    chat.expect("[QZ]{5}")
    first.kill()
    chat.expect("Going on without it.")
    chat.expect("[QZ]{5}")
    chat.type(CTRL_C)
    chat.expect(PROMPT)
    second.kill()
    chat.enter("/set max_tokens=3")
    assert second.address in chat.enter("b")
    refusal = chat.enter("/reload")
    assert first.address in refusal or second.address in refusal
    first.restart()
    second.restart()
    assert "limit of 3 tokens" in chat.enter("c")
    assert chat.said() == ["a", "b", "c"]


def test_another_ctrl_c_abandons_a_reply_that_is_stuck(start: Start, workers: Workers) -> None:
    worker = workers.start()
    chat = start(*OK, *workers.flags(), "--shares", "1,1", "--peer-timeout", 600)
    chat.enter("a")
    worker.freeze()
    os.waitid(os.P_PID, worker.process.pid, os.WSTOPPED | os.WNOWAIT)
    chat.type("b\r")
    chat.expect("b\r\n")

    # Not by the key: for that the terminal also drops what it has not yet shown.
    def is_abandoned() -> bool:
        os.killpg(chat.process.pid, signal.SIGINT)
        return chat.shows("caravan: interrupted.")

    wait_for(is_abandoned, lambda: chat.screen)
    chat.expect(PROMPT)
    worker.thaw()
    worker.await_log("ended")
    assert "OK\r" in chat.enter("c")
    assert chat.said() == ["a", "c"]


@pytest.mark.parametrize(
    "env, is_faint", [({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)]
)
def test_reasoning_is_faint_where_colour_is_wanted(
    start: Start, env: dict[str, str], is_faint: bool
) -> None:
    thinking = ("--chat-template", "{# </think> #}" + CHAT_TEMPLATE)
    chat = start(*thinking, "--choice", "<think>Hm\x1b[31m</think>Yes", env=env)
    shown = chat.enter("a")
    assert ("\x1b[2m" in shown) == is_faint and "\x1b[31m" not in shown and "Yes" in shown
    assert ("\x1b" in chat.screen) == ("TERM" not in env)


def test_replies_may_go_to_a_file(start: Start, tmp_path: Path) -> None:
    with (tmp_path / "replies").open("w") as file:
        chat = start(*OK, stdout=file)
    chat.enter("a")
    chat.enter("b")
    assert (tmp_path / "replies").read_text() == "OK\nOK\n"


def test_replies_that_cannot_be_written_end_in_a_failure(start: Start) -> None:
    with open("/dev/full", "w") as full:
        chat = start(*OK, stdout=full)
    assert "cannot write the output" in chat.enter("a")
    chat.type(CTRL_D)
    assert chat.end() == 1 and "not all replies" in chat.screen


@pytest.mark.parametrize("columns, rows_up", [(40, 2), (100, 1), (200, 0)])
def test_a_resize_draws_the_line_again_in_its_place(
    start: Start, columns: int, rows_up: int
) -> None:
    chat = start(*OK)
    text = "a" * 169 + "z"
    chat.type(text)
    chat.expect("z")
    chat.resize(columns)
    assert chat.expect(r"\r\x1b\[J> a") == (f"\x1b[{rows_up}A" if rows_up else "")
    chat.enter("")
    assert chat.said() == [text]
