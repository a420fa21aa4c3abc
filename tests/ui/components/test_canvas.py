"""The canvas in Chromium, by pointer and by keyboard."""

import pytest
from playwright.sync_api import expect

from tests.browser import load_url, open_page, wait_until_idle


def locate_node(page, name):
    return page.locator(f'.node[data-name="{name}"]')


def locate_state(page, name, label):
    return locate_node(page, name).locator(f'[data-state="{label}"]')


def locate_arc(page, start, end):
    return page.locator(f'.arc[data-start="{start}"][data-end="{end}"]')


def test_canvas_sets_evidence_interventions_and_likelihoods(page, server):
    load_url(page, f"{server}/network")
    expect(locate_state(page, "lung", "yes")).to_contain_text("62.1%")
    locate_state(page, "dysp", "yes").click()
    expect(locate_state(page, "lung", "yes")).to_contain_text("48.9%")

    locate_state(page, "xray", "no").focus()
    page.keyboard.press("ArrowUp")
    page.keyboard.press("Enter")
    expect(locate_state(page, "lung", "yes")).to_contain_text("5.5%")
    expect(locate_state(page, "xray", "yes")).to_be_focused()

    page.get_by_text("Set (do)").click()
    wait_until_idle(page)
    locate_state(page, "lung", "yes").click()
    expect(locate_state(page, "either", "yes")).to_contain_text("100%")
    expect(locate_state(page, "smoke", "yes")).to_contain_text("50.0%")

    page.get_by_role("button", name="Other evidence").click()
    page.get_by_role("spinbutton", name="no").fill("0.01")
    page.get_by_role("button", name="Use these likelihoods").click()
    expect(locate_state(page, "asia", "yes")).to_contain_text("50.3%")


def test_canvas_delivers_every_rapid_click(page, server):
    load_url(page, f"{server}/network")
    for delay_ms, expected_count in ((0, 5), (40, 2), (120, 5)):
        for name in ("asia", "smoke", "bronc"):
            locate_state(page, name, "yes").dispatch_event("click")
            page.wait_for_timeout(delay_ms)
        wait_until_idle(page)
        expect(page.locator(".state.selected")).to_have_count(expected_count, timeout=10_000)


def test_pointer_edits_arcs_cells_and_positions(page, server):
    load_url(page, f"{server}/network?network-view=Edit")
    locate_node(page, "xray").locator(".handle").drag_to(locate_node(page, "asia"))
    expect(page.get_by_text("form a cycle")).to_be_visible()
    expect(locate_arc(page, "xray", "asia")).to_have_class("arc dashed")
    wait_until_idle(page)

    box = locate_arc(page, "asia", "tub").locator(".arrow").bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] - 5)
    page.get_by_role("button", name="Reverse this arc").click()
    expect(locate_arc(page, "tub", "asia")).to_have_count(1)
    expect(locate_arc(page, "xray", "asia")).to_have_count(0)
    wait_until_idle(page)

    page.get_by_test_id("data-grid-canvas").click(position={"x": 200, "y": 50}, force=True)
    page.keyboard.press("Enter")
    page.locator(".gdg-input").fill("0.25")
    page.keyboard.press("Enter")
    expect(locate_state(page, "asia", "yes")).to_contain_text("1.2%")
    wait_until_idle(page)

    def measure_gap():
        return (
            locate_node(page, "smoke").bounding_box()["x"]
            - locate_node(page, "tub").bounding_box()["x"]
        )

    initial_gap, box = measure_gap(), locate_node(page, "smoke").bounding_box()
    page.mouse.move(box["x"] + 20, box["y"] + 10)
    page.mouse.down()
    page.mouse.move(box["x"] + 80, box["y"] + 10, steps=4)
    page.mouse.up()
    wait_until_idle(page)
    assert measure_gap() > initial_gap + 30
    page.get_by_role("button", name="Undo").click()
    wait_until_idle(page)
    assert measure_gap() == pytest.approx(initial_gap, abs=2)


def test_keyboard_cell_edits_are_saved_automatically(page, server):
    def enter_cell(value, final_key):
        page.keyboard.press("Enter")
        page.locator(".gdg-input").fill(value)
        page.keyboard.press(final_key)
        wait_until_idle(page)

    load_url(page, f"{server}/network?network-view=Edit")
    page.get_by_role("button", name="Add a variable").press("Enter")
    page.get_by_role("textbox", name="Its states").fill("low, mid, high")
    page.get_by_label("Name of the new variable").fill("dose")
    page.keyboard.press("Enter")
    expect(page.get_by_text("P(dose)")).to_be_visible()
    page.keyboard.press("Escape")
    wait_until_idle(page)
    page.get_by_test_id("data-grid-canvas").focus()
    enter_cell("0.5", "Tab")
    expect(locate_state(page, "dose", "mid")).to_contain_text("25.0%")
    enter_cell("0.7", "Enter")
    expect(page.get_by_text("Not saved yet")).to_be_visible()
    enter_cell("0.1", "Enter")
    expect(page.get_by_text("Not saved yet")).to_have_count(0)
    page.get_by_text("I am typing percentages").click()
    wait_until_idle(page)
    page.get_by_role("button", name="smoke", exact=True).press("Enter")
    expect(page.get_by_text("P(smoke)")).to_be_visible()
    for label, percent in (("low", "50.0%"), ("mid", "10.0%"), ("high", "40.0%")):
        expect(locate_state(page, "dose", label)).to_contain_text(percent)
    wait_until_idle(page)
    page.get_by_test_id("data-grid-canvas").focus()
    enter_cell("30", "Tab")
    enter_cell("90", "Enter")
    expect(locate_state(page, "smoke", "yes")).to_contain_text("25.0%")


def test_rejected_graph_text_is_retained_in_input(page, server):
    load_url(page, f"{server}/network?network-view=Edit")
    menu, text = page.get_by_role("button", name="Paste a structure"), "[a|b][b|a]"
    menu.click()
    page.get_by_role("textbox", name="DOT").fill(text)
    page.get_by_role("button", name="Use these arcs").click()
    expect(page.get_by_text("form a cycle")).to_be_visible()
    page.keyboard.press("Escape")
    wait_until_idle(page)
    menu.click()
    expect(page.get_by_role("textbox", name="DOT")).to_have_value(text)


def test_canvas_fits_mobile_viewport_and_page_scrolls(chromium, server):
    page = open_page(chromium, 390, 800)
    load_url(page, f"{server}/network")
    svg = page.locator(".canvas svg")
    svg.hover()
    initial_box = svg.bounding_box()
    assert initial_box["x"] >= 0 and initial_box["x"] + initial_box["width"] <= 390
    page.mouse.wheel(0, 150)
    page.wait_for_timeout(400)
    assert svg.bounding_box()["y"] < initial_box["y"] - 100
    page.get_by_role("button", name="Zoom in").click()
    assert svg.bounding_box()["width"] > 1.3 * initial_box["width"]
    page.context.close()
