"""The guide's three teams, and their clients."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

from lab import Client, Java, Zone
from lab.clients import ClientError
from lab.process import Closing
from security.border import MODULES, PLAIN_MODULE, SCRAM_MODULE

from . import guide

BOOTSTRAP = "kafka.example.com:9092"
LIBRARIES = ["java", "librdkafka", "franz-go"]


@dataclass(frozen=True)
class Team:
    name: str
    subnet: str
    prefix: str
    principal: str
    source: str

    @property
    def address(self):
        return f"{self.subnet}.2"


# billing has no `source`, so the kernel chooses.
BILLING = Team("billing", "10.21.0", "billing.", "User:billing", "10.1.0.1")
SERVICES = Team("services", "10.22.0", "orders.", "User:svc-orders", "10.1.0.22")
SENSORS = Team("sensors", "10.23.0", "sensors.", "User:sensors", "10.1.0.23")
TEAMS = [BILLING, SERVICES, SENSORS]


class Clients(Closing):
    """A zone for each team, with a process of each library in it. They run in the guide's directory."""

    def __init__(self, folder):
        self.folder = folder
        self._stack = ExitStack()
        self._running = {}
        self.zones = {team: self._stack.enter_context(Zone(subnet=team.subnet)) for team in TEAMS}

    def of(self, team, library):
        known = self._running.get((team, library))
        if not (known and known.process.is_running()):
            place = {"zone": self.zones[team], "folder": self.folder}
            started = Java(**place) if library == "java" else Client(library, **place)
            self._running[team, library] = self._stack.enter_context(started)
        return self._running[team, library]

    def properties(self, team, library):
        """For Java, the file that the guide writes."""
        if library == "java":
            return guide.properties((self.folder / f"{team.name}.properties").read_text()) | {"client.id": library}
        own = {
            BILLING: login(library, "billing", self.password("billing")),
            SERVICES: certificate(library, "tls/svc-orders.pem"),
            SENSORS: {},
        }
        return {"client.id": library, "security.protocol": "SSL", "ssl.ca.location": "tls/ca.pem"} | own[team]

    def password(self, user):
        return (self.folder / "secrets" / user).read_text().strip()

    def close(self):
        self._stack.close()


def certificate(library, file):
    if library == "java":
        return {"ssl.keystore.location": file}
    return {"ssl.certificate.location": file, "ssl.key.location": file}


def login(library, user, password, mechanism="SCRAM-SHA-512"):
    if mechanism == "OAUTHBEARER":
        jaas = f'{MODULES}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="{user}";'
        others = {"enable.sasl.oauthbearer.unsecure.jwt": "true", "sasl.oauthbearer.config": f"principal={user}"}
    else:
        jaas = f'{PLAIN_MODULE if mechanism == "PLAIN" else SCRAM_MODULE} username="{user}" password="{password}";'
        others = {"sasl.username": user, "sasl.password": password}
    own = {"sasl.jaas.config": jaas} if library == "java" else others
    return {"security.protocol": "SASL_SSL", "sasl.mechanism": mechanism} | own


def assert_writes(client, topic, properties):
    """One record for each broker."""
    produced = client.produce(BOOTSTRAP, topic, 2, properties, prefix=f"{client.library}-")
    assert len(produced.acknowledged) == 2, produced.errors


def failure_to_write(client, topic, properties):
    """Tries for a second, and returns the errors that the application was given."""
    before = len(client.process.output)
    try:
        produced = client.produce(BOOTSTRAP, topic, 1, properties, timeout=1)
    except ClientError as error:
        return str(error)
    assert produced.acknowledged == []
    # librdkafka's errors come to a callback, which prints them.
    printed = client.process.output[before:].splitlines()
    return "\n".join([*produced.errors, *(line for line in printed if line.startswith("KafkaError"))])


def in_each_library(work):
    """Most of a refused client's time is a wait, so the libraries wait together."""
    with ThreadPoolExecutor() as threads:
        return dict(zip(LIBRARIES, threads.map(work, LIBRARIES), strict=True))
