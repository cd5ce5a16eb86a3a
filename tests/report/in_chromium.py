"""The report as its reader uses it, in a real browser with no network. `make test-report` runs this."""

import base64
import io
import math

import numpy as np
import PIL.Image
import pytest

import cfgutil
from cfgutil import summary
from tests.cli.conftest import write_run, write_seeds
from tests.report.browser import chromium, wait_for_charts
from tests.report.kernel import run_cells

MARKUP = "<img src=x onerror=alert(1)><b>$x$ &amp; %{y}"
LOSSES = {"a": [4.0, 2.0, 1.0, 0.9], "b": [4.0, 3.0, 0.6, 0.5], "c": [4.0, 0.1, math.nan, math.nan]}


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def visit(browser, tmp_path):
    """Open a report of some runs. The page may log nothing, ask nothing and fetch nothing."""
    troubles, pages = [], []

    def open_page(runs, device=None, **selection):
        file = tmp_path / "report.html"
        file.write_text(runs if isinstance(runs, str) else cfgutil.report(runs, **selection).html, "utf-8")
        page = browser.new_page(offline=True, **device or {"viewport": {"width": 1300, "height": 1000}})
        page.set_default_timeout(120_000)
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda trouble: troubles.append(str(trouble)))
        page.on("request", lambda request: request.url == file.as_uri() or troubles.append(request.url))
        page.goto(file.as_uri())
        wait_for_charts(page)
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert troubles == []


@pytest.fixture
def runs(tmp_path):
    for lr, (name, losses) in enumerate(LOSSES.items(), 9):
        write_run(tmp_path / "runs" / name, {"lr": lr}, **{"train/loss": losses, "eval/right": [1, 2, 3, lr]})
    return tmp_path / "runs"


def chart(page, metric):
    found = page.locator("article", has=page.get_by_role("heading", name=metric, exact=True))
    found.scroll_into_view_if_needed()
    wait_for_charts(page)
    return found.locator(".chart").first


def drawn(page, metric, condition="'meta' in trace"):
    """The points of the chart's traces that fit the condition, by default its curves. NaN is None."""
    points = "trace.x.map((x, i) => [x, isNaN(trace.y[i]) ? null : Number(trace.y[i].toPrecision(5))])"
    return chart(page, metric).evaluate(
        f"chart => chart.data.filter(trace => {condition}).map(trace => {points})"
    )


def layout(page, metric):
    return chart(page, metric).evaluate("chart => chart.layout")


def column(page, number):
    return page.locator(f"#table td:nth-child({number + 1})").all_inner_texts()


def pixel_of(page, metric, x_share, y_share):
    box = chart(page, metric).locator(".nsewdrag").bounding_box()
    return box["x"] + box["width"] * x_share, box["y"] + box["height"] * y_share


def log_summaries(run, step, emit):
    run.log(summary.collect(emit)()[1], step)


def test_the_table_sorts_both_ways_with_nan_last(visit, runs):
    page = visit(runs)
    titles = ["", "run", "status", "lr", "step", "train/loss", "eval/right"]
    assert page.locator("#table th").all_inner_texts() == titles
    for title, order in (("train/loss", "bac"), ("train/loss", "abc"), ("lr", "abc"), ("lr", "cba")):
        page.locator("#table").get_by_text(title, exact=True).click()
        assert column(page, 1) == list(order)
    assert column(page, 5) == ["nan", "0.5000", "0.9000"]


def test_a_click_hides_a_run_in_every_chart(visit, runs):
    page = visit(runs)

    def last_values():
        return [[line[-1][1] for line in drawn(page, metric)] for metric in ("train/loss", "eval/right")]

    assert last_values() == [[0.9, 0.5, None], [9, 10, 11]]
    page.get_by_role("cell", name="b", exact=True).click()
    assert last_values() == [[0.9, None], [9, 11]]
    page.get_by_role("cell", name="b", exact=True).click(modifiers=["Alt"])
    assert last_values() == [[0.5], [10]]
    page.get_by_label("Show all").click()
    assert last_values() == [[0.9, 0.5, None], [9, 10, 11]]
    page.get_by_label("Show all").click()
    assert last_values() == [[], []]


def test_pointing_at_a_row_brings_its_curve_to_the_front(visit, runs):
    page = visit(runs)
    page.get_by_role("cell", name="a", exact=True).hover()
    assert [line[-1][1] for line in drawn(page, "eval/right")] == [10, 11, 9]
    assert [line[-1][1] for line in drawn(page, "eval/right", "trace.opacity < 0.5")] == [10, 11]
    page.locator("h1").hover()
    assert drawn(page, "eval/right", "trace.opacity < 0.5") == []


def test_small_sections_share_a_row(visit, runs):
    page = visit(runs)
    left, right = (chart(page, metric).bounding_box() for metric in ("train/loss", "eval/right"))
    assert left["y"] == right["y"] and left["x"] + left["width"] < right["x"]


def test_zoom_is_linked_and_a_double_click_undoes_it(visit, tmp_path):
    write_run(tmp_path / "run", up=range(101), down=range(100, -1, -1))
    page = visit(tmp_path / "run")
    page.mouse.move(*pixel_of(page, "up", 0.405, 0.5))
    page.mouse.down()
    page.mouse.move(*pixel_of(page, "up", 0.595, 0.5), steps=5)
    page.mouse.up()
    assert layout(page, "down")["xaxis"]["range"] == [40, 60]
    assert layout(page, "down")["yaxis"]["range"] == pytest.approx([40, 60], abs=2)
    page.locator("#to").fill("")
    assert layout(page, "up")["xaxis"]["range"] == [40, 100]
    chart(page, "down").locator(".nsewdrag").dblclick(force=True)
    page.wait_for_function("() => !document.getElementById('from').value")
    assert layout(page, "up")["xaxis"]["range"] == [0, 100]


def test_search_leaves_the_charts_sections_and_columns_that_match(visit, runs):
    page = visit(runs)
    assert page.locator("section summary").all_inner_texts() == ["train", "eval"]
    page.locator("#search").fill("RIGHT ev")
    assert page.locator("section :is(summary, h3):visible").all_inner_texts() == ["eval", "eval/right"]
    assert "train/loss" not in page.locator("#table").inner_text()
    page.locator("#search").fill("(")
    assert page.get_by_text("No metric matches").is_visible()


def test_hovering_gives_each_run_s_value(visit, runs):
    page = visit(runs)
    page.mouse.move(*pixel_of(page, "eval/right", 0.98, 0.1), steps=3)
    page.locator("#tooltip").wait_for()
    assert page.locator("#tooltip").inner_text().split() == [
        "step",
        "3",
        "lr=11",
        "11",
        "lr=10",
        "10",
        "lr=9",
        "9",
    ]


def test_smoothing_is_that_of_the_figure_and_the_axis_can_be_logarithmic(visit, runs):
    page = visit(runs / "a")
    page.locator("#smooth").fill("0.5")
    page.get_by_label("Log axis").check()
    _, line = cfgutil.plot(runs / "a", "train/loss", smooth=0.5).axes[0].lines
    assert np.array(drawn(page, "train/loss")[0]) == pytest.approx(line.get_xydata(), rel=1e-4)
    assert layout(page, "train/loss")["yaxis"]["type"] == "log"


def test_a_thinned_curve_keeps_its_spikes_and_smooths_to_its_true_mean(visit, tmp_path):
    steps = np.arange(200_000) + 2**40
    values = np.where(steps % 10, 1.0, 11.0)
    values[[12_345, 150_001]] = 99, -99
    with cfgutil.Run(tmp_path / "run", console_secs=None) as run:
        run.log({"loss": values}, steps)
    page = visit(tmp_path / "run")
    [line] = drawn(page, "loss")
    assert len(line) < 10_000
    assert [point for point in line if abs(point[1]) == 99] == [[steps[12_345], 99], [steps[150_001], -99]]
    page.locator("#smooth").fill("0.9")
    assert drawn(page, "loss")[0][-1][1] == pytest.approx(2, abs=0.05)


def test_nan_and_restarts_are_marked(visit, runs):
    write_run(runs / "a", {"lr": 9}, **{"train/loss": {2: 1.5, 3: 1.4}})
    page = visit(runs)
    assert drawn(page, "train/loss", "trace.marker?.symbol == 'diamond'") == [[[2, 1.5]]]
    assert drawn(page, "train/loss", "trace.marker?.symbol == 'x'") == [[[2, 0.1]]]


def test_groups_have_a_mean_and_a_band_and_the_failed_seed_keeps_its_record(visit, tmp_path):
    write_seeds(tmp_path / "seeds")
    page = visit(tmp_path / "seeds", over="seed")
    assert column(page, 2) == ["n=2 of 3", "n=3 of 3"]
    assert column(page, 4) == ["0.6000 ± 0.1414", "3.000 ± 2.646"]
    assert drawn(page, "loss", "trace.line?.dash == 'solid'")[1] == [[0, 9], [1, 1.5], [2, 3]]
    band = drawn(page, "loss", "trace.fill")[1]
    assert [band[0], band[-1]] == [[0, 10], [0, 8]]
    assert page.locator("#runs [data-status=failed]").count() == 1
    assert "are in no mean" in page.locator("#table-note").inner_text()


def test_a_group_s_only_point_has_an_error_bar_at_a_whole_step(visit, tmp_path):
    for seed in range(3):
        write_run(tmp_path / "runs" / str(seed), {"seed": seed}, score={300: 2.0 * seed})
    found = chart(visit(tmp_path / "runs", over="seed"), "score")
    assert found.evaluate("chart => [chart.data[0].y, chart.data[0].error_y.array]") == [[2], [2]]
    assert found.locator(".errorbar path").count() == 1
    assert found.locator(".xtick").all_text_contents() == ["299", "300", "301"]


def test_images_and_text_follow_their_sliders_side_by_side(visit, tmp_path):
    for name, steps in (("long", (0, 10, 20)), ("short", (10,))):
        with cfgutil.Run(tmp_path / "runs" / name, console_secs=None) as run:
            for step in steps:
                pixels = np.full((4, 6, 3), step, np.uint8)
                log_summaries(run, step, lambda: summary.image("sample", pixels))  # noqa: B023
                run.log({"story": f"chapter {step}"}, step)
    page = visit(tmp_path / "runs")

    def greys():
        images = page.locator("img").evaluate_all("all => all.map(image => image.naturalWidth && image.src)")
        files = [io.BytesIO(base64.b64decode(source.partition(",")[2])) for source in images]
        return [PIL.Image.open(file).getpixel((0, 0))[0] for file in files]

    assert greys() == [20, 10]
    assert page.locator(".image figcaption").all_inner_texts() == ["long", "short, step 10"]
    page.locator(".image input").press("Home")
    assert greys() == [0]
    page.locator(".text input").fill("1")
    assert page.locator(".text pre").all_inner_texts() == ["chapter 10", "chapter 10"]


def test_a_histogram_is_shown_over_time_and_at_a_step(visit, tmp_path):
    with cfgutil.Run(tmp_path / "run", console_secs=None) as run:
        for step, width in enumerate([0, 2, 4]):
            log_summaries(run, step, lambda: summary.histogram("weights", np.linspace(0, width, 1000)))  # noqa: B023
    page = visit(tmp_path / "run")
    assert np.array(drawn(page, "weights")[0][1:]) == pytest.approx(np.array([[1, 1], [2, 2]]), abs=0.01)
    page.locator(".histogram input").fill("1")
    shape = page.locator(".chart").last.evaluate("chart => chart.data[0]")
    assert (shape["x"][-1], np.median(shape["y"])) == pytest.approx((2, 0.5), abs=0.03)


def test_a_live_run_a_failed_one_and_a_branch_have_their_records(visit, tmp_path):
    root = tmp_path / "runs"
    with pytest.raises(KeyError), cfgutil.Run(root / "failed", config={"optim": {"lr": 0.1}}) as run:
        run.log({"loss": 1.0}, 0)
        raise KeyError("no such shard")
    with cfgutil.Run(root / "live", parent=root / "failed") as run:
        run.log({"loss": 0.5}, 1)
        run.flush()
        page = visit(root)
    assert column(page, 2) == ["failed", "running"]
    assert drawn(page, "loss") == [[[0, 1]], [[0, 1], [1, 0.5]]]
    for button in page.get_by_role("button", name="details").all():
        button.click()
    failed, live = page.locator("#runs details").all()
    assert 'raise KeyError("no such shard")' in failed.locator("pre").inner_text()
    assert failed.get_by_role("row", name="optim.lr 0.1").is_visible()
    assert str(root / "failed") in live.get_by_role("row", name="parent").inner_text()


def test_a_run_with_no_metrics(visit, tmp_path):
    write_run(tmp_path / "run")
    page = visit(tmp_path / "run")
    assert column(page, 1) == ["run"]
    assert page.get_by_text("There are no metrics").is_visible()


def test_odd_values_are_drawn(visit, tmp_path):
    odd = {
        "nan": [math.nan],
        "huge": [1e308, -1e308, math.inf],
        "tiny": [1e-60, 2e-60],
        "flag": [True, False],
    }
    write_run(tmp_path / "run", **odd, clock=[1e9 + 0.25, 1e9 + 0.5], mixed=[0, "warm", -1])
    page = visit(tmp_path / "run")
    assert drawn(page, "tiny") == [[[0, 1e-60], [1, 2e-60]]]
    assert drawn(page, "flag") == [[[0, 1], [1, 0]]]
    assert chart(page, "clock").evaluate("chart => chart.data[0].y") == [1e9 + 0.25, 1e9 + 0.5]
    page.get_by_label("Log axis").check()
    page.locator("#smooth").fill("0.5")
    assert drawn(page, "nan") == [[[0, None]]]


def test_names_and_text_that_hold_markup_stay_text(visit, tmp_path):
    metric, text = f"{MARKUP}/</script><!--<script>", f"</pre></script>{MARKUP}"
    root = tmp_path / f"<i>{MARKUP}"
    for number in range(2):
        with (
            pytest.raises(ValueError),
            cfgutil.Run(root / f"{MARKUP}{number}", config={"key": text * number}) as run,
        ):
            run.log({metric: 1.0, "__proto__": 2.0, "text": text}, 0)
            raise ValueError(text)
    page = visit(root)
    page.mouse.move(*pixel_of(page, metric, 0.5, 0.5), steps=3)
    page.locator("#tooltip").wait_for()
    assert text in page.locator("#tooltip").inner_text()
    page.get_by_role("button", name="details").last.click()
    assert page.locator("#runs pre").inner_text().endswith(text)
    assert page.locator(".text pre").all_inner_texts() == [text, text]
    assert page.title() == page.locator("h1").inner_text() == root.name
    assert column(page, 1) == [f"{MARKUP}0", f"{MARKUP}1"]
    assert page.locator("img, b, i").count() == 0


def test_of_200_runs_only_the_charts_in_view_are_drawn(visit, tmp_path):
    for seed in range(200):
        with cfgutil.Run(tmp_path / "runs" / f"{seed:03}", config={"seed": seed}, console_secs=None) as run:
            run.log({f"m{number}": np.arange(5.0) + seed for number in range(40)}, np.arange(5))
    page = visit(tmp_path / "runs")
    assert len(column(page, 1)) == 200
    assert 0 < page.locator(".chart").count() < 10
    assert [line[0][1] for line in drawn(page, "m39")] == list(range(200))
    page.locator("#legend").get_by_text("seed=0", exact=True).click()
    assert len(drawn(page, "m39")) == 199


@pytest.mark.parametrize(("scheme", "is_dark"), [("light", False), ("dark", True)])
def test_it_fits_a_phone_in_either_scheme(visit, runs, scheme, is_dark):
    phone = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
    page = visit(runs, phone | {"color_scheme": scheme})
    page.get_by_role("button", name="details").first.tap()
    assert 300 < chart(page, "train/loss").locator("svg").first.bounding_box()["width"] < 360
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert (np.mean(PIL.Image.open(io.BytesIO(page.screenshot())).convert("L")) < 128) == is_dark


def test_what_a_notebook_s_cell_shows_is_the_working_page(visit, runs):
    [[output]] = run_cells(runs, "import cfgutil; cfgutil.report('.', where='lr<11')")
    assert len(output.data["text/plain"]) < 100
    [frame] = visit(output.data["text/html"]).main_frame.child_frames
    frame.locator(".chart").first.wait_for()
    assert [line[-1][1] for line in drawn(frame, "train/loss")] == [0.9, 0.5]
