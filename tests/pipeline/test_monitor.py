import pytest

from styledial.pipeline.cluster import monitor
from styledial.pipeline.config.resources import Resources, Workers
from styledial.pipeline.core.errors import UserError


def test_a_lost_node_is_awaited_only_so_long_since_there_was_room(monkeypatch):
    clock, cluster, said = [0], [], []
    monkeypatch.setattr(monitor, "nodes", lambda: cluster)
    monkeypatch.setattr(monitor, "time", type("Clock", (), {"monotonic": lambda: clock[0]}))
    watcher = monitor.NodeMonitor(Workers(2, 1, True), Resources(patience_seconds=100), said.append)
    for clock[0], nodes in ((50, 1), (90, 1), (99, 2), (190, 1)):
        cluster[:] = [(8, 1)] * nodes
        watcher.check()
    assert said == ["The cluster has lost a node. Waiting up to 100 s for another."] * 2
    clock[0] = 200
    with pytest.raises(UserError, match="no room for 2 workers with 1 GPU and 1 CPU each"):
        watcher.check()
