import shutil

import pytest

from tests.report.test_page import QUIET

MARKUP = "</textarea><img src=x onerror=alert(1)><script>alert(2)</script> &amp;"


def test_in_a_browser_the_page_translates_and_text_stays_text(scripted):
    chromium = shutil.which("chromium") or pytest.skip("needs chromium")
    playwright = pytest.importorskip("playwright.sync_api")
    problems, requests = [], []
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium, args=QUIET).new_page()
        page.on("console", lambda message: problems.append(message.text))  # also of what the page's policy blocks
        page.on("pageerror", problems.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(scripted.url)
        page.fill("#text", f"{MARKUP}\nsecond line")
        page.fill("#key", scripted.key)
        page.click("#button")
        playwright.expect(page.locator("#translation")).to_have_value(f"{MARKUP}\nsecond line".upper(), timeout=60_000)
        assert page.locator("option").all_inner_texts() == ["English", "German"]
        assert (page.locator("img").count(), page.locator("script").count(), problems) == (0, 1, [])

        page.fill("#key", "wrong")
        page.press("#text", "Control+Enter")
        playwright.expect(page.locator("#status")).to_have_text("Invalid API key", timeout=60_000)
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert all(url.startswith(scripted.url) for url in requests)

        # To a browser, the same server under another name is a site elsewhere. Its health page has no policy.
        page.goto(f"http://localhost:{scripted.address[1]}/health")
        assert page.evaluate("url => fetch(url).then(() => 'read', () => 'blocked')", scripted.url) == "blocked"
