"""The `emix` command, with sweeps whose jobs are those of rough_job.py."""

import sys

from emix_cli.__main__ import main

if __name__ == "__main__":
    if sys.argv[1] == "sweep":
        from emix_cli.sweep import local

        local.JOB_MODULE = "tests.rough_job"
    main()
