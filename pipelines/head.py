"""A Ray head on loopback that takes `ray job submit`: `python -m vnn.pipelines.head`."""

import shlex
import signal
import sys
import time
from contextlib import suppress

from vnn.pipelines.runtime.nodes import loopback_head

if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), loopback_head(*sys.argv[1:]) as settings:
        print("# Run this in another shell. Ctrl-C here stops the head.")
        print(shlex.join(["export", *map("=".join, settings.items())]), flush=True)
        while True:
            time.sleep(3600)
