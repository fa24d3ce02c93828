"""`caravan serve` under bad requests, slow clients, signals and lost nodes."""

import http.client
import json
import re
import select
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import pytest
from caravan_program import Caravan
from served import CHAT, COMPLETIONS, ENDLESS, Client, Reply, Served, read_reply
from served import streamed_text, user
from tiny_models import write_model
from workers import PATIENCE_S, Workers, freeze, wait_for

SHORT: dict[str, Any] = {"prompt": "Hi", "max_tokens": 2}
LONG = {**ENDLESS, "max_tokens": 1500, "seed": 3}


@pytest.fixture(scope="module")
def model(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("operation") / "tiny"
    return write_model(folder, tokenizer=True, vocab_size=267, num_hidden_layers=2)


@pytest.fixture(scope="module")
def server(caravan: Caravan, model: Path) -> Iterator[Served]:
    options = ["-c", 64, "--max-body-size", "64K", "--cors-origin", "http://app.test/"]
    options += ["--parallel", 1, "--max-queue", 1, "--allowed-host", "Proxy.test"]
    with Served(caravan, model.parent / "log", "-m", model, *options) as served:
        yield served


def reply_on(connection: socket.socket) -> Reply:
    response = http.client.HTTPResponse(connection)
    response.begin()
    return read_reply(response)


def head(*headers: str) -> bytes:
    return "\r\n".join(
        [f"POST {COMPLETIONS} HTTP/1.1", "Host: localhost", *headers, "", ""]
    ).encode()


@pytest.mark.parametrize(
    "sent, status",
    [
        (b"\x16\x03\x01 no HTTP\r\n\r\n", 400),
        (head("X-Long: " + "a" * 20000), 431),
        (head(*["X-Many: " + "a" * 100] * 200), 431),
        (head("Content-Length: 70000", "Expect: 100-continue"), 413),
        (head("Content-Length: 900000") + b" " * 900000, 413),
        (head("Transfer-Encoding: chunked") + (b"1000\r\n" + b" " * 4096 + b"\r\n") * 17, 413),
        (head("Content-Length: 2", "Content-Length: 3") + b"{}", 400),
        (head("Transfer-Encoding: gzip") + b"{}", 400),
        (head("Content-Length: 2", "Content-Encoding: gzip") + b"{}", 415),
        (b"GET http://rebound.test/health HTTP/1.1\r\nHost: localhost\r\n\r\n", 403),
        (head("Content-Length: 2") + b"{]", 400),
        (head("Content-Length: 2") + b"[]", 400),
        (head("Content-Length: 60000") + b"[" * 60000, 400),
        (b"GET /v1/completions HTTP/1.1\r\n\r\n", 405),
        (b"GET /nothing HTTP/1.0\r\n\r\n", 404),
    ],
    ids=lambda value: str(value) if isinstance(value, int) else "",
)
def test_a_bad_request_gets_a_json_error(server: Served, sent: bytes, status: int) -> None:
    with server.connect() as connection:
        connection.sendall(sent)
        reply = reply_on(connection)
    assert reply.status == status and reply.json["error"]["message"]
    assert server.request(COMPLETIONS, SHORT).status == 200


def test_one_connection_takes_continue_chunks_and_more(server: Served) -> None:
    body = json.dumps(SHORT).encode()
    with server.connect() as connection:
        connection.sendall(head(f"Content-Length: {len(body)}", "Expect: 100-continue"))
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(body)
        assert reply_on(connection).status == 200
        chunks = b"".join(b"1\r\n%c\r\n" % byte for byte in body) + b"0\r\n\r\n"
        for byte in head("Transfer-Encoding: chunked") + chunks:
            connection.sendall(bytes([byte]))
        assert reply_on(connection).json["usage"]["prompt_tokens"] == 2
        connection.sendall(b"\r\nGET http://localhost/health?x HTTP/1.1\r\n\r\n")
        connection.sendall(b"GET /health HTTP/1.0\r\n\r\n")
        assert connection.makefile("rb").read().count(b"200 OK") == 2


def test_answers_have_the_headers_of_rfc_9110(server: Served) -> None:
    refused = server.request("/v1/models", {})
    assert (refused.status, refused.headers["Allow"]) == (405, "GET, HEAD")
    assert time.strptime(refused.headers["Date"], "%a, %d %b %Y %H:%M:%S GMT").tm_year >= 1970
    stream = read_reply(server.send(COMPLETIONS, {**SHORT, "stream": True}).getresponse())
    assert stream.headers.get_content_charset() == "utf-8"


def test_a_slow_sender_hears_its_refusal(server: Served) -> None:
    with server.connect() as connection:
        connection.sendall(head("Content-Length: 9000000"))
        time.sleep(2.5)
        connection.sendall(b" " * 9000000)
        assert reply_on(connection).status == 413


@pytest.mark.parametrize(
    "headers, status",
    [
        ({"Host": "rebound.test:8080"}, 403),
        ({"Host": "127.0.0.1.rebound.test"}, 403),
        ({"Host": "proxy.test:443"}, 200),
        ({"Host": "[::1]:8080"}, 200),
        ({"Origin": "http://other.test"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
    ],
)
def test_other_sites_are_kept_out(server: Served, headers: dict[str, str], status: int) -> None:
    reply = server.request(COMPLETIONS, SHORT, headers)
    assert reply.status == status and "Access-Control-Allow-Origin" not in reply.headers


def test_a_named_origin_is_let_in(server: Served) -> None:
    origin = {"Origin": "http://app.test", "Access-Control-Request-Headers": "authorization"}
    asked = server.request(CHAT, None, origin, "OPTIONS")
    assert (asked.status, asked.headers["Access-Control-Allow-Headers"]) == (204, "authorization")
    assert (
        server.request(CHAT, {}, origin).headers["Access-Control-Allow-Origin"] == "http://app.test"
    )


def test_a_full_queue_says_when_to_come_back(server: Served) -> None:
    with closing(server.send(COMPLETIONS, ENDLESS)) as running:
        server.await_load(running=1)
        with closing(server.send(COMPLETIONS, SHORT)) as waiting:
            server.await_load(running=1, waiting=1)
            refused = server.request(COMPLETIONS, {**SHORT, "stream": True})
            assert (refused.status, refused.headers["Retry-After"]) == (429, "1")
            running.close()
            assert waiting.getresponse().status == 200


@pytest.mark.slow
def test_a_silent_stream_is_kept_alive(server: Served) -> None:
    with closing(server.send(COMPLETIONS, ENDLESS)) as running:
        server.await_load(running=1)
        events = server.events(COMPLETIONS, **SHORT)
        assert next(events) == ":"
        running.close()
        assert list(events)[-1] == "[DONE]"


def test_large_bodies_share_a_budget(server: Served) -> None:
    with ExitStack() as held:
        senders = [held.enter_context(server.connect()) for _ in range(20)]
        for sender in senders:
            sender.sendall(head("Content-Length: 65000") + b" " * 64000)
        answered, _, _ = select.select(senders, [], [], PATIENCE_S)
        assert reply_on(answered[0]).status == 429
        assert server.request(COMPLETIONS, SHORT).status == 200
    large = {**SHORT, "user": " " * 64000}
    wait_for(lambda: server.request(COMPLETIONS, large).status == 200, "the budget's return")


def test_keys_and_a_log_without_secrets(caravan: Caravan, model: Path, tmp_path: Path) -> None:
    (tmp_path / "keys").write_text("# Ours, all\r\nfiled-1\r\n\r filed-2 \r\n", encoding="utf-16")
    (tmp_path / "clé 3").write_text("filed-3\r\n", encoding="utf-8-sig")
    options = ["-m", model, "--api-key", "given", "--api-key-file", tmp_path / "keys"]
    options += ["--api-key-file", tmp_path / "clé 3"]
    with Served(caravan, tmp_path / "log", *options) as keyed:

        def status(header: str, value: str) -> int:
            return keyed.request(
                CHAT, {"messages": user("secret"), "max_tokens": 1}, {header: value}
            ).status

        assert status("Authorization", "Bearer given") == status("X-API-Key", "filed-1") == 200
        assert status("authorization", "bearer filed-2") == status("X-API-Key", "filed-3") == 200
        for wrong in ("", "Bearer ", "Bearer give", "Bearer given2", "Basic given", "Bearer all"):
            assert status("Authorization", wrong) == 401
        assert keyed.request("/metrics").status == keyed.request("/cluster").status == 401
        assert keyed.request(CHAT, {"messages": "secret"}, {"X-API-Key": "given"}).status == 400
        wait_for(lambda: f"{CHAT} 400" in keyed.log(), keyed.log)
        assert not any(word in keyed.log() for word in ("secret", "given", "filed"))
    with Served(caravan, tmp_path / "log", "-m", model, env={"CARAVAN_API_KEY": "set"}) as keyed:
        assert [
            keyed.request("/v1/models", None, {"X-API-Key": k}).status for k in ("set", "x")
        ] == [200, 401]
    assert "holds no key" in caravan.error(2, "serve", "-m", model, "--api-key", "")


def test_nobody_need_read_the_log(caravan: Caravan, model: Path) -> None:
    line = caravan.line("serve", "-m", model, "-c", 64, "-t", 1, "--port", 0, "--api-key", "key")
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        try:
            assert process.stdout
            ready = next(text for text in process.stdout if text.startswith(b"ready after"))
            process.stdout.close()
            client = Client(int(re.findall(rb":(\d+)/v1", ready)[0]))
            for _ in range(2):
                assert client.request(COMPLETIONS, SHORT, {"X-API-Key": "key"}).status == 200
            process.terminate()
            assert process.wait(PATIENCE_S) == 0
        finally:
            process.kill()


def test_swap_space_needs_its_unit(caravan: Caravan, model: Path) -> None:
    assert "8G" in caravan.error(2, "serve", "-m", model, "--swap-space", 8)


def test_a_port_in_use_is_named(caravan: Caravan, model: Path, server: Served) -> None:
    assert f":{server.port}" in caravan.error(1, "serve", "-m", model, "--port", server.port)


def test_a_refusal_names_the_memory_for_requests(caravan: Caravan, model: Path) -> None:
    done = caravan.run("serve", "-m", model, "--port", 0, "--memory", "80M")
    assert done.returncode == 3 and "--max-body-size" in done.stderr


def test_slow_clients_time_out(caravan: Caravan, model: Path, tmp_path: Path) -> None:
    options = ["-m", model, "-c", 64, "--timeout", 2]
    with Served(caravan, tmp_path / "log", *options, ready=False) as strict, ExitStack() as held:
        wait_for(lambda: "ready after" in strict.log(), strict.log)
        # No client's time runs before it has sent what it will.
        freeze(strict.process)
        silent, halting, deaf = [held.enter_context(strict.connect()) for _ in range(3)]
        halting.sendall(head("Content-Length: 50") + b"{")
        body = json.dumps({**ENDLESS, "stream": True}).encode()
        deaf.sendall(head(f"Content-Length: {len(body)}") + body)
        prompt = held.enter_context(closing(strict.send(COMPLETIONS, SHORT)))
        strict.process.send_signal(signal.SIGCONT)
        assert prompt.getresponse().status == 200
        assert reply_on(halting).status == 408
        assert silent.recv(1) == b""
        wait_for(lambda: "the client left" in strict.log(), strict.log)


def test_connections_are_limited(caravan: Caravan, model: Path, tmp_path: Path) -> None:
    with Served(caravan, tmp_path / "log", "-m", model, "-c", 64, "--max-connections", 3) as small:
        with ExitStack() as held:
            # Each holds its place once it is told to go on.
            def hold() -> bool:
                connection = held.enter_context(small.connect())
                connection.sendall(head("Content-Length: 9", "Expect: 100-continue"))
                return b"100 Continue" in connection.recv(100)

            for _ in range(3):
                wait_for(hold, "a place")
            refused = small.request("/v1/models")
            assert (refused.status, refused.headers["Retry-After"]) == (429, "1")
        small.await_health(200)
        with ExitStack() as held:
            for _ in range(3):
                held.enter_context(small.connect()).sendall(b"GET /hea")
            small.await_health(200)


def test_sigterm_lets_answers_end(caravan: Caravan, model: Path, tmp_path: Path) -> None:
    with Served(caravan, tmp_path / "log", "-m", model, "-c", 64, checked=False) as stopping:
        with stopping.connect() as idle:
            events = stopping.events(COMPLETIONS, **LONG, stream_options={"include_usage": True})
            next(events)
            stopping.process.send_signal(signal.SIGTERM)
            *_, usage, done = events
            assert (usage["usage"]["completion_tokens"], done) == (LONG["max_tokens"], "[DONE]")
            assert stopping.process.wait(PATIENCE_S) == 0 and idle.recv(1) == b""


def test_a_drain_has_a_limit(caravan: Caravan, model: Path, tmp_path: Path) -> None:
    with Served(caravan, tmp_path / "log", "-m", model, "-c", 64, "--drain-timeout", 0) as stopping:
        with closing(stopping.send(COMPLETIONS, ENDLESS)) as endless:
            stopping.await_load(running=1)
            stopping.process.send_signal(signal.SIGTERM)
            assert read_reply(endless.getresponse()).json["error"]["code"] == "stopping"
        assert stopping.process.wait(PATIENCE_S) == 0


def test_clients_hear_of_the_end_after_a_long_step(
    caravan: Caravan, model: Path, tmp_path: Path, workers: Workers
) -> None:
    worker = workers.start()
    options = ["-m", model, "-c", 64, "--drain-timeout", 0, "--shares", "1,1", *workers.flags()]
    with Served(caravan, tmp_path / "log", *options, "--peer-timeout", PATIENCE_S) as stopping:
        with closing(stopping.send(COMPLETIONS, ENDLESS)) as endless:
            stopping.await_load(running=1)
            worker.freeze()
            stopping.process.send_signal(signal.SIGTERM)
            time.sleep(2.5)
            worker.thaw()
            assert read_reply(endless.getresponse()).json["error"]["code"] == "stopping"


@contextmanager
def held_link(port: int, released: threading.Event) -> Iterator[str]:
    """Another address for a worker. Greetings pass, but weights only once they are released."""

    def pump(source: socket.socket, sink: socket.socket) -> None:
        passed = 0
        with suppress(OSError), source:
            while data := source.recv(4096):
                passed += len(data)
                if passed > 32768:
                    released.wait()
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def accept() -> None:
        with suppress(OSError):
            while True:
                near = listener.accept()[0]
                far = socket.create_connection(("127.0.0.1", port))
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=pump, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}"
        listener.shutdown(socket.SHUT_RDWR)


def test_f20_health_follows_the_nodes(
    caravan: Caravan, model: Path, tmp_path: Path, workers: Workers
) -> None:
    worker, released = workers.start(), threading.Event()
    with held_link(worker.port, released) as address:
        options = ["-m", model, "-c", 64, "--shares", "1,3", "--peer-timeout", 60]
        options += ["--workers", address, "--key-file", workers.key_file]
        with Served(caravan, tmp_path / "log", *options, ready=False) as cluster:
            loading = cluster.request("/health")
            assert (loading.status, loading.json["status"]) == (503, "loading")
            assert cluster.request(COMPLETIONS, SHORT).status == 503
            released.set()
            cluster.await_health(200)
            assert cluster.get("/health")["lost_nodes"] == []
            worker.kill()
            wait_for(lambda: cluster.get("/health")["lost_nodes"] == [address], cluster.log)
            assert cluster.request(COMPLETIONS, SHORT).status == 200


def test_f18_a_stream_outlives_a_worker(
    caravan: Caravan, model: Path, tmp_path: Path, workers: Workers
) -> None:
    worker = workers.start()
    options = ["-m", model, "-c", 64, "--split", "tensor", *workers.flags()]
    with Served(caravan, tmp_path / "log", *options, checked=False) as cluster:
        with closing(cluster.events(COMPLETIONS, **ENDLESS, seed=3)) as stream:
            events: list[Any] = list(islice(stream, 5))
            worker.kill()
            while cluster.get("/cluster")["recoveries"] == 0:
                events += islice(stream, 20)
            lost_at = cluster.get("/cluster")["steps"]
            events += islice(stream, lost_at + 20)
        text = streamed_text(events)
        whole = cluster.post(COMPLETIONS, **{**LONG, "max_tokens": 4 * len(events)})
        assert len(events) > lost_at and whole["choices"][0]["text"].startswith(text)


def test_f18_service_returns_with_a_needed_worker(
    caravan: Caravan, tmp_path: Path, workers: Workers
) -> None:
    sizes: dict[str, Any] = {
        "hidden_size": 384,
        "intermediate_size": 4096,
        "num_hidden_layers": 2,
        "vocab_size": 267,
    }
    large = write_model(tmp_path / "large", tokenizer=True, **sizes)
    worker = workers.start()
    options = ["-m", large, "-c", 64, "--shares", "0,1", *workers.flags()]
    with Served(caravan, tmp_path / "log", *options) as roomy:
        expected = roomy.post(COMPLETIONS, **SHORT, seed=1)["choices"]
        own, other = roomy.get("/cluster")["nodes"]
    worker.restart()
    too_little = own["planned_bytes"] + other["weight_bytes"] // 2
    with Served(caravan, tmp_path / "log", *options, "--memory", too_little) as cluster:
        stream = cluster.events(COMPLETIONS, **ENDLESS)
        next(stream)
        worker.kill()
        *_, last = stream
        assert worker.address in last["error"]["message"]
        cluster.await_health(503)
        assert cluster.request("/health").json["lost_nodes"] == [worker.address]
        assert cluster.request(COMPLETIONS, SHORT).status == 503
        worker.restart()
        cluster.await_health(200)
        assert cluster.post(COMPLETIONS, **SHORT, seed=1)["choices"] == expected
