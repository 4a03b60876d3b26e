"""Print the control URL, then serve until standard input closes, so as to die with the parent."""

import sys
import threading

from tests.support.server.control import SECRET, ControlHandler
from tools.range_server import LoopbackServer

server = LoopbackServer(ControlHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(f"{server.origin}/{SECRET}", flush=True)
sys.stdin.read()
