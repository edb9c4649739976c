"""Holds proxies that inject faults between stowplan and a real API server."""

import http.client
import socket
import socketserver
import ssl
import threading
from contextlib import closing, suppress

from mock_api import Server


class Proxy(Server):
    """An HTTP/1.1 proxy that can inspect each request.

    A test may set `intercept` to a function that answers a request itself and then returns True.
    """

    def __init__(self, plane):
        self.plane = plane
        self.intercept = lambda request: False
        self.trust = ssl.create_default_context(cafile=plane.certificate)
        super().__init__(plane.certificate)

    def connect(self, request):
        server = http.client.HTTPSConnection("127.0.0.1", self.plane.port, context=self.trust)
        server.request(request.command, request.path, request.body or None, dict(request.headers))
        return closing(server)

    def apply_silently(self, request):
        """Sends the request to the server and returns the status, without replying to the
        client.
        """
        with self.connect(request) as server:
            return server.getresponse().status

    def forward(self, request, passes=lambda data: True):
        """Relays the request and its response. `passes` decides which events of a watch get
        through. It sees whole lines, so it can add an event of its own between two others.
        """
        with self.connect(request) as server:
            response = server.getresponse()
            if "watch" not in request.query or response.status != 200:
                kept = ("Retry-After", "Content-Encoding")
                headers = {k: v for k, v in response.getheaders() if k in kept}
                return request.reply(response.status, response.read(), headers)
            request.begin_stream()
            while data := response.readline():
                if passes(data):
                    request.stream(data)
            request.stream(b"")

    def answer(self, request):
        if not self.intercept(request):
            self.forward(request)


class TcpProxy(socketserver.ThreadingTCPServer):
    """A TCP proxy. It only copies bytes, so HTTP/2 works through it. Use it in a `with`."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, plane):
        super().__init__(("127.0.0.1", 0), None)
        self.plane = plane
        self.server_port = self.server_address[1]
        self.open, self.muted = set(), set()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.cut()
        self.server_close()

    def pump(self, source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if sink not in self.muted:
                    sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def finish_request(self, client, _):
        with socket.create_connection(("127.0.0.1", self.plane.port)) as server:
            for end in client, server:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.open.add(client)
            threading.Thread(target=self.pump, args=(client, server), daemon=True).start()
            self.pump(server, client)

    def lose_replies(self):
        """Drops all further replies on the open connections. Requests still reach the server."""
        self.muted = set(self.open)

    def cut(self):
        """Closes every open connection."""
        for client in list(self.open):
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)
