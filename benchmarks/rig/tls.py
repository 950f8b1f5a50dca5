"""A certificate, and nginx as a TLS proxy in front of the referee."""

import contextlib
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from rig.referee import free_port

NGINX = """
daemon off;
master_process off;
pid nginx.pid;
events {{ worker_connections 8192; }}
http {{
  access_log off;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  upstream referee {{ server 127.0.0.1:{upstream}; keepalive 2048; }}
  server {{
    listen 127.0.0.1:{port} ssl backlog=4096;
    ssl_protocols TLSv1.2 TLSv1.3;
    ssl_certificate {pem};
    ssl_certificate_key {pem};
    location / {{
      proxy_pass http://referee;
      proxy_http_version 1.1;
      proxy_set_header Connection "";
      proxy_buffering off;
    }}
  }}
}}
"""


def openssl_config() -> str:
    """It chooses the key exchange, and so the cost of a handshake, for servers and clients alike."""
    return os.environ.get("OPENSSL_CONF", "the system's")


def make_certificate(folder: Path) -> Path:
    """Returns a file that also holds its key."""
    pem = folder / "server.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=localhost"
    subprocess.run([*command.split(), "-out", pem, "-keyout", pem], check=True, capture_output=True)
    return pem


@contextlib.contextmanager
def nginx(upstream: int, core: int, pem: Path) -> Iterator[int]:
    """Yields its port."""
    program = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
    if not program:
        raise SystemExit("this part needs nginx")
    port, config = free_port(), pem.with_name("nginx.conf")
    config.write_text(NGINX.format(upstream=upstream, port=port, pem=pem))
    process = subprocess.Popen([program, "-p", pem.parent, "-c", config, "-e", "stderr"])
    try:
        os.sched_setaffinity(process.pid, {core})
        while process.poll() is None:
            with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.01)
        yield port
    finally:
        process.kill()
        process.wait()
