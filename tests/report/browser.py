"""A real headless Chromium that can reach no host, for the tests and the benchmark."""

import contextlib
import shutil

from playwright.sync_api import sync_playwright

# Playwright turns off Chromium's background requests. These stop any that is left before it looks up a name.
_OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server", "--disable-quic"]
_IS_DRAWN = """async () => {
    for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
    const isDone = (card) => card.isInView === false || (card.isInView && card.ariaBusy === "false");
    return [...document.querySelectorAll("article")].every(isDone);
}"""


@contextlib.contextmanager
def chromium():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        raise RuntimeError("there is no Chromium on the PATH; on Debian, apt-get install chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=[*_OFFLINE, "--disable-gpu"])
        with contextlib.closing(browser):
            yield browser


def wait_for_charts(page):
    """Until every card that is in view has been drawn."""
    for _ in range(3000):
        if page.evaluate(_IS_DRAWN):
            return
    raise TimeoutError("the charts were not drawn")
