import builtins
import sys
import time
from types import SimpleNamespace

from fedbench.running.stopwatch import Stopwatch


def test_imports_are_not_timed(tmp_path, monkeypatch):
    clock, before = SimpleNamespace(now=0), builtins.__import__
    monkeypatch.setitem(sys.modules, "fake_clock", clock)
    monkeypatch.setattr(time, "perf_counter", lambda: clock.now)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "slow_to_load.py").write_text("import fake_clock\nfake_clock.now += 100")
    with Stopwatch() as watch:
        clock.now += 3
        import slow_to_load  # noqa: F401
    assert (watch.seconds, clock.now) == (3, 103)
    assert builtins.__import__ is before
