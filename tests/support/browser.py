"""Headless Chromium for the web page's tests. It runs on a lab host, so it can reach nothing but
what the test starts there."""

import ctypes
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lab import Lab
from workers import wait_for

CLONE_NEWNET = 0x40000000


def _enter_network(descriptor: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(descriptor, CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@contextmanager
def network_of(lab: Lab, host: int) -> Iterator[None]:
    """Moves this thread to a lab host's network, and with it all that the thread starts."""
    resident = lab.start(host, "sh", "-c", "echo; exec sleep infinity", stdout=subprocess.PIPE)
    assert resident.stdout and resident.stdout.readline()
    with open("/proc/thread-self/ns/net") as home, open(f"/proc/{resident.pid}/ns/net") as away:
        _enter_network(away.fileno())
        try:
            yield
        finally:
            _enter_network(home.fileno())


class Browser:
    """Elements are given by CSS selectors. Keys go to whatever has the focus."""

    def __init__(self) -> None:
        from selenium import webdriver
        from selenium.webdriver.chrome.service import Service

        options = webdriver.ChromeOptions()
        for flag in ("--headless", "--no-sandbox", "--disable-dev-shm-usage", "--disable-gpu"):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        service = Service(shutil.which("chromedriver") or "")
        self.driver: Any = webdriver.Chrome(service=service, options=options)

    def __enter__(self) -> "Browser":
        return self

    def __exit__(self, *_: object) -> None:
        self.driver.quit()

    def emulate(self, width: int, height: int, scheme: str = "light", scale: int = 1) -> None:
        screen = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def evaluate(self, expression: str, *arguments: object) -> Any:
        """Waits for a promise."""
        return self.driver.execute_script(f"return {expression}", *arguments)

    def each(self, selector: str, member: str = "textContent") -> list[Any]:
        found = f"[...document.querySelectorAll(arguments[0])].map((one) => one.{member})"
        return list(self.evaluate(found, selector))

    def await_text(self, selector: str, text: str) -> None:
        wait_for(
            lambda: any(text in one for one in self.each(selector)),
            lambda: f"no {text!r} in {selector}: {self.each('body', 'innerText')}",
        )

    def press(self, *keys: str) -> None:
        self.driver.switch_to.active_element.send_keys(*keys)

    def focused(self) -> str:
        return str(self.evaluate("document.activeElement.id"))

    def complaints(self) -> list[str]:
        """Uncaught errors and what the Content-Security-Policy refused, since the last call."""
        entries = self.driver.get_log("browser")
        severe = [one for one in entries if one["level"] == "SEVERE"]
        return [one["message"] for one in severe if one["source"] != "network"]
