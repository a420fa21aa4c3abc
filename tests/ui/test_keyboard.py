"""Focus handling for keyboard users, which depends on Streamlit's DOM."""

from playwright.sync_api import expect

from tests.browser import load_url, navigate_to, wait_until_idle


def press_key(control, key="Enter"):
    control.focus()
    control.page.keyboard.press(key)


def get_popover(page, name):
    return page.get_by_test_id("stPopoverButton").filter(has_text=name)


def test_popover_receives_focus_and_download_retains_it(page, server):
    load_url(page, f"{server}/monitors")
    press_key(get_popover(page, "Save"))
    expect(page.get_by_role("combobox", name="Format")).to_be_focused()
    wait_until_idle(page)
    for name in ("Download", "Download table"):
        button = page.get_by_role("button", name=name).last
        with page.expect_download():
            press_key(button)
        wait_until_idle(page)
        expect(button).to_be_focused()
        page.keyboard.press("Escape")
        wait_until_idle(page)


def test_removed_button_passes_focus_to_another_control(page, server):
    load_url(page, f"{server}/spiders")
    press_key(button := page.get_by_role("button", name="Try it"))
    expect(button).to_have_count(0)
    expect(page.get_by_test_id("stMain").locator(":focus")).to_have_count(1)


def test_focus_follows_reordered_report_entry(page, server):
    load_url(page, f"{server}/causal")
    for title in ("Causal Lab", "Network", "Factors"):
        navigate_to(page, title)
        page.get_by_role("button", name="Add to report").first.click()
        wait_until_idle(page)
    navigate_to(page, "Report")
    buttons = page.get_by_role("button", name="Move up")
    press_key(buttons.last)
    expect(buttons.nth(1)).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_text("1. Factor")).to_be_visible()


def test_mobile_menu_is_keyboard_operable(page, server):
    page.set_viewport_size({"width": 390, "height": 800})
    load_url(page, server)
    links, menu_button = (
        page.get_by_test_id("stSidebarNavLink"),
        page.get_by_test_id("stExpandSidebarButton"),
    )
    expect(links.first).to_be_hidden()
    press_key(menu_button)
    expect(page.get_by_test_id("stSidebar").locator(":focus")).to_have_count(1)
    press_key(links.filter(has_text="Factors"))
    expect(page.locator("h1")).to_have_text("Factors")
    expect(links.first).to_be_hidden()
    expect(menu_button).to_be_focused()
