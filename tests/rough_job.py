"""A sweep's job, with the quick model of surprise that most tests use."""

import runpy

from emix_cli.evaluation import surprise

ROUGH = {"UPDATES": 10, "FITTING_EPISODES": 8}

if __name__ == "__main__":
    vars(surprise).update(ROUGH)
    runpy.run_module("emix_cli.sweep.job", run_name="__main__")
