"""A mock of S3 on loopback, for the faults that a real server does not show on demand."""

import hashlib
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: bytes


@dataclass
class Response:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)


def make_error(status, code, **headers):
    return Response(status, f"<Error><Code>{code}</Code></Error>".encode(), headers)


class MockS3:
    """`intercept` may answer a request in place of `answer`, or return None."""

    def __init__(self, objects=()):
        self.objects = dict(objects)
        self.parts = {}
        self.requests = []
        self.intercept = lambda request: None
        mock = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def handle_request(self):
                url = urlsplit(self.path)
                headers = {name.lower(): value for name, value in self.headers.items()}
                body = self.rfile.read(int(headers.get("content-length", 0)))
                query = dict(parse_qsl(url.query, keep_blank_values=True))
                request = Request(self.command, unquote(url.path[1:]), query, headers, body)
                mock.requests.append(request)
                response = mock.intercept(request) or mock.answer(request)
                self.send_response(response.status)
                for name, value in response.headers.items():
                    self.send_header(name.replace("_", "-"), value)
                self.send_header("Content-Length", str(len(response.body)))
                self.end_headers()
                if self.command != "HEAD":
                    self.wfile.write(response.body)

            def log_message(self, *_):
                pass

        for method in ("GET", "HEAD", "PUT", "POST", "DELETE"):
            setattr(Handler, f"do_{method}", Handler.handle_request)
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.url = f"http://127.0.0.1:{server.server_port}"

    def list_keys(self, request):
        prefix = request.path + request.query["prefix"]
        paths = sorted(path for path in list(self.objects) if path.startswith(prefix))
        return [path.removeprefix(request.path) for path in paths]

    def format_page(self, request, keys, more=""):
        entries = "".join(
            f"<Contents><Key>{key}</Key><Size>{len(self.objects.get(request.path + key, b''))}"
            "</Size></Contents>"
            for key in keys
        )
        return Response(200, f"<ListBucketResult>{entries}{more}</ListBucketResult>".encode())

    def answer_multipart(self, request):
        if "uploads" in request.query:
            self.parts[request.path] = []
            return Response(200, b"<Result><UploadId>1</UploadId></Result>")
        if request.path not in self.parts:
            return make_error(404, "NoSuchUpload")
        if request.method == "PUT":
            self.parts[request.path].append(request.body)
        if request.method == "POST":
            self.objects[request.path] = b"".join(self.parts.pop(request.path))
        return Response()

    def answer(self, request):
        if "list-type" in request.query:
            return self.format_page(request, self.list_keys(request))
        if request.query:
            return self.answer_multipart(request)
        if request.method == "PUT":
            if "if-none-match" in request.headers and request.path in self.objects:
                return make_error(412, "PreconditionFailed")
            self.objects[request.path] = request.body
            return Response()
        if request.method == "DELETE":
            self.objects.pop(request.path, None)
            return Response(204)
        if request.path not in self.objects:
            return make_error(404, "NoSuchKey")
        body = self.objects[request.path]
        if "range" in request.headers:
            first, last = map(int, request.headers["range"].removeprefix("bytes=").split("-"))
            return Response(206, body[first : last + 1])
        return Response(200, body, {"ETag": f'"{hashlib.md5(body).hexdigest()}"'})
