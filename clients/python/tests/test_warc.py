"""The service's WARC export, read by the tool that web archives use."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from warcio.archiveiterator import ArchiveIterator

from fixtures import Page, Service, Site
from robotsd import Client

RULES = "User-agent: *\r\n\r\nWARC/1.1\r\nDisallow: /café\n"


def test_warcio_accepts_an_export_and_notices_a_changed_byte(
    service: Service, site: Callable[..., Site], tmp_path: Path
) -> None:
    sites = [site({"/robots.txt": page}) for page in (Page(RULES), Page(""), Page(status=503))]
    with Client("OwlBot", service.url) as client:
        client.check_many([one.url for one in sites])
    export = build_opener(ProxyHandler({})).open(f"{service.url}/v1/export?format=warc").read()
    path = tmp_path / "export.warc"

    def check(data: bytes) -> int:
        path.write_bytes(data)
        return subprocess.run([sys.executable, "-m", "warcio.cli", "check", path], check=False).returncode

    assert check(export.replace(b"Disallow", b"Dizallow")) != 0
    assert check(export) == 0
    with path.open("rb") as stream:
        files = [record.content_stream().read() for record in ArchiveIterator(stream) if record.rec_type == "resource"]
    assert sorted(files) == [b"", RULES.encode()]
