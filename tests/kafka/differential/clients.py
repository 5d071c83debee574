"""The real clients. Each tries files, and says for each what went wrong, or nothing."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import confluent_kafka
from lab import tools
from lab.jvm import Jvm

from .broker import TOKEN_URL, TOKEN_URL_TLS

# Many failures are only a wait with no end. So what times out among the crowd is tried again, alone with its kind.
ROUNDS = [{"seconds": 3, "at_once": 6}, {"seconds": 12, "at_once": 64}]
TIMED_OUT = "TimeoutException"


def patiently(attempt, items):
    outcomes, left = {}, list(items)
    for limits in ROUNDS:
        outcomes |= zip(left, attempt(left, **limits), strict=True)
        left = [item for item in left if TIMED_OUT in outcomes[item]]
    return outcomes


class Java(Jvm):
    def __init__(self, folder, topic):
        self.topic = topic
        jars = [*tools.jars("kafka-4.4.0"), *tools.jars("strimzi")]
        allowed = (
            f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={TOKEN_URL},{TOKEN_URL_TLS},file:{folder}/token.jwt"
        )
        source = Path(__file__).with_name("Attempts.java")
        super().__init__("attempts", jars, [allowed, source], cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def attempt(self, files, seconds, at_once):
        return self._call(files=files, topic=self.topic, ms=seconds * 1000, at_once=at_once)

    def delegation_token(self, owner):
        """The id and the HMAC of a new token, for the user of that file."""
        return self._call(owner=owner)

    def _call(self, **command):
        self.child.stdin.write(json.dumps(command, default=str).encode() + b"\n")
        self.child.stdin.flush()
        reply = self.child.stdout.readline()
        assert reply, self.output[-3000:]
        return json.loads(reply)


class Kcat:
    """kcat itself reads the file. The librdkafka under it is confluent-kafka's, which is newer than Debian's."""

    def __init__(self, folder, topic):
        self.folder, self.topic = folder, topic
        (library,) = Path(confluent_kafka.__file__).parents[1].glob("confluent_kafka.libs/librdkafka*")
        self.env = {"PATH": os.environ["PATH"], "LD_PRELOAD": str(library)}

    def attempt(self, sources, seconds, at_once):
        """A source is a file, and whether its lines go by -X."""
        with ThreadPoolExecutor(at_once) as pool:
            return list(pool.map(lambda source: self._both_roles(*source, seconds), sources))

    def _both_roles(self, file, by_flags, seconds):
        lines = file.read_text().splitlines() if by_flags else []
        settings = [f"-X{line}".replace("\\n", "\n") for line in lines] or ["-F", file]
        for role in ["-P"], ["-C", "-o", "beginning", "-c", "1"]:
            command = ["kcat", *settings, *role, "-t", self.topic]
            try:
                done = subprocess.run(
                    command, input=b"record\n", capture_output=True, timeout=seconds, cwd=self.folder, env=self.env
                )
            except subprocess.TimeoutExpired as late:
                return f"{TIMED_OUT}: {(late.stderr or b'').decode(errors='replace')[-300:]}"
            if done.returncode != 0:
                return f"status {done.returncode}: {done.stderr.decode(errors='replace')[-400:]}"
        return ""
