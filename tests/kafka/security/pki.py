"""Certificate authorities, by way of OpenSSL."""

import subprocess

from lab import tools


class Ca:
    def __init__(self):
        self.folder = tools.scratch("ca")
        self.file = str(self.folder / "ca.pem")
        self._request(f"-subj /CN={self.folder.name} -keyout ca.key -out ca.pem")

    def issue(self, *hosts):
        """The name of one PEM file with a new key and its certificate."""
        name = tools.unique("leaf")
        names = ",".join(f"DNS:{host}" for host in hosts)
        self._request(
            f"-CA ca.pem -CAkey ca.key -subj /CN={name} -keyout {name}.key -out {name}.crt "
            f"-addext basicConstraints=CA:FALSE -addext subjectAltName={names}"
        )
        both = self.folder / f"{name}.pem"
        both.write_text("".join(both.with_suffix(suffix).read_text() for suffix in (".key", ".crt")))
        return str(both)

    def _request(self, arguments):
        command = f"openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 {arguments}"
        subprocess.run(command.split(), cwd=self.folder, check=True, capture_output=True)
