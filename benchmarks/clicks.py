"""Click latency in Chromium: from `pointerup` until the page's last mutation is painted."""

import statistics
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from playwright.sync_api import Browser, Locator, Page

from tests.browser import load_url, open_page

type ClickTarget = Callable[[Page, int], Locator]
"""Prepares the page for the click with the given index, and returns the element to click."""

CLICK_COUNT = 7

_START_TIMER = """() => { window.clickSeconds = new Promise(resolve => {
    const app = document.querySelector("[data-testid=stApp]");
    let startTime, paintTime, idleTimer;
    const recordStart = () => startTime = performance.now();
    addEventListener("pointerup", recordStart, {capture: true, once: true});
    const observer = new MutationObserver(() => {
        requestAnimationFrame(() => setTimeout(() => paintTime = performance.now()));
        clearTimeout(idleTimer);
        if (startTime && app.dataset.testScriptState === "notRunning")
            idleTimer = setTimeout(() => {
                observer.disconnect();
                resolve((paintTime - startTime) / 1000);
            }, 250);
    });
    observer.observe(app, {attributes: true, childList: true, characterData: true, subtree: true});
}) }"""


@dataclass(frozen=True)
class OptionTarget:
    """Cycles through the options at `indices` in the select box `label`."""

    label: str
    indices: tuple[int, ...] = (1, 2, 3, 4, 5, 6, 0)

    def __call__(self, page: Page, click_index: int) -> Locator:
        page.get_by_role("combobox", name=self.label).first.click()
        options = page.get_by_role("option")
        options.first.wait_for()
        indices = [index for index in self.indices if index < options.count()]
        return options.nth(indices[click_index % len(indices)])


@dataclass(frozen=True)
class ButtonTarget:
    """Cycles through the buttons, pills or toggles with these `labels`."""

    labels: tuple[str, ...]

    def __call__(self, page: Page, click_index: int) -> Locator:
        return page.get_by_text(self.labels[click_index % len(self.labels)], exact=True).first


def measure_click(page: Page, target: ClickTarget, click_index: int) -> float:
    element = target(page, click_index)
    element.hover()
    page.wait_for_timeout(150)
    page.evaluate(_START_TIMER)
    element.click()
    seconds = page.evaluate("window.clickSeconds")
    page.evaluate("document.activeElement.blur()")
    page.wait_for_timeout(100)
    return seconds


def measure_median_click(page: Page, target: ClickTarget) -> float:
    """Return the median latency of `CLICK_COUNT` clicks, after one warm-up click."""
    latencies = [measure_click(page, target, index) for index in range(CLICK_COUNT + 1)]
    return statistics.median(latencies[1:])


def measure_bare_app_click(browser: Browser, base_url: str) -> float:
    with closing(open_page(browser)) as page:
        load_url(page, base_url)
        return measure_median_click(page, OptionTarget("Choice"))
