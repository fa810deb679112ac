"""Chromium, for the tests of the page and the reports."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright
from support import program

DESKTOP, PHONE, SMALL_PHONE = (1366, 768), (390, 844), (320, 568)
_QUIET = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"),
    "--no-first-run",
]
expect.set_options(timeout=15_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=_QUIET)


@contextmanager
def opened(browser, url, size=DESKTOP, others=(), **options):
    """A page that must raise no error, run no injected script, and ask only its own server and `others`."""
    context = browser.new_context(viewport={"width": size[0], "height": size[1]}, **options)
    page, errors, urls = context.new_page(), [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
    context.on("request", lambda request: urls.append(request.url))
    try:
        page.goto(url)
        yield page
        assert (errors, page.evaluate("window.hacked")) == ([], None)
        assert [one for one in urls if not one.startswith((url.partition("#")[0], "data:", *others))] == []
        assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    finally:
        context.close()


def overprinted(page, selector):
    """The pairs of visible labels that cover each other."""
    return page.evaluate(
        """(selector) => {
          const boxes = [...document.querySelectorAll(selector)].map((e) => [e.textContent, e.getBoundingClientRect()]);
          const cross = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
            && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1;
          const later = (n, box) => boxes.slice(n + 1).filter(([, other]) => cross(box, other));
          return boxes.flatMap(([text, box], n) => later(n, box).map(([other]) => [text, other]));
        }""",
        selector,
    )


def broken_words(page, selector):
    """The short words and times that a narrow column has split between two lines."""
    return page.evaluate(
        """(selector) => [...document.querySelectorAll(selector)].flatMap(({ firstChild: text }) =>
          [...(text?.data ?? "").matchAll(/(?<!\\S)[\\w:.]{2,12}(?!\\S)/g)].filter((word) => {
            const range = new Range();
            range.setStart(text, word.index);
            range.setEnd(text, word.index + word[0].length);
            return range.getClientRects().length > 1;
          }).map(([word]) => word))""",
        selector,
    )
