"""The end-to-end workflow in Chromium: upload, learn, observe, explain, save, reload."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

import bnapp
from bnapp.charts.graph import format_bar_percent
from tests.browser import load_url, open_page, wait_until_idle

MARKUP_NAME = "<img src=x>![a](b)*c*"


def make_irregular_csv():
    """Return a CSV with a title, decimal commas, IDs, missing cells and inconsistent labels."""
    rng = np.random.default_rng(0)
    lines = ["Clinic survey (simulated)", "", f"Patient ID;Smoker;Lung volume;Cough;{MARKUP_NAME}"]
    for index in range(400):
        is_smoker = rng.random() < 0.4
        volume = rng.normal(3 if is_smoker else 4.5, 0.6)
        has_cough = rng.random() < (0.85 if volume < 3.5 else 0.1)
        cells = [
            f"P{index:04}",
            rng.choice(["Yes", "Yes", "yes "] if is_smoker else ["No", "No", "NO"]),
            "?" if index % 25 == 0 else f"{volume:.2f}".replace(".", ","),
            "Sévère" if has_cough else "None",
            "$x$" if rng.random() < (0.8 if has_cough else 0.2) else "=1+1",
        ]
        lines.append(";".join(cells))
    return "\r\n".join(lines).encode("cp1252")


def read_bar_labels(page):
    """Return the label of every bar on the canvas, without its prior."""
    bars = page.locator(".node .state").evaluate_all("bars => bars.map(bar => bar.ariaLabel)")
    return sorted(label.split(", was")[0] for label in bars)


def read_explanation(page):
    page.get_by_role("tab", name="Explain").click()
    sentence = page.get_by_role("heading", name="The best explanation is")
    expect(sentence).to_be_visible()
    wait_until_idle(page)
    return sentence.inner_text()


def test_uploaded_file_gives_same_results_after_save_and_reload(page, chromium, server, tmp_path):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    load_url(page, f"{server}/data")
    upload = {"name": "clinic.csv", "mimeType": "text/csv", "buffer": make_irregular_csv()}
    page.locator("input[type=file]").last.set_input_files(upload)
    expect(page.get_by_text("400 rows and 4 variables")).to_be_visible()
    page.get_by_role("button", name="Learn a network").click()
    page.get_by_role("link", name="Ask this network questions").click()

    page.locator('.node[data-name="Cough"] [data-state="Sévère"]').click()
    expect(page.get_by_role("heading", name="Given Cough = Sévère")).to_be_visible()
    expect(page.get_by_text("95% credible interval")).to_be_visible()
    wait_until_idle(page)
    caption = page.locator(".node .histogram").get_attribute("aria-label")
    mean = float(re.search(r"[Mm]ean (\d\.\d+)", caption)[1])
    labels, sentence_text = read_bar_labels(page), read_explanation(page)
    assert "Cough" not in page.url
    assert all(url.startswith((server, "blob:", "data:")) for url in requests)
    assert not any(url.endswith(("/x", "/b")) for url in requests)

    page.get_by_role("button", name="Save").click()
    with page.expect_download() as download:
        page.get_by_test_id("stPopoverBody").get_by_role("button", name="Download").click()
    download.value.save_as(project_path := tmp_path / "clinic.bnapp.json")

    second_page = open_page(chromium)
    load_url(second_page, f"{server}/network")
    second_page.get_by_test_id("stPopoverButton").filter(has_text="Open").click()
    second_page.locator("input[type=file]").set_input_files(project_path)
    expect(second_page.get_by_role("heading", name="Given Cough = Sévère")).to_be_visible()
    wait_until_idle(second_page)
    assert (read_bar_labels(second_page), read_explanation(second_page)) == (labels, sentence_text)
    second_page.context.close()

    with pytest.warns(UserWarning, match="approximate"):
        network = bnapp.learn(bnapp.read_data(make_irregular_csv(), "clinic.csv"))
    assert set(network.states("Cough")) == {"None", "Sévère"} and MARKUP_NAME in network.variables
    result = bnapp.posteriors(network, {"Cough": "Sévère"})
    assert result.summarise("Lung volume").mean == pytest.approx(mean, abs=0.005)
    table = result.table[result.table["variable"] != "Lung volume"]
    assert labels == sorted(
        f"{variable} = {state}: {format_bar_percent(probability)}"
        for variable, state, probability in table.itertuples(index=False)
    )
