"""`snapshot` and `budget`. Each script has an interpreter to itself."""

import pytest
from support import run_script

import heapcore

BUSY = """
import os, sys, tempfile, threading, heapcore

hoard = [bytes(1000) for _ in range(20_000)]
def churn():
    local = [bytes(1000) for _ in range(5000)]
    ready.release()
    while True:
        [str(number) for number in range(1000)]
ready = threading.Semaphore(0)
for _ in range(3):
    threading.Thread(target=churn, daemon=True).start()
    ready.acquire()

os.environ["TMPDIR"] = sys.argv[1]
exec(sys.argv[2])
files = os.listdir("/proc/self/fd")
with heapcore.snapshot() as core:
    why, threads = core.why(), core.query("describe threads")["threads"]
    assert why.retainers[0].name == "__main__.hoard", why
    assert "leak" not in [it.kind for it in why.findings], why
    assert core["__main__.hoard"].address == id(hoard)
    assert os.listdir(sys.argv[1]) == []
    print(len(threads), *core.warnings)
assert os.listdir("/proc/self/fd") == files and len(os.listdir("/proc/self/task")) == 4
try:
    sys.exit(f"a child is left: {os.waitpid(-1, os.WNOHANG)}")
except ChildProcessError:
    pass
"""


def test_it_sees_all_threads_and_leaves_no_child_and_no_file(tmp_path):
    assert run_script(BUSY, tmp_path, "") == "4\n"


def test_a_program_that_reaps_every_child_can_take_one(tmp_path):
    assert run_script(BUSY, tmp_path, "import signal; signal.signal(signal.SIGCHLD, signal.SIG_IGN)") == "4\n"


def test_without_a_helper_it_forks_and_says_what_that_lacks(tmp_path):
    assert "lacks the other threads' registers" in run_script(BUSY, tmp_path, "sys.frozen = True")


def test_no_room_is_an_error_with_its_mend(monkeypatch):
    monkeypatch.setenv("TMPDIR", "/nowhere")
    with pytest.raises(heapcore.ResourceError, match="TMPDIR"):
        heapcore.snapshot()


def test_heapcores_own_work_is_not_in_the_next_snapshot():
    run_script("""
import heapcore
hoard = [str(number) for number in range(300_000)]
before = heapcore.snapshot()
before.why()
step = heapcore.diff(before, heapcore.snapshot()).steps[0]
assert step.used.bytes < 100_000 and step.real.bytes < 2 << 20 and step.leaked.count == 0, step
""")


BUDGETED = """
import ctypes, mmap, sys, heapcore

class Service:
    cache = {}
service, maps, libc = Service(), [], ctypes.CDLL(None)

def churn():
    for _ in range(20):
        cycle = [bytes(1000) for _ in range(5000)]
        cycle.append(cycle)
def grow():
    service.cache.update((number, bytes(1000)) for number in range(3000))
def leak():
    for _ in range(500):
        libc.strdup(b"x" * 999)
def hold_a_mapping():
    maps.append(mmap.mmap(-1, 8 << 20))
    maps[0].write(b"x" * (8 << 20))

sys.frozen = len(sys.argv) > 2
try:
    with heapcore.budget():
        globals()[sys.argv[1]]()
except AssertionError as error:
    print(str(error).splitlines()[0])
"""


@pytest.mark.parametrize(
    "block, message",
    [
        ("churn", ""),
        ("grow", "the block kept 3.4 MB, past its budget of 1.0 MB: 3.4 MB in __main__.Service.cache"),
        ("leak", "the block leaked 500.0 kB, past its budget of 0 B: 500.0 kB in "),
        ("hold_a_mapping", "the block kept 8.4 MB, past its budget of 1.0 MB: 8.4 MB in "),
    ],
)
def test_a_budget_fails_only_on_what_stays_and_names_it(block, message):
    printed = run_script(BUDGETED, block)
    assert printed.startswith(message) and bool(printed) == bool(message), printed
    assert ("__main__.maps" in printed) == (block == "hold_a_mapping")


def test_a_budget_does_not_count_itself():
    run_script("import heapcore\nwith heapcore.budget(0): pass")


def test_a_fork_sees_shared_memory_too():
    printed = run_script(BUDGETED.replace("splitlines()[0]", "splitlines()"), "hold_a_mapping", "frozen")
    assert "8.4 MB in __main__.maps" in printed and "of a fork" in printed and "different processes" not in printed


def test_a_budget_that_cannot_see_all_does_not_pass():
    printed = run_script("""
import sys, threading, heapcore
sys.frozen = True
threading.Thread(target=threading.Event().wait, daemon=True).start()
for allowed in False, True:
    try:
        heapcore.budget(allow_incomplete=allowed)(lambda: None)()
        print("passed")
    except heapcore.IncompleteError:
        print("incomplete")
""")
    assert printed.split() == ["incomplete", "passed"]


def test_the_blocks_own_exception_comes_through_and_a_bad_size_is_refused_at_once():
    with pytest.raises(ZeroDivisionError), heapcore.budget(0):
        raise ZeroDivisionError
    with pytest.raises(heapcore.QueryError, match="no size"):
        heapcore.budget("much")
