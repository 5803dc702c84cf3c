"""A web server on loopback, for tests of what is downloaded."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import unquote


@contextmanager
def serving(pages):
    """Yield the address. A page is bytes, data for JSON, or a function that answers by itself."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = unquote(self.path)
            page = pages.get(path, pages.get(path.partition("?")[0]))
            if callable(page):
                page(self)
            else:
                self.answer(404 if page is None else 200, page)

        def answer(self, status, page=b"", **headers):
            body = page if isinstance(page, bytes) else json.dumps(page).encode()
            self.send_response(status)
            for name, value in {"Content_Length": len(body), **headers}.items():
                self.send_header(name.replace("_", "-"), str(value))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
