"""A sweep's job, with the quick model of surprise that most tests use, and with no curve to draw."""

import runpy

from emix_cli.evaluation import surprise
from emix_cli.render import curve

ROUGH = {"UPDATES": 10, "FITTING_EPISODES": 8}

if __name__ == "__main__":
    vars(surprise).update(ROUGH)
    curve.draw_curve = lambda *_: None
    runpy.run_module("emix_cli.sweep.job", run_name="__main__")
