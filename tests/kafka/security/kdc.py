"""A Kerberos realm on an ingress address, so that brokers and zones both reach it."""

import os
import subprocess

from lab import Process, await_port, tools

REALM = "LAB.TEST"
HOST, PORT = "10.0.0.88", 8888


class Kdc(Process):
    def __init__(self):
        self.folder = tools.scratch("kdc")
        config = self.folder / "krb5.conf"
        config.write_text(f"""
[libdefaults]
default_realm = {REALM}
dns_canonicalize_hostname = false
dns_lookup_kdc = false
rdns = false
udp_preference_limit = 1
[kdcdefaults]
kdc_listen = {HOST}:{PORT}
kdc_tcp_listen = {HOST}:{PORT}
[realms]
{REALM} = {{
    kdc = {HOST}:{PORT}
    database_name = {self.folder}/database
    key_stash_file = {self.folder}/stash
}}
""")
        self.env = {"KRB5_CONFIG": str(config), "KRB5_KDC_PROFILE": str(config), "KRB5CCNAME": f"{self.folder}/tickets"}
        self.jvm_flags = [f"-Djava.security.krb5.conf={config}"]
        self._run("/usr/sbin/kdb5_util", "create", "-s", "-P", "master")
        super().__init__("kdc", ["/usr/sbin/krb5kdc", "-n"], env=self.env)
        await_port(HOST, PORT)
        self.client_jaas = self.add("app")
        self._run("kinit", "-kt", self.keytab("app"), "app")

    def add(self, principal):
        """Adds a principal, and returns the JAAS entry that logs in as it."""
        keytab = self.keytab(principal)
        self._run("/usr/sbin/kadmin.local", "addprinc", "-randkey", principal)
        self._run("/usr/sbin/kadmin.local", "ktadd", "-k", keytab, principal)
        return (
            "com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true "
            f'keyTab="{keytab}" principal="{principal}@{REALM}";'
        )

    def keytab(self, principal):
        return self.folder / f"{principal.replace('/', '_')}.keytab"

    def _run(self, *command):
        subprocess.run(command, env=os.environ | self.env, check=True, stdout=subprocess.DEVNULL)
