"""The report in a real browser."""

import json
import shutil
from types import SimpleNamespace

import pytest
from rouge_score.rouge_scorer import RougeScorer

import dasbench
from dasbench.plugins.metric import METRICS
from dasbench.reports.charts import Chart

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")


@pytest.fixture(scope="module")
def opened(written):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])
        seen = SimpleNamespace(page=browser.new_page(), messages=[], requests=[])
        seen.page.set_default_timeout(120_000)
        seen.page.on("console", lambda message: seen.messages.append(message.text))
        seen.page.on("pageerror", seen.messages.append)
        seen.page.on("request", lambda request: seen.requests.append(request.url))
        seen.page.goto(written.page.as_uri())
        yield seen
        browser.close()


@pytest.fixture
def page(opened, written):
    opened.page.locator("form").evaluate("form => { form.reset(); form.dispatchEvent(new Event('input')); }")
    shown(opened.page)
    yield opened.page
    assert (opened.messages, opened.requests) == ([], [written.page.as_uri()])


def shown(page):
    page.wait_for_selector(".browser[aria-busy=false]")
    return page.locator(".documents .id").all_text_contents()


def search(page, words, scope="all"):
    page.select_option("[name=scope]", scope)
    page.fill("[name=search]", words)
    return shown(page)


def test_it_loads_whole_and_fits_a_wide_and_a_narrow_screen(page):
    assert page.locator("h2").all_text_contents() == [
        *("Leaderboard", "Paired differences", "Length, novelty and repetition", "Word frequency"),
        *("Where repetition sets in", "By source length", "Documents"),
    ]
    assert page.evaluate("[...document.images].every(image => image.complete && image.naturalWidth > 0)")
    for width in (360, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width


def test_documents_sort_by_rouge_scores_differences_and_turn_pages(page, made_up):
    scorer = RougeScorer(["rouge1"], use_stemmer=True)
    gain = {
        a["id"]: 100 * (scorer.score(a["reference"], a["output"])["rouge1"].fmeasure)
        - 100 * (scorer.score(b["reference"], b["output"])["rouge1"].fmeasure)
        for a, b in zip(made_up.rows["echo"], made_up.rows["lead"], strict=True)
    }
    page.select_option("[name=a]", label="echo")
    page.select_option("[name=b]", label="lead")
    for order, key in {"behind": lambda x: x, "ahead": lambda x: -x, "apart": lambda x: -abs(x)}.items():
        page.select_option("[name=order]", order)
        wanted = sorted(map(key, gain.values()))
        assert [key(gain[id]) for id in shown(page)] == pytest.approx(wanted[:10], abs=0.01)
    page.get_by_role("button", name="Next").last.press("Enter")
    assert [-abs(gain[id]) for id in shown(page)] == pytest.approx(wanted[10:20], abs=0.01)
    assert page.locator(".status").first.text_content() == "11–20 of 130"
    assert page.evaluate("(({top}) => top > 0 && top < innerHeight)(document.activeElement.getBoundingClientRect())")
    assert page.evaluate("document.activeElement.textContent") == "Next"


def test_worst_and_best_follow_the_measures_own_direction(page, made_up):
    off = {row["id"]: abs(len(row["output"].split()) - len(row["reference"].split())) for row in made_up.rows["echo"]}
    page.select_option("[name=a]", label="echo")
    page.select_option("[name=value]", label="length (tokens)")
    for order, wanted in ("best", sorted(off.values())), ("worst", sorted(off.values(), reverse=True)):
        page.select_option("[name=order]", order)
        assert [off[id] for id in shown(page)] == wanted[:10]


def test_the_address_leads_a_colleague_to_the_same_view(page):
    page.select_option("[name=a]", label="_loop <b>|5%$x$")
    page.select_option("[name=order]", "worst")
    search(page, "zq-0", "id")
    page.get_by_role("button", name="Next").first.click()
    page.wait_for_url("**page=2")
    ids, other = shown(page), page.context.browser.new_page()
    other.goto(page.url)
    assert (shown(other), other.input_value("[name=a]")) == (ids, "_loop <b>|5%$x$")
    other.locator("a.id").nth(4).click()
    other.wait_for_function("document.querySelectorAll('a.id').length === 1")
    assert (shown(other), other.input_value("[name=a]")) == ([ids[4]], "_loop <b>|5%$x$")
    other.close()


def test_tables_are_copied_and_figures_are_saved_whole(page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    for place, kinds in enumerate([("begin{tabular}", " Rank |", "rouge1_low"), ("minus lead", "| System", "p_holm")]):
        for name, expected in zip(("LaTeX", "Markdown", "CSV"), kinds, strict=True):
            page.get_by_role("button", name=name).nth(place).click()
            assert expected in page.evaluate("navigator.clipboard.readText()")
    for section, expected in ("differences", ["minus lead", "ROUGE-1", "echo"]), ("distributions", ["human", "echo"]):
        with page.expect_download() as download:
            page.locator(f"#{section}-1 a[download]").click()
        assert all(words in download.value.path().read_text() for words in expected)


def test_it_follows_dark_mode_but_prints_light_with_every_column(page):
    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    page.emulate_media(color_scheme="dark")
    assert background() == "rgb(20, 20, 20)"
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 680, "height": 800})  # A4, less its margins.
    assert background() == "rgb(255, 255, 255)"
    assert page.evaluate(
        "[...document.querySelectorAll('table')].every(one => one.getBoundingClientRect().right <= 680)"
    )
    assert page.evaluate("[...document.querySelectorAll('th.system')].every(one => one.offsetWidth >= 90)")
    page.emulate_media(media="screen", color_scheme="light")
    page.set_viewport_size({"width": 1280, "height": 800})


def test_ids_words_doubts_and_broken_outputs(opened, tmp_path, monkeypatch):
    monkeypatch.setattr(METRICS, "registered", {})
    monkeypatch.setattr(Chart, "panel_svg", lambda *_: b"")
    monkeypatch.setattr(Chart, "file", lambda *_: b"")

    @dasbench.register("shouting")
    class Shouting(dasbench.MeanMetric):
        values = (dasbench.Value("shouting", "lower"),)

        def measure(self, pair):
            return float(pair.output.text.endswith("!"))

        def doubted(self, row):
            return [1] * int(row[0])

    filler = "Nothing happened for a long while. " * 120
    rows = [
        {"id": n, "source": f"Ferry {n} sank.", "reference": "It sank.", "output": f"Ferry {n} sank."}
        for n in range(13)
    ]
    rows[1] |= {"source": f"She said no then. {filler} He said no then. I don’t care. {filler}"}
    rows[1] |= {"output": "He said no then. What a day!"}
    rows[10] |= {"output": ""}
    (tmp_path / "a.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    made = dasbench.report(tmp_path / "a.jsonl", tmp_path / "r.html", figures="none", metrics="rouge1,shouting")
    page = opened.page.context.browser.new_page()
    page.goto(made.page.as_uri())
    page.select_option("[name=order]", "id")
    assert shown(page) == [str(n) for n in range(10)]
    page.select_option("[name=order]", "worst")
    assert search(page, "1")[:2] == ["1", "10"]
    assert search(page, "care DON'T") == ["1"]
    assert search(page, '"care don\'t"') == []
    assert search(page, "“he said”", "source") == ["1"]
    assert page.locator(".source .found").all_text_contents() == ["He said"]
    assert page.locator(".source .copied").all_text_contents() == ["He said", " no then."]
    box, hit = (page.locator(one).bounding_box() for one in (".source.more-above.more-below", ".source .found"))
    assert box["y"] < hit["y"] < box["y"] + box["height"]
    assert page.locator(".summary .doubted[data-by=shouting]").all_text_contents() == ["What a day!"]
    search(page, "")
    page.select_option("[name=only]", "broken")
    assert (shown(page), page.locator(".fault").all_text_contents()) == (["10"], ["broken: empty"])
    page.close()


def test_search_finds_a_phrase_in_any_block_whatever_its_case_and_spacing(page):
    assert search(page, '"ZQNEEDLE in hay"') == ["zq-120"]
    assert page.locator(".found").all_text_contents() == ["zqneedle  in\nhay"]
    assert search(page, "zqneedle", "outputs") == []
    assert page.locator(".status").first.text_content() == "No document matches."
    assert search(page, "q-07.") == []
    assert sorted(search(page, "q-07", "id")) == [f"zq-07{digit}" for digit in range(10)]


def test_markup_stays_text_and_spans_fall_on_their_words(page, made_up):
    assert search(page, made_up.markup, "id") == [f"zq {made_up.markup}"]
    assert page.title() == page.locator("h1").text_content() == made_up.markup
    assert made_up.markup in page.locator(".source").text_content()
    assert "_loop <b>|5%$x$" in page.locator("tbody th").all_text_contents()
    loop = page.locator(".summary", has_text="_loop")
    assert loop.locator(".novel").all_text_contents() == ["zqnew"]
    assert loop.locator(".copied.repeated").all_text_contents() == ["zqlead zqand zqthen"] * 2
    loop.get_by_role("button").click()
    assert page.locator(".source .copied").all_text_contents() == ["zqlead zqand zqthen"]
