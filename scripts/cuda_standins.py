#!/usr/bin/env python3
"""Builds a stand-in for each NVIDIA library that a wheel of PyTorch needs, so that its CUDA allocator runs with no GPU.

usage: cuda_standins.py TORCH_LIB_FOLDER OUT_FOLDER

Then run Python with LD_LIBRARY_PATH=OUT_FOLDER. Kernels do nothing, so the values of tensors mean nothing.
"""

import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

STANDIN = Path(__file__).resolve().parents[1] / "tests/fixtures/cuda/standin.c"
DRIVER = "libcuda.so.1"
# PyTorch looks these up by name, so no library imports them.
LOOKED_UP = {
    DRIVER: """cuMemUnmap cuMemMap cuMemSetAccess cuGetErrorString cuMemExportToShareableHandle
        cuMemImportFromShareableHandle cuMulticastAddDevice cuMulticastBindMem cuMulticastCreate cuMemsetD32Async
        cuStreamWriteValue32""",
    "libnvidia-ml.so.1": """nvmlInit_v2 nvmlDeviceGetHandleByPciBusId_v2 nvmlDeviceGetNvLinkRemoteDeviceType
        nvmlDeviceGetNvLinkRemotePciInfo_v2 nvmlDeviceGetComputeRunningProcesses nvmlSystemGetCudaDriverVersion_v2""",
}

# By library: each function's name, and its symbol version or "".
Imports = defaultdict[str, set[tuple[str, str]]]


def run(*words: object) -> str:
    return subprocess.run([str(word) for word in words], check=True, capture_output=True, text=True).stdout


def find_imports(folder: Path) -> Imports:
    imports: Imports = defaultdict(set, {name: {(it, "") for it in text.split()} for name, text in LOOKED_UP.items()})
    for library in folder.glob("lib*.so"):
        for name in re.findall(r"NEEDED.*\[(lib(?:cu|nv|nccl).*)\]", run("readelf", "-d", library)):
            if not (folder / name).exists():
                imports.setdefault(name, set())
        needs = run("readelf", "-V", library).split("Version needs")[-1]
        files = re.findall(r"File: (\S+)(.*?)(?=File:|\Z)", needs, re.DOTALL)
        file_of = {version: file for file, body in files for version in re.findall(r"Name: (\S+)", body)}
        for line in run("nm", "-D", "--undefined-only", library).splitlines():
            name, _, version = line.split()[-1].partition("@")
            if version and file_of.get(version) in imports:
                imports[file_of[version]].add((name, version))
            elif not version and re.match(r"_*(cu[A-Za-z]|nccl|nvrtc|nvtx|nvshmem|nvml)", name):
                imports[DRIVER].add((name, ""))
    return imports


def build(library: Path, functions: set[tuple[str, str]], *more: object) -> None:
    written = set(re.findall(r"^(?:int|void|const char) \**(\w+)\(", STANDIN.read_text(), re.MULTILINE))
    source, script = Path(f"{library}.c"), Path(f"{library}.map")
    source.write_text("".join(f"long {name}(void) {{ return 0; }}\n" for name in {it for it, _ in functions} - written))
    versions = defaultdict(list)
    for name, version in functions:
        if version:
            versions[version].append(name)
    nodes = (f"{version} {{ global: {'; '.join(names)}; }};\n" for version, names in versions.items())
    script.write_text("".join(nodes) or "{ global: *; };")
    names = f"-Wl,-soname,{library.name},--version-script={script}"
    run("gcc", "-O1", "-shared", "-fPIC", "-o", library, source, *more, names)


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    imports, out = find_imports(Path(sys.argv[1])), Path(sys.argv[2])
    out.mkdir(exist_ok=True)
    runtime = next(name for name in imports if name.startswith("libcudart"))
    # Every library sees the runtime, so it takes the driver's functions, which have no versions.
    build(out / runtime, imports.pop(runtime) | imports[DRIVER], STANDIN)
    imports[DRIVER].clear()
    for name, functions in imports.items():
        build(out / name, functions, "-Wl,--no-as-needed", out / runtime, "-Wl,-rpath,$ORIGIN")


if __name__ == "__main__":
    main()
