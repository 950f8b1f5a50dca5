"""Our own TLS trusts and refuses the same servers as libcurl's, and fails with the same codes."""

import ssl
import subprocess

import pytest
from certificates import certificate, server_context
from exchanges import after_probe, measure

ISSUE = [
    "openssl",
    "x509",
    "-in",
    "server.crt",
    "-CA",
    "ca.crt",
    "-CAkey",
    "ca.key",
    "-clrext",
    "-extfile",
    "names",
    "-out",
    "issued.crt",
    "-days",
]


@pytest.fixture(params=["0", "1"], ids=["own", "libcurl"])
def run(request, benchlua, tmp_path):
    def start(url, env=None, **options):
        env = {
            "BENCHLUA_LIBCURL": request.param,
            "CURL_CA_BUNDLE": None,
            "SSL_CERT_FILE": None,
            **(env or {}),
        }
        # With a model given, a failed look-up is passed over, and the probe meets the failure itself.
        return measure(benchlua, tmp_path, url, env=env, model="m", tokenizer=False, **options)

    return start


@pytest.mark.parametrize(
    ("name", "hosts", "host", "trusted"),
    [
        ("a", "DNS:localhost", "localhost", True),
        ("a", "IP:127.0.0.1", "127.0.0.1", True),
        ("localhost", None, "localhost", True),
        ("127.0.0.1", None, "127.0.0.1", True),
        ("a", "DNS:localhost", "127.0.0.1", False),
        ("a", "IP:127.0.0.1", "localhost", False),
        ("localhost", "DNS:other.invalid", "localhost", False),
        ("127.0.0.1", "IP:127.0.0.9", "127.0.0.1", False),
        ("127.0.0.9", None, "127.0.0.1", False),
    ],
)
def test_a_certificate_must_name_the_host(run, server, tmp_path, name, hosts, host, trusted):
    own = certificate(tmp_path, name, hosts)
    stub = server(tls=server_context(own))
    result = run(f"https://{host}:{stub.port}", cacert=own.cert, expect=0 if trusted else 3)
    assert (len(stub.requests), "target.cacert" in result.err) == ((2, False) if trusted else (0, True))


@pytest.mark.parametrize(("days", "trusted"), [("1", "ca"), ("1", "issued"), ("1", None), ("-1", "ca")])
def test_a_certificate_must_be_in_date_and_from_a_trusted_authority(run, server, tmp_path, days, trusted):
    own, _ = certificate(tmp_path, "server"), certificate(tmp_path, "ca")
    (tmp_path / "names").write_text("subjectAltName=IP:127.0.0.1")
    subprocess.run([*ISSUE, days], cwd=tmp_path, check=True, capture_output=True)
    own.cert = tmp_path / "issued.crt"
    stub = server(tls=server_context(own))
    good = days == "1" and trusted
    result = run(
        stub.url, expect=0 if good else 3, **({"cacert": tmp_path / f"{trusted}.crt"} if trusted else {})
    )
    assert bool(stub.requests) == bool(good)
    assert ("expired" in result.err) == (days == "-1")


@pytest.mark.parametrize("variable", ["CURL_CA_BUNDLE", "SSL_CERT_FILE"])
def test_the_environment_may_name_the_authorities(run, server, tmp_path, variable):
    own = certificate(tmp_path, "server")
    assert run(server(tls=server_context(own)).url, env={variable: own.cert}).record["ok"]


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_client_certificate_may_share_a_file_with_its_key(run, server, tmp_path, version):
    own, client = certificate(tmp_path, "server"), certificate(tmp_path, "client")
    context = server_context(own, clients=client)
    context.maximum_version = version
    stub, both = server(tls=context), tmp_path / "both.pem"
    both.write_text(client.cert.read_text() + client.key.read_text())
    run(stub.url, cacert=own.cert, expect=3)
    assert not stub.requests
    assert run(stub.url, cacert=own.cert, cert=both).record["ok"]


@pytest.mark.parametrize("field", ["cacert", "cert", "key"])
def test_a_file_that_is_not_what_it_should_be_is_named(run, server, tmp_path, field):
    own, junk = certificate(tmp_path, "server"), tmp_path / "junk.pem"
    junk.write_text("no certificate")
    files = {"cacert": own.cert, "cert": own.cert, "key": own.key, field: junk}
    err = run(server(tls=server_context(own)).url, expect=3, **files).err
    assert "tls: " in err
    assert "junk.pem" in err or "client certificate" in err


def test_a_plain_server_is_told_from_a_bad_certificate(run, server):
    assert "try http://" in run(server().url.replace("http", "https"), expect=3).err


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_new_connections_name_the_host_and_resume_the_session(benchlua, server, tmp_path, version):
    own, names, resumed = certificate(tmp_path, "server"), set(), {}
    context = server_context(own)
    context.maximum_version = version
    context.sni_callback = lambda _socket, name, _context: names.add(name)

    def answer(exchange):
        resumed[exchange.client_address] = exchange.connection.session_reused
        exchange.stream(first=0.2)

    stub = server(after_probe(answer), tls=context)
    load = {"requests": 12, "concurrency": 12}
    measure(benchlua, tmp_path, f"https://localhost:{stub.port}", cacert=own.cert, load=load, expect=(0, 4))
    assert len(resumed) > 2 and list(resumed.values()).count(False) == 1  # the probe's own
    assert names == {"localhost"}


def test_a_reply_of_many_records_comes_whole(run, server, tmp_path):
    own, pieces = certificate(tmp_path, "server"), [f"{n:07}" * 3000 for n in range(100)]
    stub = server(after_probe(lambda exchange: exchange.stream(pieces)), tls=server_context(own))
    assert run(stub.url, cacert=own.cert, expect=(0, 4)).reply["text"] == "".join(pieces)
