"""Self-signed certificates for servers and clients on loopback."""

import shlex
import ssl
import subprocess
from types import SimpleNamespace


def certificate(folder, name, hosts="DNS:localhost,IP:127.0.0.1"):
    cert, key = folder / f"{name}.crt", folder / f"{name}.key"
    command = shlex.split("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2")
    command += ["-subj", f"/CN={name}", "-out", cert, "-keyout", key]
    command += ["-addext", f"subjectAltName={hosts}"] if hosts else []
    subprocess.run(command, check=True, capture_output=True)
    return SimpleNamespace(cert=cert, key=key)


def server_context(own, clients=None):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(own.cert, own.key)
    if clients:
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(clients.cert)
    return context
