"""A real browser for the tests: Chromium, or an installed Firefox if SKINSIM_BROWSER is "firefox".

Firefox ESR 153 needs Playwright 1.60: 1.66 sends it a command that it does not know.
"""

import io
import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

MARKUP = "<img src=x onerror=alert(1)></script> **b** `c` $d$ {{< env HOME >}} @fig-e | ``` é皮"
NAMES = {"chromium": ("chromium", "chromium-browser", "google-chrome"), "firefox": ("firefox", "firefox-esr")}
QUIET_FIREFOX = dict.fromkeys(
    [
        "toolkit.telemetry.enabled",
        "datareporting.policy.dataSubmissionEnabled",
        "datareporting.healthreport.uploadEnabled",
        "network.captive-portal-service.enabled",
        "network.connectivity-service.enabled",
        "app.normandy.enabled",
    ],
    False,
)


@contextmanager
def launched():
    kind = os.environ.get("SKINSIM_BROWSER", "chromium")
    program = next(filter(None, map(shutil.which, NAMES[kind])), None)
    if not program and not os.environ.get("CI"):
        pytest.skip(f"no {kind} on PATH")
    with sync_playwright() as playwright:
        if kind == "firefox":  # this channel drives an unpatched Firefox, over WebDriver BiDi
            yield playwright.firefox.launch(
                channel="moz-firefox", executable_path=program, firefox_user_prefs=QUIET_FIREFOX
            )
        else:
            yield playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])


def saved_by(page, link):
    """Click a link, and return the name and contents of the file that the browser saves."""
    with page.expect_download() as saving:
        link.click()
    name, path = saving.value.suggested_filename, saving.value.path()
    return name, io.BytesIO((path if path.exists() else path.with_name(name)).read_bytes())  # Firefox keeps the name


@contextmanager
def opened(browser, path, width=1280):
    """The page with its explorer drawn. It must load without complaint, and never raise or use the network."""
    page, faults, complaints = browser.new_page(viewport={"width": width, "height": 844}), [], []
    page.context.set_default_timeout(20_000)
    page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: (faults.append("a script ran"), dialog.dismiss()))
    page.on("request", lambda request: request.url.startswith("http") and faults.append(request.url))
    page.goto(path.as_uri())
    page.wait_for_selector("#explorer-facts dd")
    assert complaints == []
    yield page
    assert faults == []
    page.context.close()
