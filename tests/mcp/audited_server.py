"""`audited_server.py LOG ARGUMENT...` is gfxlens, noting in LOG each side effect that Python sees during a call."""

import json
import os
import sys

from gfxlens.cli.main import main
from gfxlens.mcp import server

WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
EFFECTS = ("socket.", "shutil.", "tempfile.", "os.", "subprocess.", "sqlite3.connect")
HARMLESS = ("os.scandir", "os.listdir", "os.putenv", "sqlite3.connect/handle")  # Polars sets a variable as it loads
log = os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT)
calls = []


def audit(event, arguments):
    if not calls:
        return
    if event == "open":
        is_effect = not isinstance(arguments[0], int) and arguments[2] & WRITING  # a number is a child's pipe
    elif event == "import":
        is_effect = arguments[0] == "multiprocessing.synchronize"  # its semaphores raise no event of their own
    else:
        is_effect = event.startswith(EFFECTS) and event not in HARMLESS
    if is_effect:
        os.write(log, json.dumps([event, str(arguments[0]) if arguments else ""]).encode() + b"\n")


def audited_call(*arguments, call=server.call):
    calls.append(arguments)
    try:
        return call(*arguments)
    finally:
        calls.pop()


server.call = audited_call
sys.addaudithook(audit)
os.environ["GFXLENS_JOBS"] = "2"  # so that a pool is wanted on any machine
sys.exit(main(sys.argv[2:]))
