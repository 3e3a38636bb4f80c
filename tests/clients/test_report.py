"""The page of `tilery explain`, in headless Chromium: the one on the PATH, or the one that CHROMIUM names."""

import os
import re
import shutil
import subprocess

import pytest
from conftest import ROOT, TILERY
from playwright.sync_api import expect, sync_playwright

TAG = "</script><img src=x onerror=alert(1)><b>é𝑥"
TAGGED = f"""\
func.func @"{TAG}"(%t: tensor<8xf32>, %i: index, %ok: i1) -> (tensor<8xf32>, f32) {{
  cf.assert %ok, "{TAG}" %x = arith.constant 2.0 : f32
  %old = tensor.insert %x into %t[%i] : tensor<8xf32>
  %new = tensor.insert %x into %old[%i] : tensor<8xf32>
  %j = arith.addi %i, %i : index
  %read = tensor.extract %old[%j] : tensor<8xf32>
  return %new, %read : tensor<8xf32>, f32
}}
"""


def explain(folder, model, *inputs):
    report = folder / "report.html"
    subprocess.run([TILERY, "explain", model, *(f"--input={each}" for each in inputs), "-o", report], check=True)
    return report


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        path = os.environ.get("CHROMIUM") or shutil.which("chromium")
        assert path, "Chromium is not installed"
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    return explain(tmp_path_factory.mktemp("network"), ROOT / "examples/shapes.mlir", ROOT / "examples/ring.npy")


@pytest.fixture
def show(browser):
    """Opens a report offline. It must raise no error or dialog, and ask for no other file."""
    page, surprises = browser.new_page(offline=True, viewport={"width": 1500, "height": 1000}), []
    for event in ["pageerror", "console", "dialog"]:
        page.on(event, lambda what: surprises.append(what))

    def opened(report):
        page.on("request", lambda request: request.url == report.as_uri() or surprises.append(request))
        page.goto(report.as_uri())
        page.wait_for_selector("body[data-shown]")
        return page

    yield opened
    page.close()
    assert surprises == []


def pane(page, title):
    return page.locator(f".pane[data-title='{title}']")


def choose(page, ops):
    row = page.locator("#kernels tbody tr", has_text=ops).first
    row.click()
    expect(page.locator("body")).to_have_attribute("data-shown", row.get_attribute("data-kernel"))


def test_kernels_are_listed_slowest_first_and_plotted(show, network):
    page = show(network)
    times = [text.split() for text in page.locator("#kernels tbody td:nth-child(2)").all_inner_texts()[:-1]]
    microseconds = [float(number.replace(",", "")) * {"µs": 1, "ms": 1000}[unit] for number, unit in times]
    assert len(times) > 2 and microseconds == sorted(microseconds, reverse=True)
    expect(page.locator("#kernels tbody tr").first).to_contain_text(re.compile(r"\d+% of (peak|L\d|memory)"))
    dot = page.locator("#roofline circle").last
    dot.click()
    expect(page.locator("#chosen")).to_have_text(dot.get_attribute("data-kernel"))
    expect(page.locator("#kernels tr.chosen")).to_have_attribute("data-kernel", dot.get_attribute("data-kernel"))


def test_stages_are_linked_through_the_source(show, network):
    page = show(network)
    choose(page, "pooling")
    # On AVX2, a maximum is the minimum of negated values.
    for label, source, low in [("pooling", "linalg.pooling", "maximumf|minimumf"), ("subf", "linalg.generic", "subf")]:
        page.locator("#details .chip", has_text=label).first.click()
        expect(pane(page, "Source").locator(".current")).to_contain_text(source)
        expect(pane(page, "Low form").locator(".chosen", has_text=re.compile(low)).first).to_be_attached()
    other = pane(page, "Assembly").locator(".line:not(.chosen):not([data-origin='0'])").last
    origin = other.get_attribute("data-origin")
    other.dispatch_event("click")
    expect(pane(page, "Source").locator(".current")).to_have_attribute("data-number", origin)


def test_a_name_shows_its_definition_and_uses(show, network):
    page = show(network)
    choose(page, "conv_2d")
    pane(page, "Source").locator(".current .name", has_text="%padded").click()
    entries = page.locator("#uses button")
    expect(entries).to_have_text([re.compile(r"defined.*%padded\w* = tensor.pad"), re.compile("used.*conv_2d")])
    entries.first.click()
    expect(pane(page, "Source").locator(".current")).to_contain_text("tensor.pad")


def test_a_buffer_of_the_memory_plan_leads_to_its_line(show, network):
    page = show(network)
    buffer = page.locator("#memory rect.buffer:not(.apart)").first
    buffer.hover()
    line = re.search(r"line (\d+)\nmemref<", page.locator("#tip").inner_text())[1]
    buffer.click()
    expect(pane(page, "Source").locator(".current")).to_have_attribute("data-number", line)


def test_light_and_dark(show, network):
    page = show(network)

    def is_dark():
        return int(re.findall(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0]) < 128

    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    page.click("#theme")
    assert not is_dark()


def test_tags_stay_text_and_a_reason_leads_to_its_line(show, tmp_path):
    model = tmp_path / "<i>.mlir"
    model.write_text(TAGGED, encoding="utf-8")
    page = show(explain(tmp_path, model, "8xf32=1", "index=1", "i1=1"))
    expect(page.locator("#title")).to_contain_text("<i>.mlir")
    for place in ["#signature", "#chosen", "#remainders", ".pane[data-title=Source]"]:
        expect(page.locator(place)).to_contain_text(TAG)
    assert page.locator("img, b, i").count() == 0
    expect(pane(page, "Source").locator("[data-number='2'] .name")).to_have_text(["%ok", "%x"])
    page.locator("#remainders tr", has_text="%old is read again").first.get_by_text("line 6").click()
    expect(pane(page, "Source").locator(".current")).to_contain_text("%read = tensor.extract")
