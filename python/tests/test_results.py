"""`why`, `diff`, `check` and `query`, against the command line's JSON and the programs' own numbers."""

import pickle
import warnings
from html.parser import HTMLParser

import pytest
from support import assert_has_every_key, command, command_json, take_cores

import heapcore

SESSIONS = "__main__.registry.sessions"


def test_the_growing_variable_is_named(service, core):
    top = core.why().retainers[0]
    assert (top.name, top.type, top.length) == (SESSIONS, "dict", 10_000)
    step = heapcore.diff(service["before"], core).steps[0]
    assert step.verdict == "used"
    assert (step.retainers[0].name, step.retainers[0].length_before) == (SESSIONS, 8000)
    assert core.query("count used __main__.Session")["count"] == 10_000


def test_results_are_those_of_the_command_line(service, core):
    before, after = service["before"], service["after"]
    for result, words in (core.why(), ["why", after]), (heapcore.diff(before, after), ["diff", before, after]):
        assert result.to_dict() == command_json(*words)
        assert_has_every_key(result, result.to_dict())
        assert f"{result}\n" == command(*words).stdout
        assert pickle.loads(pickle.dumps(result)) == result
    assert core.query("summarize types") == command_json(after, "-c", "summarize types")
    assert core.query_text("summarize types") == command(after, "-c", "summarize types").stdout


@pytest.mark.filterwarnings("ignore::heapcore.CoreWarning")
def test_native_leaks_and_a_trend(shop):
    core = heapcore.open(shop["late"], sysroot=shop["sysroot"])
    check, trend = core.check(), heapcore.diff(shop["open"], shop["busy"], core, sysroot=[shop["sysroot"]])
    assert not check and "Partner" in check.groups[0].name
    assert core.check(max_leaked="10MB") and core.check(suppress="*")
    assert trend.trend == command_json("diff", shop["open"], shop["busy"], shop["late"])["trend"]
    for result in check, trend, core.why():
        assert_has_every_key(result, result.to_dict())


def test_families(tmp_path):
    folders = take_cores(tmp_path, "forks/workers.py", "refcounts", capture=["--children"])
    why, diff = heapcore.why(folders["after"]), heapcore.diff(folders["before"], folders["after"])
    assert len(why.processes) == 4 and why.copied[0].name == diff.steps[0].copied[0].name == "__main__.table"
    for result in why, diff:
        assert_has_every_key(result, result.to_dict())


def test_a_truncated_core_warns_once_at_the_callers_line(service, tmp_path, recwarn):
    cut = tmp_path / "cut.core"
    cut.write_bytes(service["after"].read_bytes()[: 4 << 20])
    warnings.simplefilter("always")
    core = heapcore.open(cut)
    answers = [core.why().warnings, core.query("count used")["warnings"], core.warnings]
    assert all(any("truncated" in warning for warning in answer) for answer in answers)
    caught = [(it.category, it.filename) for it in recwarn if "truncated" in str(it.message)]
    assert caught == [(heapcore.CoreWarning, __file__)]


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_text_from_a_core_stays_text_in_a_notebook(tmp_path):
    cores = take_cores(tmp_path, "secrets_kept.py", "<script>\x1b[2J")
    core = heapcore.open(cores["after"].rename(tmp_path / "<script>.core"))
    for shown in core, core.why(), heapcore.diff(cores["before"], core), core["__main__.vault"]:
        page = Page(shown._repr_html_())
        assert "<script>" in page.text and "script" not in page.tags
        assert "\x1b" not in page.text + repr(shown) + str(shown)
