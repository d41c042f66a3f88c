"""The dashboard, the summary and the comparison, on edited copies of a saved run."""

import json
import math
from html.parser import HTMLParser
from pathlib import Path

import pytest

import compare
import summary
from harness.runs import load_runs
from harness.topics import TOPICS, topic_of

SAVED = Path(__file__).parents[1] / "fixtures" / "benchmark_run_v1.json"
MARKUP = "</script><img src=x>"


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Save a run in a fresh storage, with this ratio and these changes in every benchmark."""
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / ".benchmarks" / "Linux"
    folder.mkdir(parents=True)

    def save(number, ratio=2.0, keep=slice(None), baseline="NumPy", name=None, **changes):
        run = json.loads(SAVED.read_text())
        run["datetime"] = f"2025-01-{number:02}T00:00:00+00:00"
        run["benchmarks"] = run["benchmarks"][keep]
        for benchmark in run["benchmarks"]:
            benchmark["name"] = name or benchmark["name"]
            info = benchmark["extra_info"]
            info["baselines"] = {baseline: info["baselines"]["NumPy"] | {"ratio": ratio}}
            info.update({"commit": f"commit{number}"} | changes)
        path = folder / f"{number:04}_run.json"
        path.write_text(json.dumps(run))
        return str(path)

    return save


@pytest.fixture
def failure(capsys):
    def message(main, *arguments):
        with pytest.raises(SystemExit) as caught:
            main(list(arguments))
        assert caught.value.code == 2
        return capsys.readouterr().err

    return message


@pytest.fixture
def dashboard():
    pytest.importorskip("plotly")
    import dashboard

    return dashboard


def test_parts_of_one_commit_merge_and_the_later_result_stands(save):
    save(1)
    save(2, ratio=3, commit="same")
    save(3, ratio=4, commit="same", keep=slice(1))
    older, newer = load_runs([])
    assert older.commit == "commit1"
    assert list(compare.ratios(newer).values()) == [4, 3]


@pytest.mark.parametrize("ratio, status", [(3, 0), (1.75, 0), (1.65, 1)])
def test_compare_fails_only_beyond_the_tolerance(save, capsys, ratio, status):
    save(1)
    assert compare.main(["1", save(2, ratio)]) == status
    assert ("REGRESSED" in capsys.readouterr().out) == bool(status)
    assert compare.main(["0001", "0002", "--tolerance", "0.2"]) == 0


def test_compare_lists_what_it_cannot_compare(save, capsys, failure):
    assert compare.main([save(1), save(2, keep=slice(1), cpu="another")]) == 0
    output = capsys.readouterr().out
    assert "not run" in output and "machines differ" in output
    assert "share no benchmark" in failure(compare.main, "1", save(3, n=7))


@pytest.mark.parametrize(
    "changes", [{"ratio": math.nan}, {"ratio": "2"}, {"n": MARKUP}, {"format_version": 2}]
)
def test_a_wrong_value_is_refused_by_file(save, failure, changes):
    assert "0002_run.json: not a saved run" in failure(compare.main, save(1), save(2, **changes))


@pytest.mark.parametrize("contents", ["", "[]", "{}", SAVED.read_text()[:500]], ids=range(4))
def test_a_damaged_file_is_refused_by_name(save, failure, contents):
    Path(save(1)).write_text(contents)
    assert "0001_run.json: not a saved run" in failure(summary.main)


def test_without_runs(save, failure):
    assert "make bench" in failure(summary.main)
    assert "7: no such saved run" in failure(summary.main, "7")


def test_summary_is_a_markdown_table(save, capsys):
    summary.main([save(1, ratio=1.1, baseline="a|b")])
    heading, rule, first, _ = capsys.readouterr().out.splitlines()[-4:]
    assert heading.count("|") == rule.count("|") == first.replace(r"\|", "").count("|")
    assert r"| a\|b (copy) |" in first and first.endswith("| 1.1× | 1.2× | MISSED |")


def test_each_topic_names_benchmarks_that_exist():
    folder = Path(summary.__file__).parent
    for topic, patterns in TOPICS.items():
        for file, _, start in (pattern.partition(":") for pattern in patterns):
            assert f"def test_{start}" in (folder / f"bench_{file}.py").read_text(encoding="utf-8")
            assert topic_of(file, start) == topic


def test_one_file_can_fill_two_topics(save, dashboard):
    path = Path(save(1))
    run = json.loads(path.read_text())
    for benchmark, name in zip(run["benchmarks"], ["kernel_ridge", "many_outputs"], strict=True):
        benchmark.update(name=f"test_{name}", fullname=f"bench_ridge_outputs.py::test_{name}")
    path.write_text(json.dumps(run))
    runs = load_runs([])
    names = {
        topic: [case.name for case in part.results] for topic, part in runs[0].by_topic().items()
    }
    assert names == {"Many outputs": ["many_outputs"], "Kernels": ["kernel_ridge"]}
    assert dashboard.page(runs).count("<h3>Kernels</h3>") == 2
    assert "### Kernels" in summary.markdown(runs[0])


def test_figures_show_the_saved_numbers(save, dashboard):
    save(1, ratio=3)
    save(2, ratio=0.5)
    runs = load_runs([])
    infos = list(runs[-1].results.values())

    bars = {trace.name: trace for trace in dashboard.charts.ratios(runs[-1]).data}
    assert [bars["target missed"].base + x for x in bars["target missed"].x] == [0.5, 0.5]
    assert not bars["target met"].x and bars["target"].x == (1.2, 1.2)

    throughput = dashboard.charts.throughput(runs[-1])
    assert throughput.data[0].x == (500, 2000)
    assert list(throughput.data[0].y) == [info["gflops"] for info in infos]
    assert [line.y0 for line in throughput.layout.shapes] == [infos[0]["dgemm_gflops"]] * 2

    assert dashboard.charts.history(runs, ["a", "b"], "demo").data[1].y == (3, 0.5)


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.names, self.attributes = [], set()
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.names.append(tag)
        self.attributes.update(dict(attrs))


def test_the_page_is_self_contained_and_escapes_text(save, dashboard):
    texts = dict.fromkeys(["name", "baseline", "series", "commit", "cpu", "blas"], MARKUP)
    save(1, **texts)
    dashboard.main(["-o", "new/page.html"])
    page = Path("new/page.html").read_text(encoding="utf-8")
    tags = Tags(page)
    assert "img" not in tags.names and not tags.attributes & {"src", "href"}
    assert tags.names.count("script") == 4 and "&lt;img src=x&gt;" in page

    (run,) = load_runs([])
    charts = dashboard.charts
    for figure in (
        charts.ratios(run),
        charts.throughput(run),
        charts.history([run], [MARKUP], "demo"),
    ):
        assert "<img" not in str(figure.to_dict())


def test_a_run_without_baselines_or_sizes(save, dashboard):
    save(1, baselines={}, gflops=None, n=None, p=None, peak_bytes=None)
    assert "This run has no baselines" in dashboard.page(load_runs([]))


def test_a_failure_overwrites_nothing(save, dashboard, failure):
    run = save(1)
    assert ".html" in failure(dashboard.main, "-o", run)
    Path("page.html").write_text("old")
    failure(dashboard.main, save(2, ratio=-1), "-o", "page.html")
    assert Path("page.html").read_text() == "old" and load_runs([run])
