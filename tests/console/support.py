"""What a user does in the console."""

import re

from playwright.sync_api import expect

NUMBER = r"-?[\d,]*\.?\d+(?:e[-+]\d+)?"


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def control(page, label):
    return page.get_by_label(label, exact=True)


def enter(page, values):
    """Fill in controls by their labels."""
    for label, value in values.items():
        found = control(page, label)
        (found.select_option if found.evaluate("each => each.tagName") == "SELECT" else found.fill)(str(value))


def choose_file(page, name, text):
    control(page, "File").set_input_files({"name": name, "mimeType": "text/csv", "buffer": text.encode()})


def expect_title(page, text):
    expect(page.get_by_role("heading", level=1)).to_have_text(text)


def expect_picture(page, description):
    expect(page.get_by_role("img", name=description)).not_to_have_js_property("naturalWidth", 0)


def numbers(text):
    return [float(each.replace(",", "")) for each in re.findall(NUMBER, text)]


def drawn_range(chart):
    """The ends of the first panel's vertical axis."""
    panel = chart.get_by_role("img", name=", from").first
    return numbers(panel.get_attribute("aria-label").rpartition(", from")[2])


def read_chart(chart, *keys, panel=0):
    """The time and each series' text, where these keys leave the cursor."""
    drawn_range(chart)
    for key in keys:
        chart.press(key)
    readings = chart.locator(".readout").nth(panel).locator("span").all_inner_texts()
    return chart.locator(".moment").inner_text(), readings


def forecast_chart(page):
    return page.get_by_role("application", name="The forecast")
