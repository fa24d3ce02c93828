"""A Hugging Face hub on loopback, with the real one's habits and with faults to order."""

import hashlib
import json
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs, quote, unquote, urlsplit

REPOSITORY = "owner/repo"
PAGE_SIZE = 4
LARGE_FILE_SIZE = 10_000


def git_hash(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def is_large(content: bytes) -> bool:
    return len(content) >= LARGE_FILE_SIZE


def content_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest() if is_large(content) else git_hash(content)


@dataclass
class Request:
    method: str
    raw_path: str
    query: str
    start: int
    authorization: str | None
    at_storage: bool  # Large files are redirected to a second server, as on the real hub.

    @property
    def path(self) -> str:
        return unquote(self.raw_path)


@dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    stop_after: int | None = None  # Sends only so many bytes, then hangs up
    stall: bool = False  # or goes silent.


Fault = Callable[[Request, Reply], Reply]


class MockHub:
    """Serves `files` as REPOSITORY. `fault` may replace each reply; `requests` is the log."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        self.revision = "main"
        self.fault: Fault = lambda request, reply: reply
        self.requests: list[Request] = []
        self.closed = threading.Event()
        self._servers = [self._serve(at_storage) for at_storage in (False, True)]
        self.url, self.storage_url = (f"http://127.0.0.1:{s.server_port}" for s in self._servers)

    def close(self) -> None:
        if self.closed.is_set():
            return
        self.closed.set()
        for server in self._servers:
            server.shutdown()
            server.server_close()

    @property
    def commit(self) -> str:
        return git_hash(repr(self._entries()).encode())

    def downloads(self) -> list[tuple[str, int]]:
        """The files asked for so far, each with the offset asked for."""
        asked = [r for r in self.requests if r.method == "GET" and "/resolve/" in r.path]
        return [(request.path.split("/", 5)[5], request.start) for request in asked]

    def _entries(self) -> list[dict[str, Any]]:
        entries = []
        for path, content in self.files.items():
            entry = {"type": "file", "path": path, "size": len(content), "oid": git_hash(content)}
            if is_large(content):
                entry["oid"] = git_hash(b"a pointer to " + content)
                entry["lfs"] = {
                    "oid": content_hash(content),
                    "size": len(content),
                    "pointerSize": 9,
                }
            entries.append(entry)
        return entries + [{"type": "directory", "path": "assets", "size": 0, "oid": "0" * 40}]

    def _listing(self, request: Request) -> Reply:
        entries, query = self._entries(), parse_qs(request.query.lower())
        if query.get("recursive") != ["true"]:
            entries = [entry for entry in entries if "/" not in entry["path"]]
        first = int(query.get("cursor", ["0"])[0])
        reply = Reply(body=json.dumps(entries[first : first + PAGE_SIZE]).encode())
        if first + PAGE_SIZE < len(entries):
            url = f"{self.url}{request.path}?recursive=true&cursor={first + PAGE_SIZE}"
            reply.headers["Link"] = f'<{url}>; rel="next"'
        return reply

    def _file(self, request: Request, path: str) -> Reply:
        if path not in self.files:
            return Reply(404, b"no such file", {"X-Error-Code": "EntryNotFound"})
        content = self.files[path]
        headers = {"X-Repo-Commit": self.commit, "ETag": f'"{content_hash(content)}"'}
        if is_large(content) and not request.at_storage:
            headers["Location"] = f"{self.storage_url}/{quote(path)}"
            headers["X-Linked-Size"] = str(len(content))
            return Reply(302, b"found", headers)
        if request.start == 0:
            return Reply(200, content, headers)
        headers["Content-Range"] = f"bytes {request.start}-{len(content) - 1}/{len(content)}"
        return Reply(206, content[request.start :], headers)

    def _answer(self, request: Request) -> Reply:
        api, files = f"/api/models/{REPOSITORY}", f"/{REPOSITORY}/resolve/"
        if request.at_storage:
            return self._file(request, request.path[1:])
        if request.path.startswith(files):
            return self._file(request, request.path.split("/", 5)[5])
        if request.path.startswith(f"{api}/tree/"):
            return self._listing(request)
        if request.raw_path in (api, f"{api}/revision/{quote(self.revision, safe='')}"):
            names = [{"rfilename": path} for path in self.files]
            model = {"id": REPOSITORY, "sha": self.commit, "siblings": names}
            return Reply(body=json.dumps(model).encode())
        return Reply(401, b"who are you?", {"X-Error-Code": "RepoNotFound"})

    def _respond(self, http: BaseHTTPRequestHandler, at_storage: bool) -> None:
        url = urlsplit(http.path)
        start = int(http.headers.get("Range", "bytes=0-").removeprefix("bytes=").split("-")[0])
        token = http.headers.get("Authorization")
        request = Request(http.command, url.path, url.query, start, token, at_storage)
        self.requests.append(request)
        reply = self.fault(request, self._answer(request))
        http.send_response(reply.status)
        for name, value in {"Content-Length": str(len(reply.body)), **reply.headers}.items():
            http.send_header(name, value)
        http.end_headers()
        if request.method == "GET":
            http.wfile.write(reply.body[: reply.stop_after])
        if reply.stall:
            self.closed.wait()

    def _serve(self, at_storage: bool) -> ThreadingHTTPServer:
        hub = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                try:
                    hub._respond(self, at_storage)
                except ConnectionError:
                    pass  # A client may hang up on a reply that it dislikes.

            do_HEAD = do_GET

            def log_message(self, format: str, *args: Any) -> None:
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return server
