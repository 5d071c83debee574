"""One healthy cluster, with a listener for each way of going wrong."""

from functools import cached_property

from confluent_kafka.admin import AdminClient
from lab import Ca, Cluster, Listener, add_host, run_kafgate

from .report import doctor

VIP = "10.0.0.20:9092"
# The addresses from which a broker accepts only so many connections.
LIMITED = {4: "10.0.0.44", 1: "10.0.0.41"}
PASSWORD = "login-s3cret"
PLAIN_MODULE = "org.apache.kafka.common.security.plain.PlainLoginModule required"
SCRAM_MODULE = "org.apache.kafka.common.security.scram.ScramLoginModule required"

LISTENERS = [
    Listener("SHARED", 9101, advertise=VIP),
    # Each test decides what these names lead to.
    Listener("FRONT", 9102, advertise="front{id}.kafka.svc:9092"),
    Listener("GUARDED", 9103, "SASL_PLAINTEXT", advertise="guarded{id}.test:9092"),
    Listener("LOCAL", 9104, advertise="localhost:920{id}"),
    Listener("TLS", 9105, "SSL", advertise="tls{id}.test:{port}"),
    Listener("MUTUAL", 9106, "SSL", advertise="tls{id}.test:{port}"),
    Listener("SASL", 9107, "SASL_SSL", advertise="tls{id}.test:{port}"),
    # Broker 3 does not advertise this one.
    Listener("PARTIAL", 9108),
]


class Patient(Cluster):
    """`admin` may do anything, and `guest` only what a test grants."""

    def __init__(self):
        self.ca = Ca()
        logins = f'{PLAIN_MODULE} user_admin="{PASSWORD}" user_guest="{PASSWORD}";'
        tls = {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self.ca.issue("tls1.test", "tls2.test", "tls3.test"),
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.ca.file,
            "listener.name.mutual.ssl.client.auth": "required",
        }
        sasl = {
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
            "connection.failed.authentication.delay.ms": 0,
            "listener.name.sasl.plain.sasl.jaas.config": logins,
            "listener.name.sasl.scram-sha-512.sasl.jaas.config": f"{SCRAM_MODULE};",
            "listener.name.guarded.sasl.enabled.mechanisms": "PLAIN",
            "listener.name.guarded.plain.sasl.jaas.config": logins,
        }
        super().__init__(
            listeners=LISTENERS,
            properties={
                "min.insync.replicas": 2,
                "default.replication.factor": 3,
                "auto.create.topics.enable": True,
                "transaction.partition.verification.enable": False,
                "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
                "max.connections.per.ip.overrides": ",".join(f"{ip}:{limit}" for limit, ip in LIMITED.items()),
                "super.users": "User:ANONYMOUS;User:admin;User:CN=client",
            },
            broker_properties=dict.fromkeys((1, 2, 3), tls | sasl),
            format_arguments=["--add-scram", f"SCRAM-SHA-512=[name=admin,password={PASSWORD}]"],
        )

    @cached_property
    def admin(self):
        """The usual one would create deleted topics again, by asking after them."""
        own = {"allow.auto.create.topics": False, "log_level": 0, "reconnect.backoff.max.ms": 500}
        return AdminClient({"bootstrap.servers": self.inner, **own})

    def start(self, *nodes):
        if not self.brokers:
            self._first_start()
            nodes = nodes[1:]
        super().start(*nodes)

    def _first_start(self):
        """A cluster has one broker and no topic only once, so the commands are run then for the tests to read."""
        place = {"id": 3, "host": self.host(3), "ip": self.ip(3)}
        self.broker_properties[3]["advertised.listeners"] = ",".join(
            f"{each.name}://{each.advertise.format(port=each.port, **place)}"
            for each in self.listeners.values()
            if each.name != "PARTIAL"
        )
        self.name_brokers()
        super().start(1)
        self.newborn_report = doctor(self.address(1))
        self.newborn_named_report = doctor(self.address(1), "--topic", "unborn", "--group", "unborn")
        self.newborn_comparison = run_kafgate("compare", "--bootstrap", self.address(1))
        self.newborn_topics = set(self.admin.list_topics(timeout=60).topics)

    def name_brokers(self):
        for node in self.ids:
            add_host(f"tls{node}.test", self.ip(node))

    def tls_seeds(self, listener="TLS"):
        return ",".join(f"tls{node}.test:{self.listeners[listener].port}" for node in self.ids)

    @property
    def trust(self):
        return {"security.protocol": "SSL", "ssl.ca.location": self.ca.file}

    def login(self, user, mechanism="PLAIN", password=PASSWORD):
        own = {"sasl.mechanisms": mechanism, "sasl.username": user, "sasl.password": password}
        return self.trust | own | {"security.protocol": "SASL_SSL"}
