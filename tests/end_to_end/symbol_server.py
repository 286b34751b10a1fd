"""A symbol server on loopback, which misbehaves on request."""
import http.server
import ssl
import threading
from pathlib import Path

import support


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        server = self.server.owner
        server.requests.append(self.path)
        server.credentials.append(self.headers["Authorization"])
        answer = server.answers.get(self.path, server.otherwise)
        (answer if callable(answer) else whole(answer))(self)

    def begin(self, code, **headers):
        self.send_response(code)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()

    def hold(self):
        self.server.owner.is_holding.set()
        self.server.owner.is_released.wait(support.TIMEOUT_S)

    def log_message(self, *_):
        pass


def whole(body, code=200, **headers):
    def answer(handler):
        handler.begin(code, Content_Length=len(body), **headers)
        handler.wfile.write(body)
    return answer


def status(code):
    return whole(b"<html>No.</html>", code)


def redirect(location, code=302):
    return whole(b"", code, Location=location)


def chunked(body):
    def answer(handler):
        handler.begin(200, Transfer_Encoding="chunked")
        for start in range(0, len(body) + 5000, 5000):
            part = body[start:start + 5000]
            handler.wfile.write(b"%x\r\n%s\r\n" % (len(part), part))
    return answer


def cut(body, **headers):
    """Sends half, and hangs up."""
    def answer(handler):
        handler.begin(200, Connection="close", **headers)
        handler.wfile.write(body[:len(body) // 2])
    return answer


def held(body):
    """Sends half, and the rest once the server is released."""
    def answer(handler):
        handler.begin(200, Content_Length=len(body))
        handler.wfile.write(body[:len(body) // 2])
        handler.hold()
        handler.wfile.write(body[len(body) // 2:])
    return answer


def silent(handler):
    handler.hold()
    handler.close_connection = True


def trickle(handler):
    handler.begin(200, Connection="close")
    while not handler.server.owner.is_released.wait(0.05):
        handler.wfile.write(b"M")


class _Server(http.server.ThreadingHTTPServer):
    def handle_error(self, *_):
        """A client that hangs up is what many tests expect."""


class SymbolServer:
    """`answers` maps each path to bytes, or to one of the answers above. It ends with the test."""

    def __init__(self, case, answers=None, otherwise=status(404), is_secure=False):
        self.answers, self.otherwise = dict(answers or {}), otherwise
        self.requests, self.credentials = [], []
        self.is_holding, self.is_released = threading.Event(), threading.Event()
        server = _Server(("127.0.0.1", 0), _Handler)
        server.owner = self
        if is_secure:
            server.socket = self._certify().wrap_socket(server.socket, server_side=True)
        self.host = f"127.0.0.1:{server.server_port}"
        self.url = f"{'https' if is_secure else 'http'}://{self.host}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        for step in (server.server_close, server.shutdown, self.is_released.set):
            case.addCleanup(step)

    def _certify(self):
        """Nobody trusts `self.certificate` unless told to."""
        self.certificate = Path("server.pem").resolve()
        support.run("req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1",
                    "-nodes", "-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1",
                    "-keyout", "server.key", "-out", self.certificate, command=["openssl"])
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, "server.key")
        return context

    def await_holding(self):
        support.wait_until(self.is_holding.is_set, lambda: f"a request, after {self.requests}")
