"""A large cluster costs little while no client uses it. With `-s` the figures are printed."""

from lab import eventually

from .readings import MOST_THREADS, ThreadCount, await_all_up, process_status, seconds_for
from .scripted import Brokers, ip_of

BROKERS = 1000
MOST_MIB = 40
FURTHER_POLLS = 5


def test_a_thousand_brokers_with_names_take_little_memory_and_few_threads(gate_of_scripted, cleanup):
    advertised = {node: f"broker{node}.kafka.svc.test" for node in range(BROKERS)}
    brokers = cleanup(Brokers(advertised))
    proxy = gate_of_scripted(advertised[0], hosts={name: ip_of(node) for node, name in advertised.items()})
    with ThreadCount(proxy) as threads:
        await_all_up(BROKERS)
        goal = brokers.maps_served + FURTHER_POLLS
        eventually(lambda: brokers.maps_served >= goal, "further polls")
        scrape = seconds_for("/metrics")

    # The program's own pages depend on the build. The lab keeps it in memory, where they count as shared.
    peak, *files = (process_status(proxy, field) / 1024 for field in ("VmHWM", "RssFile", "RssShmem"))
    print(f"\npeak {peak:.1f} MiB, {sum(files):.1f} of them files; {threads.most} threads; /metrics in {scrape:.3f} s")
    assert peak - sum(files) < MOST_MIB
    assert threads.most <= MOST_THREADS
