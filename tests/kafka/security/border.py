"""One cluster with a listener of every kind, and the settings of what stands before it."""

from lab import INGRESS, Ca, Cluster, Listener, add_host, manual, numbered

from .kdc import REALM
from .kinds import DSA, P521, Kinds

DOMAIN = "border.test"
HOST = f"kafka.{DOMAIN}"
BOOTSTRAP = f"{HOST}:9092"
SNI_BOOTSTRAP = f"kafka-bootstrap.{DOMAIN}:443"
IDS = (1, 2)
PASSWORD = "app-secret"
MECHANISMS = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "GSSAPI"]
LOGIN_LIFETIME_MS = 5000

LISTENERS = [
    Listener("SSL", 9093, "SSL"),
    Listener("MUTUAL", 9094, "SSL"),
    Listener("SASL_PLAINTEXT", 9095, "SASL_PLAINTEXT"),
    Listener("SASL_SSL", 9096, "SASL_SSL"),
    Listener("EXPIRING", 9097, "SASL_PLAINTEXT"),
    # Kerberos under the brokers' usual principal, and not one for kafgate's name.
    Listener("UNPREPARED", 9098, "SASL_PLAINTEXT"),
    Listener("BY_PORT", 9099, "SSL", advertise=f"{HOST}:3000{{id}}"),
    Listener("BY_NAME", 9100, "SSL", advertise=f"kafka-{{id}}.{DOMAIN}:443"),
    Listener("OLD", 9101, "SSL"),
    Listener("OLD_12", 9102, "SSL"),
    Listener("DSA", 9103, "SSL"),
]
MODULES = "org.apache.kafka.common.security"
PLAIN_MODULE = f"{MODULES}.plain.PlainLoginModule required"
SCRAM_MODULE = f"{MODULES}.scram.ScramLoginModule required"
OAUTH_JAAS = f'{MODULES}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="app";'


class Border(Cluster):
    """The `inner_ca` is the brokers' and the `outer_ca` is kafgate's, so neither leg can pass for the other."""

    def __init__(self, kdc):
        self.kdc, self.inner_ca, self.outer_ca = kdc, Ca(), Ca()
        self.kinds = Kinds()
        for name in ["kafka", "kafka-bootstrap", "kafka-other", *(f"kafka-{node}" for node in IDS)]:
            add_host(f"{name}.{DOMAIN}", INGRESS)
        users = [f"--add-scram=SCRAM-SHA-{bits}=[name=app,password={PASSWORD}]" for bits in (256, 512)]
        super().__init__(
            ids=IDS,
            listeners=LISTENERS,
            properties=self._sasl_properties(),
            jvm_flags=kdc.jvm_flags,
            format_arguments=users,
        )

    def start(self, *nodes):
        # The brokers' names are known only now.
        for node in nodes:
            self.broker_properties[node] |= {
                "ssl.keystore.type": "PEM",
                "ssl.keystore.location": self.inner_ca.issue(self.host(node), f"*.{DOMAIN}"),
                "ssl.truststore.type": "PEM",
                "ssl.truststore.location": self.inner_ca.file,
                **{f"listener.name.{name}.ssl.client.auth": "required" for name in ("mutual", "by_port", "by_name")},
                "listener.name.old_12.ssl.enabled.protocols": "TLSv1.2",
            }
            for name, key in [("old", P521), ("old_12", P521), ("dsa", DSA)]:
                self.broker_properties[node] |= {
                    f"listener.name.{name}.ssl.keystore.location": self.kinds.issue(self.host(node), key),
                    f"listener.name.{name}.ssl.truststore.location": self.kinds.ca.file,
                    f"listener.name.{name}.ssl.client.auth": "required",
                }
        super().start(*nodes)

    def _sasl_properties(self):
        logins = {
            "PLAIN": f'{PLAIN_MODULE} user_app="{PASSWORD}";',
            "SCRAM-SHA-256": f"{SCRAM_MODULE};",
            "SCRAM-SHA-512": f"{SCRAM_MODULE};",
            "OAUTHBEARER": OAUTH_JAAS,
            "GSSAPI": self._kerberos_of_the_guide(),
        }
        offered = {
            "sasl_plaintext": logins,
            "sasl_ssl": logins,
            "expiring": {"SCRAM-SHA-256": logins["SCRAM-SHA-256"]},
            "unprepared": {"GSSAPI": self.kdc.add("kafka/broker.internal")},
        }
        properties = {"sasl.kerberos.service.name": "kafka"}
        for listener, mechanisms in offered.items():
            properties[f"listener.name.{listener}.sasl.enabled.mechanisms"] = ",".join(mechanisms)
            for mechanism, jaas in mechanisms.items():
                prefix = f"listener.name.{listener}.{mechanism.lower()}"
                properties[f"{prefix}.sasl.jaas.config"] = jaas
                if listener == "expiring":
                    properties[f"{prefix}.connections.max.reauth.ms"] = LOGIN_LIFETIME_MS
        return properties

    def _kerberos_of_the_guide(self):
        (setting,) = manual.commands(manual.block("docs/security.md", "Krb5LoginModule"))
        key, _, jaas = setting.partition("=")
        assert key == "listener.name.ingress.gssapi.sasl.jaas.config"
        self.kdc.add(f"kafka/{HOST}")
        jaas = jaas.replace("/etc/kafka/ingress.keytab", str(self.kdc.keytab(f"kafka/{HOST}")))
        return jaas.replace("kafka.example.com@EXAMPLE.COM", f"{HOST}@{REALM}")

    def gate(self, listener, **settings):
        """A kafgate config for one of the brokers' listeners, at `BOOTSTRAP` unless `settings` say otherwise."""
        seeds = self.seeds(listener).split(",")
        cluster = {"name": "border", "bootstrap": seeds, "listen": f"{INGRESS}:9092", "advertise": HOST}
        return {"log": {"level": "debug"}, "cluster": [cluster | settings]}

    def serving(self):
        return {"cert": self.outer_ca.issue(f"*.{DOMAIN}")}

    def trusting(self, **more):
        return {"tls": {"ca": self.inner_ca.file, **more}}

    def assert_round_trip(self, client, bootstrap, properties):
        """The client writes to both brokers, and reads it all back in a group. A record spans two TLS records."""
        topic, count = self.topic(partitions=2, replicas=1), 4
        produced = client.produce(bootstrap, topic, count, properties, size=20_000)
        assert (len(produced.acknowledged), produced.failed) == (count, [])
        quick = {"fetch.max.wait.ms" if client.library == "java" else "fetch.wait.max.ms": 20}
        assert client.consume(bootstrap, topic, count, properties | quick).values == numbered(count)

    def sasl(self, library, mechanism, ca=None, password=PASSWORD):
        """A client's properties; with a `ca`, for SASL_SSL."""
        properties = tls(library, ca) if ca else {}
        properties |= {"security.protocol": "SASL_SSL" if ca else "SASL_PLAINTEXT", "sasl.mechanism": mechanism}
        if mechanism == "GSSAPI":
            java = {"sasl.jaas.config": self.kdc.client_jaas, "sasl.kerberos.service.name": "kafka"}
            librdkafka = {"sasl.kerberos.min.time.before.relogin": 0}
        elif mechanism == "OAUTHBEARER":
            java = {"sasl.jaas.config": OAUTH_JAAS}
            librdkafka = {"enable.sasl.oauthbearer.unsecure.jwt": "true", "sasl.oauthbearer.config": "principal=app"}
        else:
            module = PLAIN_MODULE if mechanism == "PLAIN" else SCRAM_MODULE
            java = {"sasl.jaas.config": f'{module} username="app" password="{password}";'}
            librdkafka = {"sasl.username": "app", "sasl.password": password}
        return properties | (java if library == "java" else librdkafka)


def tls(library, ca, identity=None):
    """A client's properties. Both libraries check the host name."""
    if library == "java":
        trust = {"ssl.truststore.type": "PEM", "ssl.truststore.location": ca.file}
        own = {"ssl.keystore.type": "PEM", "ssl.keystore.location": identity}
    else:
        trust = {"ssl.ca.location": ca.file}
        own = {"ssl.certificate.location": identity, "ssl.key.location": identity}
    return {"security.protocol": "SSL"} | trust | (own if identity else {})


def await_words(gate, *words):
    """Waits for a log line that has them all."""
    gate.await_while_running(
        lambda: any(all(word in line for word in words) for line in gate.output.splitlines()), f"a line with {words}"
    )
