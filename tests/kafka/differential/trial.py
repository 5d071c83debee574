"""Writes the cases out, and has the real clients and the doctor try them."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

from confluent_kafka import Producer
from lab import run_kafgate, tools
from lab.process import PATIENCE, Closing

from .broker import SCRAM_MODULE, SECRET, Broker, TokenEndpoint, token
from .certificates import PASSWORD, Pki
from .clients import Java, Kcat, patiently
from .java_files import LOGIN, java, sasl

# What a line end in PEM becomes, when the PEM stands in a file of settings.
INLINE = {"ESCAPED": "\\n", "JOINED": " ", "PASTED": "\n"}


@dataclass
class Diagnosis:
    status: int
    # Empty with status 2.
    report: dict
    output: str
    # What came without --client, if the file did not tell its client.
    guessed: "Diagnosis | None" = None

    @property
    def is_clean(self):
        faults = [each for each in self.report.get("findings", []) if each["severity"] != "info"]
        return self.status == 0 and not faults and "may be another client's" not in self.output

    @property
    def client(self):
        named = re.search(r"is read as (\w+) reads it", self.output)
        return self.report["client"]["read_as"] if self.report else named and named[1].lower()


class Trial(Closing):
    def __init__(self):
        self.folder = tools.scratch("differential")
        with ExitStack() as stack:
            Pki(self.folder)
            broker = stack.enter_context(Broker(self.folder))
            self.topic = broker.topic(partitions=1, replicas=1)
            stack.enter_context(TokenEndpoint(broker.ip(1), 8080))
            stack.enter_context(TokenEndpoint(broker.ip(1), 8443, self.folder / "broker_ordinary.pem"))
            self.java, self.kcat = stack.enter_context(Java(self.folder, self.topic)), Kcat(self.folder, self.topic)
            # Consumers need a record to read, and the first transaction is slow.
            producer = Producer({"bootstrap.servers": broker.inner, "transactional.id": "first", "log_level": 0})
            producer.init_transactions(PATIENCE)
            producer.begin_transaction()
            producer.produce(self.topic, b"first")
            producer.commit_transaction(PATIENCE)
            self._stack = stack.pop_all()
        provider = "org.apache.kafka.common.config.provider.FileConfigProvider"
        self._known = {"FOLDER": str(self.folder), "JWT": token(), "PROVIDER": provider}
        (self.folder / "token.jwt").write_text(self._known["JWT"])
        (self.folder / "token.jwt").chmod(0o600)
        (self.folder / "secrets.properties").write_text(f"password={SECRET}\nstore={PASSWORD}\n")
        self._files = {}

    def close(self):
        self._stack.close()

    def outcomes(self, cases):
        """For each case, what went wrong for its client, or nothing."""

        def by_java(chosen):
            outcomes = patiently(self.java.attempt, [self.file(case) for case in chosen])
            return {case: outcomes[self.file(case)] for case in chosen}

        sources = {case: (self.file(case), case.by_flags) for case in cases if case.client != "java"}
        with ThreadPoolExecutor() as beside:
            by_kcat = beside.submit(patiently, self.kcat.attempt, sources.values())
            outcomes = by_java([case for case in cases if case.first])
            self.issue_delegation_token()
            outcomes |= by_java([case for case in cases if case.client == "java" and not case.first])
            return outcomes | {case: by_kcat.result()[source] for case, source in sources.items()}

    def issue_delegation_token(self):
        owner = self.file(java("owner", *sasl(f"{SCRAM_MODULE} required {LOGIN};", "SCRAM-SHA-256")))
        self._known["TOKEN_ID"], self._known["TOKEN_HMAC"] = self.java.delegation_token(owner)

    def diagnose(self, case):
        guessed = self._doctor(case)
        if guessed.client in (case.client, None):
            return guessed
        told = self._doctor(case, "--client", case.client)
        told.guessed = guessed
        return told

    def _doctor(self, case, *flags):
        flags = ["--command-config", self.file(case), "--topic", self.topic, "--timeout", "30s", *flags]
        done = run_kafgate("doctor", "--json", "--watch", "0s", *flags, cwd=self.folder)
        return Diagnosis(done.returncode, json.loads(done.stdout or "{}"), done.stdout + done.stderr)

    def file(self, case):
        if case not in self._files:
            self._files[case] = self.folder / f"{tools.unique('case')}.properties"
            self._files[case].write_bytes(re.sub(rb"@([A-Z_]+):?([\w.]*)@", self._fill, case.contents))
        return self._files[case]

    def _fill(self, match):
        name, file = match[1].decode(), match[2].decode()
        if name in INLINE:
            return (self.folder / file).read_text().strip().replace("\n", INLINE[name]).encode()
        return (tools.unique("id") if name == "ID" else self._known[name]).encode()
