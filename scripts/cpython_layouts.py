#!/usr/bin/env python3
"""Writes src/runtimes/cpython/tables.rs from the headers of the toolbox's CPythons.

Each build's headers are compiled with debug information, and gdb reads the offsets back, so a
field that a version lacks is simply absent. With --check, nothing is written, and the exit status
says whether the committed tables are current.
"""

import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

VERSIONS = ["2.7", *(f"3.{minor}" for minor in range(6, 16))]
TOOLBOX = Path(os.environ.get("HEAPCORE_TOOLBOX", Path.home() / ".cache/heapcore-toolbox"))
TABLES = Path(__file__).resolve().parent.parent / "src/runtimes/cpython/tables.rs"

# A line is a C type, then its fields. `name=a|b` takes the first of several spellings, `#` is the
# type's size, and a spelling that starts with `!` is an expression of its own.
FIELDS = """
PyObject: object_size=# ob_refcnt ob_type ob_gc_bits ob_ref_local ob_ref_shared
PyVarObject: ob_size
PyTypeObject: type_size=# tp_name tp_basicsize tp_itemsize tp_flags tp_doc tp_weaklistoffset
PyTypeObject: tp_members tp_base tp_dict tp_dictoffset tp_bases tp_mro tp_subclasses
PyHeapTypeObject: heap_type_size=# ht_name ht_slots ht_qualname ht_cached_keys ht_module
PyHeapTypeObject: ht_tpname=_ht_tpname
managed_static_type_state|static_builtin_state: static_type_dict=tp_dict
PyMemberDef: member_size=# member_kind=type member_offset=offset
PyMemberDescrObject: d_member
PyASCIIObject: ascii_size=# str_length=length str_state=state str_wstr=wstr
PyCompactUnicodeObject: compact_size=# str_utf8=utf8
PyUnicodeObject: str_data=data|str str_defenc=defenc
PyBytesObject|PyStringObject: ob_sval
PyByteArrayObject: ob_bytes ob_start ob_bytes_object
PyLongObject: ob_digit=ob_digit|long_value.ob_digit lv_tag=long_value.lv_tag
PyFloatObject: ob_fval
PyTupleObject: tuple_items=ob_item
PyListObject: list_items=ob_item
PyDictObject: ma_used ma_keys ma_values ma_mask ma_table
PyDictKeysObject: dk_log2_size dk_log2_index_bytes dk_kind dk_nentries dk_indices
PyDictValues: values_capacity=capacity values_embedded=embedded values_valid=valid
PyDictValues: values_items=values
PySetObject: set_used=used set_mask=mask set_table=table
PyCellObject: ob_ref
PyWeakReference: wr_object wr_callback
PyFunctionObject: func_globals func_builtins func_code func_defaults func_kwdefaults
PyFunctionObject: func_closure func_annotations func_name func_qualname
PyCFunctionObject: m_self
PyMemoryViewObject: memoryview_buffer=mbuf memoryview_len=view.len
_PyManagedBufferObject: managed_buffer_object=master.obj
PyBaseExceptionObject: exception_args=args exception_traceback=traceback
PyBaseExceptionObject: exception_context=context exception_cause=cause exception_notes=notes
PyTracebackObject: tb_next tb_frame
PyClassObject: cl_bases cl_dict cl_name
PyInstanceObject: in_class in_dict
PyContext: ctx_vars
PyContextVar: var_name var_default var_cached
PyCodeObject: co_filename co_name co_qualname co_firstlineno co_lines=co_linetable|co_lnotab
PyCodeObject: co_varnames co_cellvars co_freevars co_localsplusnames co_stacksize
PyCodeObject: co_code_adaptive co_tlbc
PyFrameObject: f_back f_code f_builtins f_globals f_locals f_trace f_lasti f_localsplus
PyFrameObject: f_exc_type f_stacktop f_stackdepth f_frame f_frame_data=_f_frame_data
_PyInterpreterFrame: frame_code=f_executable|f_code frame_function=f_funcobj|f_func
_PyInterpreterFrame: frame_globals=f_globals frame_locals=f_locals frame_object=frame_obj
_PyInterpreterFrame: frame_previous=previous frame_instruction=instr_ptr|prev_instr
_PyInterpreterFrame: frame_stacktop=stacktop frame_stackpointer=stackpointer frame_owner=owner
_PyInterpreterFrame: frame_tlbc_index=tlbc_index frame_slots=localsplus
PyGenObject: gi_frame gi_iframe gi_frame_state frame_cleared=!FRAME_CLEARED
PyThreadState: thread_next=next thread_interpreter=interp thread_id thread_frame=current_frame|frame
PyThreadState: thread_cframe=cframe thread_dict=dict thread_context=context
PyThreadState: datastack_top datastack_limit
_PyCFrame: cframe_frame=current_frame
PyInterpreterState: interpreter_next=next interpreter_threads=threads.head|tstate_head
PyInterpreterState: interpreter_gc=gc
struct _gc_runtime_state: gc_enabled=enabled gc_generations=generations|young
struct _gc_runtime_state: gc_long_lived_total=long_lived_total
_Py_DebugOffsets: debug_interpreter_next=interpreter_state.next debug_gc=interpreter_state.gc
_Py_DebugOffsets: debug_interpreter_threads=interpreter_state.threads_head
_Py_DebugOffsets: debug_thread_frame=thread_state.current_frame
_Py_DebugOffsets: debug_thread_id=thread_state.thread_id
"""
KIND_BIT = "gdb.lookup_type('PyASCIIObject')['state'].type['kind'].bitpos"

HEADERS = [
    "structmember.h",
    "frameobject.h",
    "longintrepr.h",
    "internal/pystate.h",
    "internal/mem.h",
    "internal/context.h",
    "internal/pycore_pystate.h",
    "internal/pycore_interp.h",
    "internal/pycore_runtime.h",
    "internal/pycore_context.h",
    "internal/pycore_code.h",
    "internal/pycore_frame.h",
    "internal/pycore_dict.h",
    "internal/pycore_interpframe_structs.h",
    "internal/pycore_genobject.h",
    "internal/pycore_memoryobject.h",
]

# What configure would have found on i386.
NARROW = dict.fromkeys(["LONG", "VOID_P", "SIZE_T", "UINTPTR_T", "PTHREAD_T", "TIME_T"], 4)


@dataclass(frozen=True)
class Build:
    version: str
    word_size: int
    flavour: str

    def headers(self) -> Path:
        name = self.version + ("t" if self.flavour == "FreeThreaded" else "")
        return next((TOOLBOX / "python" / name / "include").glob(f"python{self.version}*"))


BUILDS = [
    *(Build(version, size, "Default") for size in (8, 4) for version in VERSIONS),
    *(Build(version, 8, "FreeThreaded") for version in ("3.13", "3.14")),
    # Until 3.8 a debug build put two list links before each object.
    *(Build(version, 8, "TraceRefs") for version in ("2.7", "3.6", "3.7")),
]


def expressions() -> dict[str, list[str]]:
    """For each field, the gdb expressions to try in turn."""
    found = {}
    for line in FIELDS.strip().splitlines():
        types, fields = line.split(": ")
        for field in fields.split():
            name, _, spellings = field.partition("=")
            found[name] = [
                expression(kind, spelling) for kind in types.split("|") for spelling in (spellings or name).split("|")
            ]
    return found


def expression(kind: str, spelling: str) -> str:
    if spelling == "#":
        return f"sizeof({kind})"
    return spelling[1:] if spelling.startswith("!") else f"&(({kind} *)0)->{spelling}"


def compile_headers(build: Build, folder: Path) -> Path:
    subprocess.run(["cp", "-r", f"{build.headers()}/.", folder], check=True)
    if build.word_size == 4:
        config = (folder / "pyconfig.h").read_text()
        for name, size in NARROW.items():
            config = re.sub(rf"(#define (SIZEOF|ALIGNOF)_{name}) \d+", rf"\1 {size}", config)
        (folder / "pyconfig.h").write_text(re.sub(r"#define HAVE_\w*(INT128|X64)\w* 1", "", config))
        # The C library's headers serve both word sizes, but for this list of missing functions.
        (folder / "gnu").mkdir()
        (folder / "gnu/stubs-32.h").touch()
    headers = ["Python.h", *(name for name in HEADERS if (folder / name).exists())]
    (folder / "probe.c").write_text("".join(f'#include "{name}"\n' for name in headers))
    flags = [f"-m{build.word_size * 8}", "-g", "-w", "-fno-eliminate-unused-debug-types"]
    flags += ["-DPy_BUILD_CORE", "-I.", "-Iinternal", "-Iinternal/mimalloc"]
    flags += ["-idirafter", "/usr/include/x86_64-linux-gnu"]
    flags += ["-DPy_TRACE_REFS"] if build.flavour == "TraceRefs" else []
    subprocess.run(["gcc", *flags, "-c", "probe.c"], cwd=folder, check=True)
    return folder / "probe.o"


def measure(build: Build) -> dict[str, str]:
    command = ["gdb", "-batch", "-nx", "-ex", f"python print('str_kind_bit', {KIND_BIT})"]
    for name, choices in expressions().items():
        for choice in reversed(choices):
            command += ["-ex", f'printf "{name} %d\\n", (int)({choice})']
    with tempfile.TemporaryDirectory() as folder:
        command.append(str(compile_headers(build, Path(folder))))
        output = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    return dict(re.findall(r"^(\w+) (\d+)$", output, re.MULTILINE))


def tables() -> str:
    columns = [measure(build) for build in BUILDS]
    lines = [
        "//! Written by scripts/cpython_layouts.py. A row has a column for each build; X is absent.",
        "",
        "super::schema::layouts! {",
        "    builds:",
    ]
    for build in BUILDS:
        version = build.version.replace(".", ", ")
        lines.append(f"        ({version}, {build.word_size}, {build.flavour})")
    lines.append("    ;")
    for name in [*expressions(), "str_kind_bit"]:
        if not any(name in column for column in columns):
            sys.exit(f"no build has {name}")
        lines.append(f"    {name}: [{','.join(column.get(name, 'X') for column in columns)}]")
    return "\n".join([*lines, "}", ""])


def main() -> int:
    if sys.argv[1:] == ["--check"]:
        return 0 if TABLES.read_text() == tables() else 1
    TABLES.write_text(tables())
    return 0


if __name__ == "__main__":
    sys.exit(main())
