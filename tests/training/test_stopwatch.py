from types import SimpleNamespace

from emix_cli.training import stopwatch


def test_an_inner_phase_takes_its_time_from_the_outer_one_and_pauses_count_for_none(monkeypatch):
    monkeypatch.setattr(stopwatch, "time", SimpleNamespace(perf_counter=iter([0, 1, 3, 7, 100, 101]).__next__))
    watch = stopwatch.Stopwatch()
    assert watch.shares() == {}
    with watch.timing("learning"), watch.timing("playing"):
        pass
    with watch.timing("evaluating"):
        pass
    assert watch.shares() == {"learning": 5 / 8, "playing": 2 / 8, "evaluating": 1 / 8}
