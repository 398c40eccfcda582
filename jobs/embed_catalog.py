#!/usr/bin/env python
"""Job: embed a new catalog in batch. The same as `vnn embed`."""

from vnn.pipelines.embed import embed
from vnn.pipelines.runtime.command import run_as_script

if __name__ == "__main__":
    run_as_script(embed)
