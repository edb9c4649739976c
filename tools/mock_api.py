"""Serves a small mock of the Kubernetes API, which lists, watches, binds and patches status.

It does what the real server will not: serve a broken object, lack a kind, or go through a million
pods in minutes.
"""

import json
import queue
import ssl
import threading
import time
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Callable, Optional
from urllib.parse import parse_qsl, urlsplit

from control_plane import KINDS, Json

KIND_OF = {plural: kind for kind, (_, plural) in KINDS.items()}


class Handler(BaseHTTPRequestHandler):
    """Parses an HTTP/1.1 request, and passes it to the server's `answer` method."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = 1 << 16
    server: "Server"

    def log_message(self, *_: Any) -> None:
        pass

    def serve(self) -> None:
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.route = urlsplit(self.path).path
        self.query = dict(parse_qsl(urlsplit(self.path).query))
        self.server.answer(self)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def reply(self, status: int, body: object, headers: Optional[dict[str, str]] = None) -> None:
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response_only(status)
        for name, value in {"Content-Length": str(len(data)), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def begin_stream(self) -> None:
        self.send_response_only(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.wfile.flush()

    def stream(self, data: bytes) -> None:
        """Sends one chunk of a streamed response. An empty chunk ends the response."""
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.flush()


class Server(ThreadingHTTPServer):
    """An HTTP server on a free loopback port, in its own thread. Use it in a `with`."""

    request_queue_size = 256

    def __init__(self, certificate: Optional[Path] = None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        if certificate:
            self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self.tls.load_cert_chain(certificate, certificate.with_suffix(".key"))
            self.socket = self.tls.wrap_socket(self.socket, True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, *_: Any) -> None:
        """Ignores errors, because clients often disconnect."""

    def answer(self, request: Handler) -> None:
        raise NotImplementedError


def key_of(obj: Json) -> str:
    return f"{obj['metadata'].get('namespace', '')}/{obj['metadata']['name']}"


class MockApi(Server):
    def __init__(self, certificate: Optional[Path] = None) -> None:
        self.lock = threading.RLock()
        self.version = 1
        self.pod_group_api = "scheduling.volcano.sh/v1beta1"  # three APIs have a PodGroup
        self.objects: dict[str, dict[str, Json]] = {kind: {} for kind in KINDS}
        self.history: deque[tuple[int, str, bytes]] = deque(maxlen=100_000)
        self.watchers: dict[queue.SimpleQueue[bytes], str] = {}
        # A test may set this function to answer a request itself and then return True.
        self.intercept: Callable[[Handler], object] = lambda request: False
        self.on_write: Callable[[Json], object] = lambda pod: None
        super().__init__(certificate)

    def _announce(self, event: str, obj: Json) -> None:
        self.version += 1
        obj["metadata"]["resourceVersion"] = str(self.version)
        line = json.dumps({"type": event, "object": obj}).encode() + b"\n"
        self.history.append((self.version, obj["kind"], line))
        for lines, kind in self.watchers.items():
            if kind == obj["kind"]:
                lines.put(line)

    def put(self, *objects: Json) -> None:
        """Adds or updates objects, and sends the events to the watchers."""
        with self.lock:
            for obj in objects:
                obj["metadata"].setdefault("uid", f"uid-{self.version}")
                is_new = key_of(obj) not in self.objects[obj["kind"]]
                self.objects[obj["kind"]][key_of(obj)] = obj
                self._announce("ADDED" if is_new else "MODIFIED", obj)

    def delete(self, obj: Json) -> None:
        with self.lock:
            self._announce("DELETED", self.objects[obj["kind"]].pop(key_of(obj)))

    def _list(self, request: Handler, kind: str) -> None:
        with self.lock:
            head = {"kind": f"{kind}List", "metadata": {"resourceVersion": str(self.version)}}
            page = json.dumps({**head, "items": list(self.objects[kind].values())})
        request.reply(200, page.encode())

    def _watch(self, request: Handler, kind: str) -> None:
        lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        since = int(request.query["resourceVersion"])
        ends_at = time.monotonic() + int(request.query["timeoutSeconds"])
        with self.lock:
            for version, its_kind, line in self.history:
                if version > since and its_kind == kind:
                    lines.put(line)
            self.watchers[lines] = kind
        try:
            request.begin_stream()
            while (left := ends_at - time.monotonic()) > 0:
                first = lines.get(timeout=left)
                request.stream(first + b"".join(lines.get() for _ in range(lines.qsize())))
        except queue.Empty:
            pass
        finally:
            with self.lock:
                del self.watchers[lines]
        request.stream(b"")

    def _write_pod(self, key: str, part: str, body: Json) -> int:
        with self.lock:
            pod = self.objects["Pod"].get(key)
            if not pod:
                return 404
            if body["metadata"]["resourceVersion"] != pod["metadata"]["resourceVersion"]:
                return 409
            if part == "binding":
                pod["spec"]["nodeName"] = body["target"]["name"]
            else:
                pod["status"] = body["status"]
            self.put(pod)
            self.on_write(pod)
            return 201

    def answer(self, request: Handler) -> None:
        if self.intercept(request):
            return
        parts = request.route.split("/")
        if parts[-1] in ("binding", "status"):
            key = f"{parts[-4]}/{parts[-2]}"
            request.reply(self._write_pod(key, parts[-1], json.loads(request.body)), {})
        elif parts[-1] == "events":
            request.reply(201, {})
        elif parts[-1] not in KIND_OF or (
            parts[-1] == "podgroups" and self.pod_group_api not in request.route
        ):
            request.reply(404, {})
        else:
            (self._watch if "watch" in request.query else self._list)(request, KIND_OF[parts[-1]])
