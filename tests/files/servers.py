"""A web server on this machine that can misbehave, and stand in for the Hugging Face Hub."""

import json
import re
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import unquote

TEXT = b"red fox\nred hen\n" * 50
HUB = {"data/a.txt": b"a b\n", "data/b.txt": b"c d e\n", "README.md": b"no text\n"}


class Handler(BaseHTTPRequestHandler):
    """The first folder of a path says how to reply."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.seen.append((self.path, self.headers["Authorization"]))
        path = unquote(self.path.partition("?")[0])
        how = path.split("/")[1]
        if how in ("api", "datasets"):
            self.hub(path)
        elif how.isdecimal():
            self.reply(int(how), b"")
        elif how == "whole" or self.command == "HEAD":
            self.reply(200, TEXT, {"Transfer-Encoding": "chunked"} if how == "chunks" else None)
        elif how == "cut":
            self.reply(200, TEXT[:400], {"Content-Length": len(TEXT)})
        elif how == "chunks":
            self.reply(200, b"8\r\nred fox\n\r\n", {"Transfer-Encoding": "chunked"})
        elif how == "unframed":
            self.reply(200, TEXT[:400], {})
        else:
            self.reply(200, b"", {"Content-Length": "?"})

    do_HEAD = do_GET

    def hub(self, path):
        def entry(name):
            kind = "file" if name in HUB else "directory"
            return {"type": kind, "path": name, "oid": "0" * 40, "size": len(HUB.get(name, b""))}

        if name := path.partition("/resolve/main/")[2]:
            start, end = map(int, re.findall(r"\d+", self.headers["Range"]))
            return self.reply(206, HUB[name][start : end + 1])
        if "/tree/main" in path:
            names = ["data/a.txt", "data/b.txt"] if path.endswith("data") else ["data", "README.md"]
            return self.reply(200, json.dumps(list(map(entry, names))).encode())
        return self.reply(200, b'{"id": "me/corpus"}')

    def reply(self, status, body, headers=None):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} if headers is None else headers).items():
            self.send_header(name, value)
        self.send_header("Connection", "close")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *message):
        pass


@contextmanager
def web_server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.host = [], f"127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
