#!/usr/bin/env python3
"""Compares how long `heapcore capture` and gcore pause the native benchmark process.

usage: bench_capture.py HEAPCORE [RUNS]

The pause is seen from outside: the time for which /proc shows the process stopped by a tracer.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "tests/fixtures/native/native_heap.c"


def pause_of(command: list[str], pid: int) -> float:
    stopped = []
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as taker:
        while taker.poll() is None:
            if Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1].startswith("t"):
                stopped.append(time.monotonic())
            time.sleep(0.002)
    if taker.returncode != 0 or not stopped:
        sys.exit(f"{command[0]} took no core")
    return stopped[-1] - stopped[0]


def compare(heapcore: str, runs: int, pid: int, folder: Path) -> None:
    commands = {
        "capture": [heapcore, "capture", str(pid), "-o", str(folder / f"core.{pid}")],
        "gcore": ["gcore", "-o", str(folder / "core"), str(pid)],
    }
    pauses: dict[str, list[float]] = {name: [] for name in commands}
    for run in range(runs):
        for name, command in commands.items():
            pauses[name].append(pause_of(command, pid))
            if run == 0:
                print(f"{name}:", flush=True)
                counts = ["-c", "count used", "-c", "count free", "-c", "count leaked"]
                subprocess.run([heapcore, folder / f"core.{pid}", *counts], check=True)
            (folder / f"core.{pid}").unlink()
    for name, times in pauses.items():
        print(f"{name}: median pause {statistics.median(times):.3f} s ({min(times):.3f} to {max(times):.3f})")
    print(f"ratio: {statistics.median(pauses['capture']) / statistics.median(pauses['gcore']):.2f}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["cc", "-O1", "-pthread", SOURCE, "-o", "heap"], cwd=folder, check=True)
        command = ["./heap", "5000000", "0", "1"]
        with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as heap:
            assert heap.stdout is not None
            heap.stdout.readline()
            compare(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 5, heap.pid, Path(folder))


if __name__ == "__main__":
    main()
