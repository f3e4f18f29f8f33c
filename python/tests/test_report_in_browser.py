"""Opens the command's reports in Chromium, which must be on PATH, at a phone's width and at a desktop's."""

import csv
import itertools
import math
import random
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

playwright = pytest.importorskip("playwright.sync_api")

HOSTILE = '<b>&"x'


@pytest.fixture(scope="module")
def folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Reports and plots of data in which a column, a label and a file all have markup for a name."""
    folder = tmp_path_factory.mktemp("reports")
    generator = random.Random(0)
    inputs = [generator.gauss(0, 1) for _ in range(200)]
    tables = {
        "numbers.csv": [[HOSTILE, "y"], *([x, x * x + generator.gauss(0, 0.3)] for x in inputs)],
        "classes.csv": [["x", "y"], *([x, HOSTILE if x > generator.gauss(0, 1) else "0"] for x in inputs)],
        "<i>far&.csv": [["x"], *([x + 9] for x in inputs)],
    }
    names = [f"a_rather_long_name_for_measure_{place}" for place in range(20)]
    for name, count in [("wide.csv", 400), ("typo.csv", 60)]:
        rows = [[round(generator.gauss(50_000, 9_000), 3) for _ in names] for _ in range(count)]
        tables[name] = [[*names, "site", "y"], *([*row, generator.choice("NS"), sum(row)] for row in rows)]
    tables["typo.csv"][7][17] = 4_810_000
    for name, rows in tables.items():
        with (folder / name).open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    for line in [
        "fit numbers.csv --target y --net linear -o numbers.igmc",
        "fit classes.csv --target y --net linear -o classes.igmc",
        "evaluate numbers.igmc numbers.csv --report numbers.html",
        "evaluate classes.igmc classes.csv --ood <i>far&.csv --report classes.html",
        "compare numbers.csv --target y --methods igmc --epochs 20 --report compare.html",
        "fit wide.csv --target y --net linear -o wide.igmc",
        "evaluate wide.igmc typo.csv --by site --report wide.html",
        "monitor wide.igmc typo.csv --by site --report batches.html",
        "monitor numbers.igmc numbers.csv --report monitor.html",
        "compare classes.csv --target y --net dense:4 --epochs 20 --report methods.html",
        "explain numbers.igmc numbers.csv --row 0 --plot numbers.svg",
        "explain classes.igmc classes.csv --row 0 --plot classes.svg",
    ]:
        words = [sys.executable, "-m", "igmc", *line.split(), "--quiet"]
        subprocess.run(words, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return folder


@pytest.fixture(scope="module")
def browser() -> Iterator[playwright.Browser]:
    chromium = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if chromium is None:
        pytest.skip("Chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


def opened(browser: playwright.Browser, path: Path, width: int, scheme: str) -> playwright.Page:
    """The page, once it has loaded with no error and no request for anything but itself."""
    page = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme)
    faults, requests = [], []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri(), wait_until="load")
    assert faults == []
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert page.locator("b, i, script, parsererror").count() == 0
    return page


@pytest.mark.parametrize("name", ["numbers", "classes", "compare", "monitor"])
@pytest.mark.parametrize(("width", "scheme"), [(360, "dark"), (1280, "light")])
def test_a_report_is_quiet_fits_and_keeps_names_as_text(
    browser: playwright.Browser, folder: Path, name: str, width: int, scheme: str
) -> None:
    page = opened(browser, folder / f"{name}.html", width, scheme)
    assert HOSTILE in page.locator("dl").inner_text()
    if name != "compare":
        assert any(HOSTILE in text for text in page.locator("svg text").all_text_contents())
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    cut_off = """texts => texts.filter(text => {
        const own = text.getBoundingClientRect(), plot = text.closest('svg').getBoundingClientRect();
        return own.left < plot.left || own.right > plot.right || own.bottom > plot.bottom;
    }).map(text => text.textContent)"""
    assert page.locator("svg text").evaluate_all(cut_off) == []
    ink = page.locator("svg text").first.evaluate("text => getComputedStyle(text).fill.match(/\\d+/g)")
    assert all((int(level) > 128) == (scheme == "dark") for level in ink)


@pytest.mark.parametrize("name", ["numbers", "classes"])
def test_a_saved_plot_keeps_names_as_text(browser: playwright.Browser, folder: Path, name: str) -> None:
    page = opened(browser, folder / f"{name}.svg", 800, "light")
    assert any(HOSTILE in text for text in page.locator("text").all_text_contents())


@pytest.mark.parametrize("name", ["wide", "batches", "methods"])
def test_every_column_of_every_table_survives_printing(
    browser: playwright.Browser, folder: Path, name: str
) -> None:
    # A4 is 794 pixels wide, less a centimetre of margin on each side.
    page = opened(browser, folder / f"{name}.html", 718, "light")
    page.emulate_media(media="print")
    lost = """cells => cells.filter(cell => {
        const edge = Math.min(718, cell.closest('.scroll').getBoundingClientRect().right);
        return cell.getBoundingClientRect().right > edge + 1 || cell.scrollWidth > cell.clientWidth + 1;
    }).map(cell => cell.textContent)"""
    assert page.locator("th").count() > 8
    assert page.locator("th, td").evaluate_all(lost) == []


def test_row_labels_stay_in_view_on_a_phone(browser: playwright.Browser, folder: Path) -> None:
    page = opened(browser, folder / "wide.html", 360, "light")
    scrolled = """frames => frames.map(frame => {
        frame.scrollLeft = 10000;
        const label = frame.querySelector('td').getBoundingClientRect();
        return [frame.scrollLeft, label.left, label.right];
    })"""
    tables = page.locator(".scroll").evaluate_all(scrolled)
    assert max(moved for moved, _, _ in tables) > 300
    assert all(left >= 0 and right < 200 for _, left, right in tables)


def test_a_planted_typo_is_named_with_its_line(browser: playwright.Browser, folder: Path) -> None:
    page = opened(browser, folder / "wide.html", 1280, "light")
    first = page.locator("section", has_text="Least familiar rows").locator("tbody tr").first
    row, line, why = first.locator("td").all_inner_texts()[:3]
    assert (row, line) == ("6", "8")
    assert why.startswith("a_rather_long_name_for_measure_17 = 4810000 (training had")


@pytest.mark.parametrize("scheme", ["dark", "light"])
def test_every_method_has_a_colour_of_its_own(browser: playwright.Browser, folder: Path, scheme: str) -> None:
    page = opened(browser, folder / "methods.html", 1280, scheme)
    lines = page.locator("svg", has_text="Risk against coverage").locator('[stroke-width="2"]')
    strokes = lines.evaluate_all("lines => lines.map(line => getComputedStyle(line).stroke.match(/\\d+/g))")
    colours = {tuple(map(int, stroke)) for stroke in strokes}
    assert len(colours) == page.locator("tbody tr").count() > 6
    assert min(math.dist(*pair) for pair in itertools.combinations(colours, 2)) > 60
