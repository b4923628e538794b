#!/usr/bin/env python3
"""Reproduces the figures of docs/performance.md, as Markdown tables.

Needs a C compiler, gcore and CPython 3.11. `cat`, the first release and a `chap` on PATH are timed beside heapcore.
Cores are kept in --folder, so a second run only measures.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = ROOT / "tests/fixtures"
FIRST_RELEASE = "48392a3"
Command = Sequence[str | Path]


def run(command: Command, commands: str = "") -> tuple[float, str]:
    """The seconds that a whole process takes, and its output."""
    start = time.perf_counter()
    done = subprocess.run(command, input=commands, text=True, capture_output=True, check=True)
    return time.perf_counter() - start, done.stdout


def anonymous_bytes(pid: int) -> int:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return sum(int(line.split()[1]) * 1024 for line in lines if line.startswith("RssAnon:"))


def peak_memory(command: Command, commands: str = "") -> float:
    """Peak anonymous memory in MB. Polling disturbs timing, so this is a run of its own."""
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, text=True) as child:
        assert child.stdin
        child.stdin.write(commands)
        child.stdin.close()
        peak = 0
        while child.poll() is None:
            peak = max(peak, anonymous_bytes(child.pid))
            time.sleep(0.002)
    return peak / 1e6


def medians(commands: Sequence[Command], runs: int) -> list[float]:
    """They take turns, so that a slow minute of the machine hits all alike."""
    rounds = [[run(command)[0] for command in commands] for _ in range(runs)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def table(*rows: Sequence[str]) -> None:
    for number, row in enumerate(rows):
        print("| " + " | ".join(row) + " |" + ("\n" + "|---" * len(row) + "|" if number == 0 else ""))
    print(flush=True)


@dataclass
class Bench:
    heapcore: Path
    folder: Path
    python: str
    torch_python: str
    runs: int

    def median(self, command: Command, commands: str = "") -> float:
        return statistics.median(run(command, commands)[0] for _ in range(self.runs))

    def core(self, name: str, program: Command, sparse: bool = False, at: str = "") -> Path:
        """The last core that a program asks for, or the one named `at`: from gcore, or a sparse one from `capture`."""
        core = self.folder / f"{name}.core"
        if core.exists():
            return core
        environment = {"PYTHONDONTWRITEBYTECODE": "1", "PATH": os.defpath, "FIXTURES": str(FIXTURES / "runtimes")}
        pipe = subprocess.PIPE
        with subprocess.Popen(program, cwd=self.folder, env=environment, stdin=pipe, stdout=pipe, text=True) as child:
            assert child.stdin and child.stdout
            draft = self.folder / f"draft.{child.pid}"
            for line in filter(lambda line: line.startswith("SNAP "), child.stdout):
                draft.unlink(missing_ok=True)
                pid = str(child.pid)
                if sparse:
                    run([self.heapcore, "capture", pid, "-o", draft])
                else:
                    run(["gcore", "-o", self.folder / "draft", pid])
                if line.split()[1] == at:
                    child.kill()
                    break
                print(file=child.stdin, flush=True)
        return draft.rename(core)

    def compiled(self, name: str) -> Path:
        run(["cc", "-O1", "-pthread", FIXTURES / f"native/{name}.c", "-o", self.folder / name])
        return self.folder / name

    def native(self, nodes: int = 5_000_000) -> Path:
        return self.core(f"native-{nodes}", [self.compiled("native_heap"), str(nodes), "0", "1"])

    def service(self, at: str) -> Path:
        return self.core(f"python-{at}", [self.python, FIXTURES / "python/python_service.py", "400000"], at=at)

    def first_release(self) -> Path:
        source = self.folder / FIRST_RELEASE
        binary = source / "target/release/heapcore"
        if not binary.exists():
            source.mkdir(exist_ok=True)
            run(["git", "-C", ROOT, "archive", FIRST_RELEASE, "-o", source / "source.tar"])
            run(["tar", "-C", source, "-xf", source / "source.tar"])
            subprocess.run(
                ["cargo", "build", "--release", "--locked", "--target-dir", "target"], cwd=source, check=True
            )
        return binary

    def both(self) -> dict[str, Path]:
        cores = {"native": self.native(), "python": self.service("after")}
        for core in cores.values():
            read_file(core)
        return cores

    def speed(self) -> None:
        chap, release, cores = shutil.which("chap"), self.first_release(), self.both()
        if not chap:
            print("No chap on PATH, so it has no rows.", file=sys.stderr)
        if self.torch_python:
            cores["torch"] = self.core("torch", [self.torch_python, FIXTURES / "python/lazy_garbage.py"], at="pinned")
        then = f"{FIRST_RELEASE}: seconds", "Times as fast"
        rows = [["Core", "Command", "Seconds", *then, "With one thread", "Anonymous MB", f"{FIRST_RELEASE}: MB"]]
        for name, core in cores.items():
            read_file(core)
            reading = self.median(["sh", "-c", 'cat "$0" >/dev/null', core])
            rows.append([name, "`cat`", f"{reading:.3f}", *[""] * 5])
            if chap and name != "torch":
                # It takes so long that polling its memory does not show.
                start, memory = time.perf_counter(), peak_memory([chap, core], "count leaked\n")
                rows.append([name, "chap", f"{time.perf_counter() - start:.1f}", "", "", "", f"{memory:.0f}", ""])
            questions: dict[str, Command] = {it: [core, "-c", it] for it in ("count used", "count leaked")}
            questions["why"] = ["why", core]
            if name == "python":
                questions["diff"] = ["diff", self.service("before"), core]
            for title, words in questions.items():
                pair: list[Command] = [[self.heapcore, *words], [release, *words]]
                peaks = [f"{peak_memory(command):.0f}" for command in pair]
                now, before, alone = medians([*pair, [*pair[0], "--threads", "1"]], self.runs)
                times = f"{now:.3f}", f"{before:.3f}", f"{before / now:.2f}", f"{alone:.3f}"
                rows.append([name, f"`{title}`", *times, *peaks])
        table(*rows)

    def latency(self) -> None:
        queries = ("describe", "explain", "path", "list incoming", "list outgoing")
        by_name, variables = ("tree", "print"), {"native": "parts", "python": "__main__.registry.sessions"}
        rows = [
            [
                "Core",
                *(f"`{query}`" for query in (*queries, *by_name)),
                "`list used`: first line",
                "`list used`: MB beyond `count used`",
            ]
        ]
        for name, core in self.both().items():
            addresses = run([self.heapcore, core, "-c", "enumerate used /geometricSample 4"])[1].split()[-self.runs :]
            pipe = subprocess.PIPE
            with subprocess.Popen([self.heapcore, core, "--json", "-q"], stdin=pipe, stdout=pipe, text=True) as child:
                for builds_the_graph in ("count leaked", "why"):
                    answer_time(child, builds_the_graph)
                slowest = [max(answer_time(child, f"{query} {at}") for at in addresses) for query in queries]
                paths = (variables[name], variables[name] + "[*]")
                slowest += [max(answer_time(child, f"{query} {path}") for path in paths) for query in by_name]
            listing: Command = [self.heapcore, core, "-c", "list used"]
            start = time.perf_counter()
            with subprocess.Popen(listing, stdout=pipe, text=True) as child:
                assert child.stdout
                child.stdout.readline()
                first = time.perf_counter() - start
            extra = peak_memory(listing) - peak_memory([self.heapcore, core, "-c", "count used"])
            rows.append([name, *(f"{seconds * 1000:.0f} ms" for seconds in (*slowest, first)), f"{max(extra, 0):.0f}"])
        table(*rows)

    def series(self) -> None:
        rows = [["Core", "`why` of one: MB", "`diff` of ten: MB", "Ratio"]]
        for name, core in self.both().items():
            one, ten = peak_memory([self.heapcore, "why", core]), peak_memory([self.heapcore, "diff", *[core] * 10])
            rows.append([name, f"{one:.0f}", f"{ten:.0f}", f"{ten / one:.2f}"])
        table(*rows)

    def scale(self) -> None:
        cores = self.native(1_500_000), self.native(15_000_000)
        rows = [["Command", "3 M chunks: seconds", "30 M chunks: seconds", "Ratio", "Anonymous MB"]]
        answers = []
        for query, *options in (["count used"], ["count leaked"], ["why"], ["why", "--memory-limit", "400M"]):
            pair: list[Command] = [[self.heapcore, core, "-c", query, *options] for core in cores]
            answers.append([run(command)[1] for command in pair])
            small, large = medians(pair, self.runs)
            figures = f"{small:.2f}", f"{large:.2f}", f"{large / small:.1f}", f"{peak_memory(pair[1]):.0f}"
            rows.append([f"`{' '.join([query, *options])}`", *figures])
        table(*rows)
        if answers[-1] != answers[-2]:
            sys.exit("the memory limit changed the answer")

    def billion(self) -> None:
        """The blocks that are kept come last, so their ids need more than 30 bits. It needs Debian's libjemalloc2."""
        lost, kept = 1_100_000_000, 1_000_000
        arguments = str(lost), "8", str(kept)
        program: Command = ["env", "LD_PRELOAD=libjemalloc.so.2", self.compiled("many_blocks"), *arguments]
        core, rows = self.core("many", program, sparse=True), [["Command", "Blocks", "Seconds", "Anonymous MB"]]
        for query, truth in ("count used", lost + kept), ("count leaked", lost), ("count staticanchored", kept):
            command: Command = [self.heapcore, core, "--memory-limit", "4G", "-c", query]
            seconds, answer = run(command)
            count = int(answer.split()[0])
            rows.append([f"`{query}`", f"{count:,}", f"{seconds:.1f}", f"{peak_memory(command):.0f}"])
            # The C library has blocks of its own, and stale words may keep a few of the lost ones.
            if abs(count - truth) > 20:
                sys.exit(f"{query} gives {count}, not {truth}")
        table(*rows)

    def shapes(self) -> None:
        rows = [["Shape", "On disk: MB", "`count leaked`: seconds", "`why`: seconds"]]
        for title, shape, size in (
            ("A sparse 100 GB core", "sparse", 100 * 10**9),
            ("One untouched 20 GB block", "untouched", 20 * 10**9),
            ("5,000 threads", "threads", 5000),
            ("A list 20 million nodes deep", "list", 20_000_000),
            ("A block with 10 million referrers", "referrers", 10_000_000),
        ):
            core = self.core(shape, [self.compiled("shapes"), shape, str(size)], sparse=True)
            seconds = [self.median([self.heapcore, core, "-c", query]) for query in ("count leaked", "why")]
            rows.append([title, f"{core.stat().st_blocks * 512 / 1e6:.0f}", *(f"{each:.2f}" for each in seconds)])
        core, cold = self.native(), []
        for query in ("count leaked", "why"):
            evict(core)
            cold.append(f"{run([self.heapcore, core, '-c', query])[0]:.2f}")
        evict(core)
        title = f"The native core, uncached (reading it takes {read_file(core):.2f} s)"
        table(*rows, [title, f"{core.stat().st_size / 1e6:.0f}", *cold])

    def languages(self) -> None:
        go, rscript, many = shutil.which("go"), shutil.which("Rscript"), FIXTURES / "runtimes/many"
        if not go or not rscript:
            print("No go or Rscript on PATH, so there is no table of languages.", file=sys.stderr)
            return
        run([go, "build", "-o", self.folder / "many", many.with_suffix(".go")])
        programs: dict[str, Command] = {
            "Python": [self.python, many.with_suffix(".py")],
            "R": [rscript, many.with_suffix(".R")],
            "Go": [self.folder / "many"],
        }
        cores = [self.core(f"many-{name}", [*program, "10000000"], sparse=True) for name, program in programs.items()]
        for core in cores:
            read_file(core)
        times = medians([[self.heapcore, "why", core] for core in cores], self.runs)
        rows = [["Language", "Used blocks", "`why`: seconds", "Anonymous MB"]]
        for name, core, seconds in zip(programs, cores, times, strict=True):
            blocks = int(run([self.heapcore, core, "-c", "count used"])[1].split()[0])
            memory = peak_memory([self.heapcore, "why", core])
            rows.append([name, f"{blocks / 1e6:.1f} M", f"{seconds:.2f}", f"{memory:.0f}"])
        table(*rows)

    def arrow(self) -> None:
        """Whole processes, so Python's start and the import of polars count."""
        stream = "import sys, heapcore, polars; print(len(polars.DataFrame(heapcore.open(sys.argv[1]).allocations())))"
        if subprocess.run([self.python, "-c", "import heapcore, polars"], capture_output=True, check=False).returncode:
            print("arrow is left out: it needs a --python that has heapcore's wheel and polars\n")
            return
        rows = [["Core", "Rows", "To polars: seconds", "`export` to one Parquet file: seconds"]]
        for name, core in self.both().items():
            export: Command = [self.heapcore, "export", core, "--format", "parquet", "-o", self.folder / "a.parquet"]
            streamed: Command = [self.python, "-c", stream, core]
            times = [f"{seconds:.2f}" for seconds in medians([streamed, export], self.runs)]
            rows.append([name, f"{int(run(streamed)[1]):,}", *times])
        table(*rows)

    def dwarf(self) -> None:
        if not (self.folder / "ceph.core").exists():
            if not shutil.which("ceph-osd"):
                print("No ceph-osd on PATH, so there is no table of debug information.", file=sys.stderr)
                return
            run([ROOT / "scripts/take-ceph-core.sh", self.folder])
        rows = [["Core", "Command", "Seconds without", "With DWARF", "Ratio", "Anonymous MB without", "With DWARF"]]
        for name in ("ceph", "ceph-idle"):
            core = self.folder / f"{name}.core"
            read_file(core)
            for query in ("count used", "why"):
                bare: Command = [self.heapcore, core, "-c", query]
                pair: list[Command] = [bare, [*bare, "--sysroot", self.folder / "ceph-debug"]]
                memory = [f"{peak_memory(command):.0f}" for command in pair]
                without, typed = medians(pair, self.runs)
                rows.append([name, f"`{query}`", f"{without:.2f}", f"{typed:.2f}", f"{typed / without:.1f}", *memory])
        table(*rows)


def answer_time(child: "subprocess.Popen[str]", command: str) -> float:
    assert child.stdin and child.stdout
    start = time.perf_counter()
    print(command, file=child.stdin, flush=True)
    if child.stdout.readline().startswith('{"error"'):
        sys.exit(f"{command} failed")
    return time.perf_counter() - start


def read_file(path: Path) -> float:
    start, buffer = time.perf_counter(), bytearray(1 << 20)
    with path.open("rb", buffering=0) as file:
        while file.readinto(buffer):
            pass
    return time.perf_counter() - start


def evict(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


PARTS: dict[str, Callable[[Bench], None]] = {
    "speed": Bench.speed,
    "latency": Bench.latency,
    "series": Bench.series,
    "shapes": Bench.shapes,
    "scale": Bench.scale,
    "billion": Bench.billion,
    "languages": Bench.languages,
    "arrow": Bench.arrow,
    "dwarf": Bench.dwarf,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", action="append", choices=PARTS, help="one table; `scale`, `billion` and `dwarf` need 8 GB"
    )
    parser.add_argument("--heapcore", type=Path, help="the binary (default: build this checkout)")
    parser.add_argument("--folder", type=Path, default=ROOT / "target/benchmark")
    parser.add_argument("--python", default="python3.11")
    parser.add_argument("--torch-python", default="", help="one that has PyTorch, for the torch core")
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    if not arguments.heapcore:
        subprocess.run(["cargo", "build", "--release", "--locked"], cwd=ROOT, check=True)
    arguments.folder.mkdir(parents=True, exist_ok=True)
    heapcore = (arguments.heapcore or ROOT / "target/release/heapcore").resolve()
    python = run([arguments.python, "-c", "import sys; print(sys.executable)"])[1].strip()
    bench = Bench(heapcore, arguments.folder.resolve(), python, arguments.torch_python, arguments.runs)
    for part in arguments.only or PARTS:
        PARTS[part](bench)


if __name__ == "__main__":
    main()
