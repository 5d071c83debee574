"""Holds what producers were told against what the brokers stored and what consumers read."""

from collections import Counter


def violations(producers, stored, read):
    """Values by what is wrong with them; empty if all is well.

    `producers` are `Produced`, each with a prefix of its own that ends in "-". `stored` is the topic as
    `read_committed` sees it, in order. `read` is all that a group's members got, which may repeat after a rebalance.
    """
    acknowledged = {value for producer in producers for value in producer.acknowledged}
    in_doubt = {value for producer in producers for value in producer.failed}
    aborted = {value for producer in producers for value in producer.aborted}
    copies = Counter(record.value for record in stored)
    found = {
        "lost": acknowledged - copies.keys(),
        "duplicated": {value for value, count in copies.items() if count > 1},
        "reordered": set(overtaken(stored)),
        "aborted but visible": aborted & copies.keys(),
        "never sent": copies.keys() - acknowledged - in_doubt - aborted,
        "never read": {record.value for record in set(stored) - set(read)},
        "read but not stored": {record.value for record in set(read) - set(stored)},
    }
    return {kind: sorted(values) for kind, values in found.items() if values}


def overtaken(stored):
    """Values that lie behind a later one of the same producer, in their partition."""
    highest = {}
    for record in stored:
        producer, number = record.value.rsplit("-", 1)
        stream = producer, record.partition
        if int(number) < highest.get(stream, -1):
            yield record.value
        else:
            highest[stream] = int(number)
