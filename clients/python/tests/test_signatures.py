"""A site verifies what reaches it with http-message-signatures, by the keys that the service publishes."""

import ssl
import subprocess
from base64 import urlsafe_b64decode
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote

import httpx
import pytest
import requests
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from http_message_signatures import HTTPMessageVerifier, InvalidSignature, algorithms
from http_message_signatures.resolvers import MappingKeyResolver

from fixtures import BINARY, Crawls, Hit, Page, Service, Site, links, robots
from robotsd import Client
from robotsd.httpx import PermitTransport
from robotsd.requests import PermitAdapter

DIRECTORY = "/.well-known/http-message-signatures-directory"
CRAWLERS = """
[[crawler]]
name = "TestBot"
user_agent = "TestBot/1.0"
signing_key = "new.pem"
other_keys = ["old.pem"]
signature_agent = "https://bot.example"
signature_form = "{form}"
"""
AGENT_HEADERS = {"string": '"https://bot.example"', "dictionary": 'sig1="https://bot.example"'}
# Clients differ in which of these characters they escape, and a signature holds for one spelling.
ODD_PATH = "/caf%C3%A9/a%2Fb;c?q=it's&next=/x:y"


@dataclass
class SecureSite:
    site: Site
    certificate: str


@pytest.fixture(params=AGENT_HEADERS)
def form(request: pytest.FixtureRequest) -> str:
    return request.param


@pytest.fixture
def secure(tmp_path: Path, cleanup: ExitStack) -> SecureSite:
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=site -days 1"
    command += " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -keyout site.key -out site.pem"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "site.pem", tmp_path / "site.key")
    pages = {
        "/robots.txt": Page(status=302, headers={"Location": "/rules.txt"}),
        "/rules.txt": robots(),
        "/moved": Page(status=302, headers={"Location": ODD_PATH}),
        "/": Page(links(["/moved", "/private", "/page#part"])),
    }
    site = Site(pages, tls)
    cleanup.callback(site.close)
    return SecureSite(site, str(tmp_path / "site.pem"))


@pytest.fixture
def service(form: str, secure: SecureSite, tmp_path: Path, cleanup: ExitStack) -> Service:
    for key in ("new.pem", "old.pem"):
        subprocess.run([BINARY, "keygen", tmp_path / key], check=True, capture_output=True)
    (tmp_path / "crawlers.toml").write_text(CRAWLERS.format(form=form))
    flags = [f"--crawlers-file={tmp_path}/crawlers.toml", f"--ca-file={secure.certificate}"]
    service = Service(tmp_path, *flags, "--proxy-listen=127.0.0.1:0", f"--proxy-ca-file={tmp_path}/proxy-ca.pem")
    cleanup.callback(service.kill)
    return service


def verifier(service: Service) -> HTTPMessageVerifier:
    published = httpx.get(service.url + DIRECTORY, trust_env=False).json()["keys"]
    keys = {key["kid"]: Ed25519PublicKey.from_public_bytes(urlsafe_b64decode(key["x"] + "=")) for key in published}
    resolver = MappingKeyResolver(public_keys=keys, private_keys={})
    return HTTPMessageVerifier(signature_algorithm=algorithms.ED25519, key_resolver=resolver)


def request_of(hit: Hit, path: str) -> SimpleNamespace:
    return SimpleNamespace(method=hit.method, url=f"https://{hit.headers['Host']}{path}", headers=hit.headers)


def verified_paths(service: Service, site: Site, form: str) -> list[str]:
    """Every request has one signature, which holds for its URL alone. The service's own fetch comes first."""
    verify = verifier(service).verify
    for hit in site.hits:
        assert hit.headers.get_all("Signature-Agent") == [AGENT_HEADERS[form]]
        [result] = verify(request_of(hit, hit.path), expect_tag="web-bot-auth")
        agent = '"signature-agent"' if form == "string" else '"signature-agent";key="sig1"'
        assert {'"@authority"', agent} <= set(result.covered_components)
        for other in ("/private", hit.path + "?x"):
            with pytest.raises(InvalidSignature):
                verify(request_of(hit, other), expect_tag="web-bot-auth")
    paths = [hit.path for hit in site.hits]
    assert paths[:2] == ["/robots.txt", "/rules.txt"]
    return paths[2:]


def test_scrapy_sends_a_signature_for_each_request(
    service: Service, secure: SecureSite, form: str, crawl: Crawls
) -> None:
    crawl([secure.site.url], DEFAULT_REQUEST_HEADERS={"Signature": "own=:AA==:"}).finish()
    paths = [unquote(path) for path in verified_paths(service, secure.site, form)]
    assert sorted(paths) == ["/", unquote(ODD_PATH), "/moved", "/page"]


def test_the_adapters_send_a_signature_for_each_request(service: Service, secure: SecureSite, form: str) -> None:
    with Client("TestBot", service.url) as client, requests.Session() as session:
        session.trust_env = False
        session.mount("https://", PermitAdapter(client))
        session.get(secure.site.url + "/moved", verify=secure.certificate)
        inner = httpx.HTTPTransport(verify=ssl.create_default_context(cafile=secure.certificate))
        with httpx.Client(transport=PermitTransport(client, transport=inner), follow_redirects=True) as other:
            other.get(secure.site.url + "/moved")
    assert verified_paths(service, secure.site, form) == ["/moved", ODD_PATH] * 2


def test_the_proxy_signs_each_request(service: Service, secure: SecureSite, form: str) -> None:
    address = httpx.get(f"{service.url}/v1/proxy", trust_env=False).json()["listen"]
    trusted = ssl.create_default_context(cadata=httpx.get(f"{service.url}/proxy-ca.pem", trust_env=False).text)
    with httpx.Client(proxy=f"http://TestBot:x@{address}", verify=trusted, trust_env=False) as client:
        client.get(secure.site.url + "/moved", headers={"Signature": "own=:AA==:"}, follow_redirects=True)
        client.post(secure.site.url + "/form", content=b"a=b")
    assert verified_paths(service, secure.site, form) == ["/moved", ODD_PATH, "/form"]


@pytest.mark.parametrize("form", ["string"], indirect=True)
def test_each_key_signs_the_directory_for_the_configured_host_alone(service: Service, tmp_path: Path) -> None:
    served = httpx.get(service.url + DIRECTORY, trust_env=False)
    subprocess.run([BINARY, "key-directory", "--crawlers-file=crawlers.toml"], cwd=tmp_path, check=True)
    body = tmp_path / "http-message-signatures-directory"
    lines = body.with_suffix(".headers").read_text().splitlines()
    static = httpx.Response(200, headers=[line.split(": ", 1) for line in lines], content=body.read_bytes())

    def signers(response: httpx.Response, origin: str) -> set[str]:
        response.request = httpx.Request("GET", origin + DIRECTORY)
        tag = "http-message-signatures-directory"
        results = verifier(service).verify(response, expect_tag=tag, body=response.content)
        return {result.parameters["keyid"] for result in results}

    for response in (served, static):
        assert len(signers(response, "https://bot.example")) == 2
        with pytest.raises(InvalidSignature):
            signers(response, service.url)
