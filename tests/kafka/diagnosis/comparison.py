"""Running `kafgate compare`, and what must hold on any cluster of three brokers."""

import json

from lab import eventually, run_kafgate

from .planting import groups, topics


def compare(cluster, bootstrap, *flags, zone=None):
    done = run_kafgate("compare", "--bootstrap", bootstrap, "--json", *flags, zone=zone)
    assert done.returncode == 0, done.stderr
    modes = json.loads(done.stdout)["modes"]
    assert [mode["name"] for mode in modes] == ["per-broker", "shared-vip", "floating-vip"]
    right, shared, floating = modes

    assert right["sent"] == right["acknowledged"] == right["stored"] == right["read_back"] == 600, right
    assert right["errors"] == {}
    assert all(landing["meant"] == landing["reached"] for landing in right["landings"])
    for wrong in shared, floating:
        assert wrong["sent"] == 600
        assert wrong["errors"]["NOT_LEADER_OR_FOLLOWER"] > 0
        assert wrong["acks_all"]["stored"] == wrong["acks_all"]["acknowledged"] < 300
        assert wrong["acks_0"]["stored"] < wrong["acks_0"]["acknowledged"] == 300
        assert wrong["read_back"] <= wrong["stored"]
    assert {landing["reached"] for landing in shared["landings"]} == set(cluster.ids)
    assert len({landing["reached"] for landing in floating["landings"]}) == 1, floating
    assert floating["stored"] == 200
    assert (floating["read_back"], "NOT_COORDINATOR" in floating["errors"]) in [(200, False), (0, True)]
    await_clean(cluster)


def scratch(cluster):
    return {name for name in topics(cluster) | groups(cluster) if name.startswith("kafgate-")}


def await_clean(cluster):
    eventually(lambda: not scratch(cluster), "the topic and the group to be gone", timeout=30)
