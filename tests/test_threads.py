import multiprocessing
import sys
import threading

import pytest

from emix_cli.kernels import threads


def squares(count):
    results = {}
    threads.share(lambda n: results.update({n: n * n}), range(count))
    return [results[n] for n in range(count)]


def test_every_helper_takes_a_part_at_once():
    threads.set_helpers(3)
    meeting, names = threading.Barrier(4, timeout=60), set()
    threads.share(lambda _: (meeting.wait(), names.add(threading.current_thread().name)), range(4))
    assert len(names) == 4


def test_a_helpers_error_reaches_the_caller():
    threads.set_helpers(1)
    started = threading.Event()
    work = threads.Work(lambda part: (started.set(), 1 / part), [0])
    assert started.wait(60)
    with pytest.raises(ZeroDivisionError):
        work.finish()


@pytest.mark.skipif(sys.platform != "linux", reason="fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_has_helpers_of_its_own():
    threads.set_helpers(2)
    assert squares(5) == [0, 1, 4, 9, 16]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(squares, [4]).get(60) == [0, 1, 4, 9]
