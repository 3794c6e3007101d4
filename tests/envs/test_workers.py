import signal
import sys
import threading
from contextlib import closing
from functools import partial

import pytest

from emix_cli.base.errors import EmixError
from emix_cli.envs import workers
from emix_cli.envs.zoo.adapter import ZooTeam
from emix_cli.training.stopping import Stopped, StopRequests


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
@pytest.mark.parametrize("fault", ["die", "raise"])
def test_a_stop_that_reaches_the_environment_first_is_no_failure(monkeypatch, fault):
    make = partial(ZooTeam, "tests.envs.zoo.toy:Toy", {"fault": fault}, "mean", None, False)
    late_signal = threading.Timer(0.3, signal.pthread_kill, [threading.get_ident(), signal.SIGTERM])
    monkeypatch.setattr(workers, "SECONDS_TO_AWAIT_A_STOP", 60)
    with closing(workers.WorkerEnv(make, 1, 1, 60)) as env, StopRequests().listening():
        actions, kill = env.reset([0]).avail.argmax(2), env._kill
        with monkeypatch.context() as patch, pytest.raises((Stopped, EmixError)) as ending:
            patch.setattr(env, "_kill", lambda: (kill(), late_signal.start()))
            env.step(actions)
        late_signal.cancel()
    assert ending.type is Stopped
