"""Servers on this computer's loopback, for tests and benchmarks."""

import json
import os
import shutil
import socket
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple


def program(name):
    return shutil.which(name, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Process:
    """A program that listens on `port` from `start` until `stop`."""

    def __init__(self, folder):
        self.folder, self.port, self.command = Path(folder), free_port(), []
        self.url = f"http://127.0.0.1:{self.port}"
        self._process = None

    def start(self):
        with (self.folder / "output.log").open("ab") as log:
            self._process = subprocess.Popen(self.command, stdout=log, stderr=log)
        while self._process.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return self
            time.sleep(0.02)
        raise RuntimeError((self.folder / "output.log").read_text())

    def stop(self, *_):
        self._process.terminate()
        self._process.wait()

    __enter__, __exit__ = start, stop


class Logged(NamedTuple):
    port: int
    address: str
    status: int
    sent: int
    authorization: str
    referer: str
    connection: int


class Nginx(Process):
    """Serves `root`, also on `other_port`. `locations` go into its configuration."""

    def __init__(self, folder, root, locations=""):
        super().__init__(folder)
        self.root, self.other_port = Path(root), free_port()
        fields = "$server_port $request_uri $status $body_bytes_sent $http_authorization "
        fields += "$http_referer $connection"
        temporary = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        (self.folder / "nginx.conf").write_text(f"""
            daemon off; master_process off; pid nginx.pid; error_log stderr;
            events {{}}
            http {{
                log_format plain '{fields.replace(" ", "|")}'; access_log access.log plain;
                {" ".join(f"{name}_temp_path temporary;" for name in temporary)}
                keepalive_requests 100000; sendfile on;
                server {{
                    listen 127.0.0.1:{self.port}; listen 127.0.0.1:{self.other_port};
                    root {self.root};
                    {locations.replace("OTHER_PORT", str(self.other_port))}
                }}
            }}""")
        self.command = [program("nginx"), "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"]

    def log(self):
        """The requests since this was last asked."""
        with socket.create_connection(("127.0.0.1", self.port)) as marker:
            marker.sendall(b"GET /marker HTTP/1.0\r\n\r\n")  # It is logged after those before it.
            while marker.recv(4096):
                pass
        path = self.folder / "access.log"
        lines = [line.split("|") for line in path.read_text().splitlines()]
        path.write_text("")
        return [
            Logged(int(port), address, int(status), int(sent), login, referer, int(connection))
            for port, address, status, sent, login, referer, connection in lines
            if address != "/marker"
        ]


class Orthanc(Process):
    """DICOMweb is under /dicom-web, for the user `reader` with the password `opensesame`."""

    PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")

    def __init__(self, folder):
        super().__init__(folder)
        settings = {
            "HttpPort": self.port,
            "RemoteAccessAllowed": False,
            "DicomServerEnabled": False,
            "AuthenticationEnabled": True,
            "RegisteredUsers": {"reader": "opensesame"},
            "StorageDirectory": str(self.folder / "storage"),
            "IndexDirectory": str(self.folder / "storage"),
            "Plugins": [str(self.PLUGIN)],
            "DicomWeb": {"Enable": True},
        }
        (self.folder / "orthanc.json").write_text(json.dumps(settings))
        self.command = [program("Orthanc"), self.folder / "orthanc.json"]

    def store(self, paths):
        import requests

        for path in paths:
            login = "reader", "opensesame"
            requests.post(f"{self.url}/instances", path.read_bytes(), auth=login).raise_for_status()


class Troubled(ThreadingHTTPServer):
    """Serves `root`, but answers each request with the `trouble(request)` that a test sets.

    That is None, an HTTP status, "cut", "stall", "trickle", "page" or "shifted".
    """

    request_queue_size = 64

    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), _TroubledHandler)
        self.root, self.url = root, f"http://127.0.0.1:{self.server_port}"
        self.trouble = lambda request: None
        self.released = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def server_bind(self):
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]

    def server_close(self):
        self.released.set()
        self.shutdown()
        super().server_close()

    def handle_error(self, *_):
        """The client hangs up on purpose."""


class _TroubledHandler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        path, asked = self.server.root / self.path[1:], self.headers["Range"]
        trouble = self.server.trouble((self.path, asked))
        if isinstance(trouble, int) or not path.is_file():
            return self.send_error(trouble if isinstance(trouble, int) else 404)
        data = b"<!DOCTYPE html><p>Log in" if trouble == "page" else path.read_bytes()
        self.send_response(206 if asked and trouble != "page" else 200)
        if asked and trouble != "page":
            first, last = map(int, asked[6:].split("-"))
            first, last = first + (trouble == "shifted"), min(last, len(data) - 1)
            self.send_header("Content-Range", f"bytes {first}-{last}/{len(data)}")
            data = data[first : last + 1]
        self.send_header("Content-Length", len(data))
        self.send_header("ETag", path.stat().st_mtime_ns)
        self.end_headers()
        if trouble == "stall":
            self.server.released.wait()
        while trouble == "trickle" and not self.server.released.wait(0.02):
            self.wfile.write(b"\0")
        return self.wfile.write(data[: len(data) // 2] if trouble == "cut" else data)
