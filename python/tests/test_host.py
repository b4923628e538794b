"""Whatever it is given, the interpreter goes on: errors, signals, threads, forks and limits."""

import concurrent.futures
import contextlib
import random
import shutil

import pytest
from support import command, run_script

import heapcore


def test_a_bad_file_has_the_command_lines_message(tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "text").write_text("no core\n" * 100)
    for path in tmp_path / "absent", tmp_path / "empty", tmp_path / "text", tmp_path, "/bin/sh":
        with pytest.raises(heapcore.CoreError) as caught:
            heapcore.open(path)
        assert command("why", path).stderr == f"error: {caught.value}\n"
    for path in "a\0b", b"\xff", "":
        with pytest.raises(heapcore.CoreError):
            heapcore.open(path)


def test_a_bad_command_is_refused(core, service, tmp_path):
    with pytest.raises(heapcore.QueryError) as caught:
        core.query("cuont used")
    assert str(caught.value) in command(service["after"], "-c", "cuont used").stderr
    for text in f"source {tmp_path}/script", "count used /redirectSuffix out", "quit", "":
        with pytest.raises(heapcore.QueryError):
            core.query(text)


def test_a_core_that_is_cut_short_while_open_is_an_error(service, tmp_path):
    core = heapcore.open(shutil.copy(service["before"], tmp_path / "core"))
    (tmp_path / "core").write_bytes(b"")
    with pytest.raises(heapcore.CoreError, match="changed"):
        core.why()


@pytest.mark.filterwarnings("ignore::heapcore.CoreWarning")
@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_core_gives_an_answer_or_an_error(service, tmp_path, seed):
    chance, data = random.Random(seed), bytearray(service["before"].read_bytes())
    for _ in range(3000):
        source, target = (chance.randrange(4096, len(data) - 8) & ~7 for _ in range(2))
        data[target : target + 8] = data[source : source + 8] if chance.random() < 0.5 else chance.randbytes(8)
    (tmp_path / "core").write_bytes(data)
    core = heapcore.open(tmp_path / "core")
    assert core.why().memory.bytes > 0
    with contextlib.suppress(heapcore.PathError):
        for _, session in zip(range(100), core["__main__.registry.sessions"].values()):
            assert all(it.path.startswith(session.path) for it in session.fields.values()), (session, str(session))


def test_threads_share_a_core(service):
    core = heapcore.open(service["after"])
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        lengths = pool.map(lambda _: core.why().retainers[0].length, range(4))
    assert list(lengths) == [10_000] * 4


def test_other_threads_run_during_work_and_ctrl_c_ends_it(tmp_path):
    # The work cannot end by itself: it waits for a pipe, which the other thread holds open.
    run_script(
        """
import os, signal, sys, threading, heapcore
def interrupt():
    os.open(sys.argv[1], os.O_WRONLY)
    os.kill(os.getpid(), signal.SIGINT)
signal.signal(signal.SIGINT, signal.default_int_handler)
os.mkfifo(sys.argv[1])
threading.Thread(target=interrupt).start()
try:
    heapcore.open(sys.argv[1])
    sys.exit("it was not interrupted")
except KeyboardInterrupt:
    pass
""",
        tmp_path / "pipe",
    )


def test_a_core_answers_after_an_interruption_and_after_a_fork():
    run_script("""
import os, signal, heapcore
hoard = [[str(number)] for number in range(500_000)]
core = heapcore.snapshot()
signal.signal(signal.SIGALRM, signal.default_int_handler)
try:
    signal.setitimer(signal.ITIMER_REAL, 0.01)
    core.why()
    signal.pause()
except KeyboardInterrupt:
    pass
assert core.why().retainers[0].name == "__main__.hoard"
if os.fork() == 0:
    os._exit(len(core["__main__.hoard"]) != len(hoard))
assert os.wait()[1] == 0
""")


def test_a_lack_of_memory_is_an_error(service):
    printed = run_script(
        """
import resource, sys, heapcore
for spare in range(1, 200, 6):
    core = heapcore.open(sys.argv[1])
    size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (size + (spare << 20), resource.RLIM_INFINITY))
    try:
        print(core.why().retainers[0].name)
        break
    except heapcore.ResourceError:
        print("refused")
    finally:
        resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
""",
        service["after"],
    )
    assert printed.startswith("refused") and printed.endswith("__main__.registry.sessions\n")


def test_it_starts_on_a_kernel_without_pr_get_auxv():
    # The filter fails each call whose first argument is that option, as Linux did before 6.4.
    run_script("""
import ctypes, signal, struct
code = [(0x20, 0, 0, 16), (0x15, 0, 1, 0x41555856), (6, 0, 0, 0x50016), (6, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in code))
prctl = lambda option, *rest: ctypes.CDLL(None).prctl(option, *rest, *[ctypes.c_long(0)] * 3)
assert prctl(38, ctypes.c_long(1)) == prctl(22, ctypes.c_long(2), struct.pack("HP", 4, ctypes.addressof(code))) == 0
signal.alarm(60)
import heapcore
""")


def test_the_command_has_the_programs_exit_statuses(shop):
    assert command("--version").stdout == f"heapcore {heapcore.__version__}\n"
    assert [command(*words).returncode for words in (["check", shop["late"]], ["why"], ["mcp", "-x"])] == [1, 2, 2]
