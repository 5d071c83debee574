"""Certificates of the kinds that Kafka clusters have, and that `lab.Ca` does not make."""

import subprocess
from pathlib import Path
from types import SimpleNamespace

from lab import tools

FUNCTIONS = Path(__file__).parents[2] / "security" / "issue.sh"
P521 = "ec -pkeyopt ec_paramgen_curve:P-521"
DSA = "dsa:dsa.parameters"
STORE_PASSWORD = "changeit"


class Kinds:
    """A P-521 CA. What it issues is X.509 v1, with the name in the CN alone."""

    def __init__(self):
        self._folder = tools.scratch("kinds")
        self._run(f"KEY='{P521}' issue ca ca /CN=old basicConstraints=CA:TRUE")
        self._run("openssl dsaparam -out dsa.parameters 2048")
        self.ca = SimpleNamespace(file=self._folder / "ca.pem")

    def issue(self, name, key=P521):
        """One PEM file with a new key and its certificate."""
        leaf = tools.unique("leaf")
        self._run(f"KEY='{key}' DIGEST=sha512 issue {leaf} ca /CN={name}; cat {leaf}.key {leaf}.pem > {leaf}")
        return self._folder / leaf

    def in_jks(self, issued):
        """A key store with that key, which is also a trust store with the CA."""
        store = f"{issued}.jks"
        self._run(
            f"openssl pkcs12 -export -in {issued} -passout pass:{STORE_PASSWORD} -out {issued}.p12\n"
            f"keytool -importkeystore -srckeystore {issued}.p12 -srcstorepass {STORE_PASSWORD} "
            f"-destkeystore {store} -deststoretype JKS -deststorepass {STORE_PASSWORD}\n"
            f"keytool -importcert -noprompt -file ca.pem -keystore {store} -storepass {STORE_PASSWORD}"
        )
        return store

    def _run(self, script):
        subprocess.run(["sh", "-ec", f'. "$0"\n{script}', FUNCTIONS], cwd=self._folder, check=True, capture_output=True)
