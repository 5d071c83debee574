"""The cluster that the guide asks for, with its users, topics and ACLs."""

import re

from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)
from lab import Cluster, Listener, add_host, manual
from lab.process import PATIENCE
from security.border import OAUTH_JAAS, PLAIN_MODULE, SCRAM_MODULE

from . import guide

# Of every user that the guide does not create.
PASSWORD = "lab-secret"
PLAIN_USER = "billing-plain"
PLAIN_LOGIN_SECONDS = 4
_TOKEN_LIFE = "delegation.token.expiry.time.ms"
_DAY = 86400
_DECISION = re.compile(
    r"Principal = (\S+) is (Allowed|Denied) operation = (\w+) from host = (\S+) on resource = Topic:LITERAL:(\S+)"
)


class Brokers(Cluster):
    """Beside the guide's SCRAM, the listener has OAUTHBEARER, and PLAIN with logins that soon expire."""

    def __init__(self, version, ca, operator):
        self._ca, self._operator = ca, operator
        of_guide = guide.properties(manual.block("docs/teams.md", "authorizer.class.name"))
        on_listener = {
            "sasl.enabled.mechanisms": f"{of_guide['sasl.enabled.mechanisms']},PLAIN,OAUTHBEARER",
            "scram-sha-512.sasl.jaas.config": f"{SCRAM_MODULE};",
            "plain.sasl.jaas.config": f'{PLAIN_MODULE} user_{PLAIN_USER}="{PASSWORD}";',
            "plain.connections.max.reauth.ms": PLAIN_LOGIN_SECONDS * 1000,
            "oauthbearer.sasl.jaas.config": OAUTH_JAAS,
        }
        super().__init__(
            version,
            ids=(1, 2),
            listeners=[Listener("TEAMS", 9093, "SASL_SSL")],
            properties=of_guide
            | {f"listener.name.teams.{key}": value for key, value in on_listener.items()}
            # The brokers and the lab are anonymous on the inner listener.
            | {"super.users": "User:admin;User:ANONYMOUS", _TOKEN_LIFE: _DAY * 1000},
            jvm_flags=["-Dorg.slf4j.simpleLogger.log.kafka.authorizer.logger=debug"],
            format_arguments=[f"--add-scram=SCRAM-SHA-512=[name=admin,password={PASSWORD}]"],
        )

    def start(self, *nodes):
        for node in nodes:
            keystore = self._ca.issue(self.host(node), f"k{node}.internal", f"k{node}")
            self.broker_properties[node] |= {"ssl.keystore.type": "PEM", "ssl.keystore.location": keystore}
        super().start(*nodes)

    def take_names(self):
        """Makes these the brokers that the guide's names lead to."""
        for node in self.ids:
            add_host(f"k{node}.internal", self.ip(node))

    def topic_of(self, team):
        return self.topic(2, 2, {"message.timestamp.type": "LogAppendTime"}, team.prefix)

    def set_password(self, user, password):
        scram = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
        change = UserScramCredentialUpsertion(user, scram, password.encode())
        self.admin.alter_user_scram_credentials([change], request_timeout=PATIENCE)[user].result()

    def allow(self, user, prefix):
        topics = ResourceType.TOPIC, prefix, ResourcePatternType.PREFIXED
        acl = AclBinding(*topics, f"User:{user}", "*", AclOperation.ALL, AclPermissionType.ALLOW)
        self.admin.create_acls([acl], request_timeout=PATIENCE)[acl].result()

    def set_token_life(self, seconds=_DAY):
        if self.properties[_TOKEN_LIFE] != seconds * 1000:
            self.properties[_TOKEN_LIFE] = seconds * 1000
            self.restart_controller()

    def tokens_of(self, principal):
        """The ids of its delegation tokens, as Kafka's own tool lists them."""
        admin = ["--bootstrap-server", self.address(1, "TEAMS"), "--command-config", "admin.properties"]
        listed = self._operator.tool("DelegationTokenCommand", *admin, "--describe", "--owner-principal", principal)
        return {row[0] for row in map(str.split, listed.splitlines()) if row[2:3] == [principal]}

    def decisions(self, topic):
        """From the authorizers' logs: the principal, Allowed or Denied, the operation and the host."""
        found = (match for broker in self.brokers.values() for match in _DECISION.findall(broker.output))
        return {tuple(decision) for *decision, name in found if name == topic and decision[0] != "User:ANONYMOUS"}

    def last_write(self, topic):
        """When a broker last appended to the topic, as `time.time` counts."""
        with Consumer({"bootstrap.servers": self.inner, "group.id": "unused", "enable.auto.commit": False}) as consumer:
            ends = {p: consumer.get_watermark_offsets(TopicPartition(topic, p))[1] for p in range(topic.partitions)}
            consumer.assign([TopicPartition(topic, partition, end - 1) for partition, end in ends.items()])
            return max(message.timestamp()[1] for message in consumer.consume(len(ends), PATIENCE)) / 1000
