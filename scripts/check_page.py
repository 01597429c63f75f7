#!/usr/bin/env python3
"""Run the `console` blocks of a page of the manual, and compare what they print with what the page shows.

    ROBOTSD_BIN=target/debug/robotsd scripts/check_page.py docs/getting-started.md

In the shown output, `…` stands for any text. A command that ends in `&` is left running until the page is done.
"""

import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

SHOP_PORT = 8080
SERVICE_PORT = 9309


def commands(page: str) -> Iterator[tuple[str, str]]:
    """Each command of the page, with the output that is shown for it."""
    for block in re.findall(r"^```console\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        for entry in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, _, shown = entry.partition("\n")
            yield command, shown.strip()


def is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def running(command: str, environment: dict[str, str]) -> Iterator[None]:
    port = SHOP_PORT if "http.server" in command else SERVICE_PORT
    if is_open(port):
        sys.exit(f"port {port} is in use, and the page needs it")
    with subprocess.Popen(["bash", "-c", command], env=environment, start_new_session=True) as process:
        try:
            while not is_open(port):
                if process.poll() is not None:
                    sys.exit(f"{command} ended before it listened")
                time.sleep(0.05)
            yield
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def check(command: str, shown: str, environment: dict[str, str]) -> None:
    result = subprocess.run(
        ["bash", "-c", command],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=60,
        check=False,
    )
    pattern = ".*".join(re.escape(part.strip("\n")) for part in shown.split("…"))
    if not re.fullmatch(pattern, result.stdout.strip(), re.DOTALL):
        sys.exit(f"$ {command}\nprinted:\n{result.stdout}\nbut the page shows:\n{shown}")


def main() -> None:
    steps = list(commands(Path(sys.argv[1]).read_text(encoding="utf-8")))
    if not steps:
        sys.exit(f"{sys.argv[1]} has no commands")
    folder = Path(os.environ["ROBOTSD_BIN"]).resolve().parent
    with contextlib.ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory())
        environment = {"PATH": f"{folder}:{os.environ['PATH']}", "HOME": scratch, "XDG_DATA_HOME": scratch}
        for command, shown in steps:
            if command.endswith("&"):
                stack.enter_context(running(command.removesuffix("&"), environment))
            else:
                check(command.replace("/tmp/", f"{scratch}/"), shown, environment)
    print(f"{sys.argv[1]}: {len(steps)} commands print what the page shows")


if __name__ == "__main__":
    main()
