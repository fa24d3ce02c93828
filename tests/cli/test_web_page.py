"""The web page of `caravan serve`. Grammars make the tiny model write what a test needs."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from browser import Browser, network_of
from caravan_program import ROOT, Caravan
from lab import Lab
from served import Served
from tiny_models import write_model
from workers import Workers, wait_for

TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
# WebDriver's codes. Shift stays down until RELEASE.
ENTER, TAB, ESCAPE, SHIFT, RELEASE = "\ue007", "\ue004", "\ue00c", "\ue008", "\ue000"
MARKUP = "<img src=x><b>bold</b>"
ANSWER = f"**Yes** {MARKUP}\n\n- [a](javascript:b)\n- [c](http://localhost/d)"
THINKING_TEMPLATE = (
    "{% for m in messages %}{{ m.role }}: {{ m.content.split('</think>')[-1] }}\n{% endfor %}"
    "{% if add_generation_prompt %}assistant: <think>{% endif %}"
)
# As CommonMark and GitHub's tables have them, but for HTML, images and other kinds of link.
MARKDOWN = {
    "a **b** *c*": "<p>a <strong>b</strong> <em>c</em></p>",
    "`*d*` ~~e~~": "<p><code>*d*</code> <del>e</del></p>",
    "***a***": "<p><strong><em>a</em></strong></p>",
    r"snake_case_name, 2 * 3 * 4, \*a\*": "<p>snake_case_name, 2 * 3 * 4, *a*</p>",
    "# a\n---\n> b": "<h3>a</h3><hr><blockquote><p>b</p></blockquote>",
    "2. a\n   - b\n\n3. c": "<ol><li><p>a</p><ul><li><p>b</p></li></ul></li><li><p>c</p></li></ol>",
    "```c\n# <a>\n\n b\n```\nc": "<pre><code># &lt;a&gt;\n\n b</code></pre><p>c</p>",
    "```\nstill **open": "<pre><code>still **open</code></pre>",
    "a|b\n-|-\n||d|": "<table><tr><th>a</th><th>b</th></tr><tr><td></td><td>d</td></tr></table>",
    "(http://localhost/_a_b).": "<p>(<a>http://localhost/_a_b</a>).</p>",
    "![a](https://localhost/b.png) [c](data:d)": "<p><a>a</a> [c](data:d)</p>",
}
RENDER = """import("./markdown.js").then(({renderMarkdown}) => arguments[0].map((text) =>
  renderMarkdown(text).map((node) => node.outerHTML.replace(/ \\w+="[^"]*"/g, "")).join("")))"""


@pytest.fixture(scope="module")
def model(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("web") / "tiny"
    shape: Any = {"vocab_size": 267, "num_hidden_layers": 3, "max_position_embeddings": 512}
    return write_model(folder, tokenizer=True, **shape)


@pytest.fixture
def browser(lab: Lab) -> Iterator[Browser]:
    pytest.importorskip("selenium", reason="run `scripts/packages install browser`")
    if not shutil.which("chromedriver"):
        pytest.skip("run `scripts/packages install browser`")
    with network_of(lab.up(1), 0), Browser() as opened:
        opened.emulate(1200, 800)
        yield opened
        assert opened.complaints() == []


def test_the_page_is_built_in_and_needs_no_key(caravan: Caravan, model: Path) -> None:
    with Served(caravan, model.parent / "log", "-m", model, "-c", 64, "--api-key", "k") as server:
        files = [file for file in (ROOT / "web").iterdir() if file.suffix in TYPES]
        assert {file.suffix for file in files} == set(TYPES)
        for file in files:
            reply = server.request("/" + file.name.replace("index.html", ""))
            assert (reply.status, reply.body) == (200, file.read_bytes()), file
            assert reply.headers.get_content_type() == TYPES[file.suffix]
            assert reply.headers["X-Content-Type-Options"] == "nosniff"
            rules = reply.headers["Content-Security-Policy"].split("; ")
            policy = dict(rule.split(" ", 1) for rule in rules)
            assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
            assert set(policy.values()) <= {"'none'", "'self'", "'script'"}
        assert server.request("/cluster").status == 401


def check_key(browser: Browser) -> None:
    browser.await_text("#key-label", "wants an API key")
    browser.press("wrong", ENTER)
    browser.await_text("#key-label", "refused")
    browser.press("sésame", ENTER)
    browser.await_text("#state", "Ready")
    browser.driver.refresh()
    browser.await_text("#state", "Ready")
    wait_for(lambda: browser.focused() == "message", "the focus")


def check_answer(browser: Browser) -> None:
    browser.press(MARKUP, SHIFT, ENTER, RELEASE, "two", ENTER)
    browser.await_text(".reply[aria-busy=false] footer", "tokens/s")
    assert browser.each(".question") == [f"{MARKUP}\ntwo"]
    assert browser.each(".reasoning", "hidden") == [True]
    assert browser.each(".answer p") == [f"Yes {MARKUP}", "[a](javascript:b)", "c"]
    assert browser.each(".answer strong") == ["Yes"]
    assert browser.each("a", "href") == ["http://localhost/d"]
    assert browser.each("#model") == [MARKUP]
    assert browser.each("b, img:not(h1 img)") == []


def check_markdown(browser: Browser) -> None:
    assert dict(zip(MARKDOWN, browser.evaluate(RENDER, list(MARKDOWN)))) == MARKDOWN
    endless = [mark * 5000 + "end" for mark in ("> ", "- ", "*a ", "**a ", "[", "a`", "_a ")]
    assert all("end" in page for page in browser.evaluate(RENDER, endless))


def check_error(browser: Browser) -> None:
    browser.evaluate("document.getElementById('message').value = 'long '.repeat(200)")
    browser.press(ENTER)
    browser.await_text(".error", "context")
    browser.press("short", ENTER)
    wait_for(lambda: len(browser.each(".answer strong")) == 2, "an answer after the error")


def check_phone(browser: Browser) -> None:
    browser.emulate(360, 640, "dark")
    assert browser.each("#chat, #cluster", "offsetWidth") == [360, 0]
    assert browser.each("html", "scrollWidth") == [360]
    browser.each("#show-chat", "focus()")
    browser.press(TAB)
    browser.press(ENTER)
    assert browser.each("#chat, #cluster", "offsetWidth") == [0, 360]


@pytest.mark.slow
def test_a_chat_by_keyboard_stays_text(
    caravan: Caravan, model: Path, tmp_path: Path, browser: Browser
) -> None:
    options = ["-m", model, "-c", 512, "--alias", MARKUP, "--api-key", "sésame"]
    options += ["--grammar", f"root ::= {json.dumps(ANSWER)}"]
    with Served(caravan, tmp_path / "log", *options) as server:
        browser.driver.get(f"http://127.0.0.1:{server.port}/")
        for check in (check_key, check_answer, check_markdown, check_error, check_phone):
            check(browser)
    browser.await_text("#state", "Offline")


@pytest.mark.slow
def test_reasoning_stands_apart(
    caravan: Caravan, model: Path, tmp_path: Path, browser: Browser
) -> None:
    template = tmp_path / "thinking.jinja"
    template.write_text(THINKING_TEMPLATE)
    options = ["-m", model, "-c", 64, "--chat-template", template, "-n", 30, "--ignore-eos"]
    with Served(caravan, tmp_path / "log", *options, "--seed", 1) as server:
        browser.driver.get(f"http://127.0.0.1:{server.port}/")
        browser.await_text("#state", "Ready")
        browser.press("Go", ENTER)
        browser.await_text(".reply footer", "Cut off")
        assert browser.each(".reasoning[open] .prose", "innerText")[0] != ""
        assert browser.each(".answer") == [""]


def check_names_stay_text(browser: Browser, server: Served) -> None:
    """No address can hold markup, so the page is handed a report with such names."""
    cluster = server.get("/cluster")
    cluster["nodes"][0].update(name=MARKUP, host=MARKUP)
    cluster.update(lost_nodes=[MARKUP * 2], problem=MARKUP)
    show = """import("./cluster.js").then(({showCluster}) => (showCluster(arguments[0]),
      [document.body.innerText, document.querySelectorAll("b, img:not(h1 img)").length]))"""
    text, elements = browser.evaluate(show, cluster)
    assert f"Lost {MARKUP * 2}" in text and f"· {MARKUP} ·" in text and elements == 0


@pytest.mark.slow
def test_f18_the_page_streams_through_a_lost_node(
    caravan: Caravan, model: Path, tmp_path: Path, browser: Browser, workers: Workers
) -> None:
    def answer_grows() -> None:
        length = len(browser.each(".answer")[0])
        wait_for(lambda: len(browser.each(".answer")[0]) > length, "more of the answer")

    kept, lost = workers.start(), workers.start()
    options = ["-m", model, "-c", 128, "--split", "pipeline", *workers.flags()]
    options += ["-n", -1, "--context-shift", "--ignore-eos", "--grammar", 'root ::= "on and "+']
    with Served(caravan, tmp_path / "log", *options) as server:
        browser.driver.get(f"http://127.0.0.1:{server.port}/")
        browser.await_text("#summary", "3 nodes")
        assert browser.each(".node .name")[1:] == [kept.address, lost.address]
        browser.press("Go", ENTER)
        browser.await_text(".answer", "on and")
        answer_grows()

        lost.kill()
        browser.await_text("#events", "Recovered on 2 nodes")
        assert browser.each("#map .lost title, .node.lost .name") == [lost.address] * 2
        assert browser.each("#state") == ["1 node lost"]
        answer_grows()

        browser.press(ESCAPE)
        browser.await_text(".reply footer", "Stopped")
        server.await_load(0)
        browser.press(TAB)
        assert browser.focused() == "new-chat"
        browser.press(ENTER)
        assert (browser.each("#turns *"), browser.focused()) == ([], "message")

        lost.restart()
        browser.await_text("#events", f"{lost.address} is back")
        check_names_stay_text(browser, server)
