"""The `heapcore` command."""

import os
import signal
import sys

from . import _native

FAILED = 2


def main() -> int:
    # What a program of its own would start with: Ctrl-C ends it, and no file can pass for a standard stream.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(spare)

    arguments = ["heapcore", *sys.argv[1:]]
    options = _native.mcp_request(arguments)
    if options is None:
        return _native.main(arguments)
    try:
        from ._mcp import serve
    except ImportError as error:
        mend = "run `pip install 'heapcore[mcp]'`, under Python 3.11 or later"
        print(f"error: the MCP server needs version 2 of the `mcp` package ({error}); {mend}", file=sys.stderr)
        return FAILED
    serve(options)
    return 0


if __name__ == "__main__":
    sys.exit(main())
