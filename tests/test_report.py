import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from dask_renyi import evaluate

CHROMIUM = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)


@pytest.fixture
def visit():
    """Open a file, and collect every other address that it asks for and every error."""
    if not CHROMIUM:
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)

        def visit(path, width=1280):
            page, troubles = browser.new_page(viewport={"width": width, "height": 900}), []
            page.on(
                "request",
                lambda r: r.url.startswith(("data:", path.as_uri())) or troubles.append(r.url),
            )
            page.on("console", lambda message: troubles.append(message.text))
            page.on("pageerror", troubles.append)
            page.goto(path.as_uri())
            return page, troubles

        yield visit
        browser.close()


@pytest.mark.parametrize("width", [1280, 375])
def test_the_page_works_offline_and_keeps_text_as_text(width, planted, visit, tmp_path):
    planted["result"].report(tmp_path / "r.html")
    page, troubles = visit(tmp_path / "r.html", width)
    assert "not covered" in page.inner_text("h1")
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert "<script>window.ran=1</script>" in page.inner_text("#worst")
    assert page.evaluate("window.ran") is None
    for direction in (1, -1):
        page.click("#worst th:has-text('distance') button")
        cells = page.locator("#worst td:nth-child(4)").all()
        values = [direction * float(cell.get_attribute("data-value")) for cell in cells]
        assert len(values) == 40
        assert values == sorted(values)
    assert not troubles


def test_samples_stand_beside_their_nearest_real_ones(visit, tmp_path, rng):
    Image.fromarray(rng.integers(255, size=(900, 900, 3), dtype="u1")).save(tmp_path / "big.png")
    real, generated = rng.standard_normal((2, 100, 3))
    generated[0] = 30
    images = ([str(tmp_path / "big.png")] * 100, [str(tmp_path / "gone.png")] * 100)
    texts = ["<b>bold</b> " + "long " * 10_000] * 100
    evaluate(
        real, generated, images=images, texts=texts, labels=np.arange(100) % 2, baselines="frechet"
    ).report(tmp_path / "r.html")
    assert (tmp_path / "r.html").stat().st_size < 2**20
    page, troubles = visit(tmp_path / "r.html")
    ours, theirs = page.locator("#worst tbody tr").first.locator(".sample").all()
    assert "<b>bold</b>" in ours.inner_text()
    assert "cannot read" in ours.inner_text()
    assert theirs.locator("img").evaluate("image => image.naturalWidth") == 96
    assert "frechet" in page.inner_text("body")
    assert not troubles


def test_plots_show_the_stored_values(planted):
    result = planted["result"]
    drawn = result.plot("frontier").axes[0].lines[0].get_ydata()
    assert np.array_equal(drawn, result.frontier.precision_divergence)
