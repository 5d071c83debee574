"""A team that writes all the time."""

from lab import eventually, numbered
from lab.process import Closing

from .teams import BOOTSTRAP, LIBRARIES

RATE = 20


class Traffic(Closing):
    """An idempotent producer of each library, on a new topic. `more` gives a library's further properties."""

    def __init__(self, brokers, clients, team, more=lambda library: {}):
        self.team, self.topic = team, brokers.topic_of(team)
        self._brokers = brokers
        self._clients = [clients.of(team, library) for library in LIBRARIES]
        self._producers = {}
        for client in self._clients:
            library = client.library
            idempotent = {"enable.idempotence": True} if library == "librdkafka" else {}
            properties = clients.properties(team, library) | idempotent | more(library)
            self._producers[library] = client.start_producing(
                BOOTSTRAP, self.topic, RATE, properties, prefix=f"{library}-"
            )

    def progress(self):
        return [producer.progress() for producer in self._producers.values()]

    def assert_all_stored(self):
        """Ends the work. No send has failed, and each record is stored once."""
        produced = {library: self._producers.pop(library).finish() for library in LIBRARIES}
        assert {library: each.errors for library, each in produced.items() if each.failed} == {}
        sent = (numbered(len(each.acknowledged), f"{library}-") for library, each in produced.items())
        assert self._brokers.stored_values(self.topic) == sorted(value for values in sent for value in values)

    def assert_stored_until_cut_off(self):
        """For producers that cannot finish: each partition has their records in order, with none missing."""
        acknowledged, stored = self.progress(), self._brokers.stored(self.topic)
        for library, count in zip(LIBRARIES, acknowledged, strict=True):
            own = [record for record in stored if record.value.startswith(library)]
            assert len(own) >= count > 0
            for partition in (0, 1):
                values = [record.value for record in own if record.partition == partition]
                assert values == [f"{library}-{2 * turn + partition}" for turn in range(len(values))]

    def close(self):
        # A producer that has been cut off would try until its delivery timeout.
        for client in self._clients if self._producers else []:
            client.close()


def await_writes(*teams, seconds=0.2):
    """Waits until every producer has been answered for as many records as it sends in that time."""
    goals = {team: [count + RATE * seconds for count in team.progress()] for team in teams}

    def are_reached():
        return all(count >= goal for team in teams for count, goal in zip(team.progress(), goals[team], strict=True))

    eventually(are_reached, "every producer to go on")
