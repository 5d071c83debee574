"""What stands between kafgate and a provider: tunnels, and an OAuth endpoint."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from lab import Process, add_host, await_port, tools

from .provider import DOMAIN, file_with, unsigned_token

BASTION = "10.0.0.200"
TUNNEL_PASSWORD = "tunnel-secret"
TOKEN_SECONDS = 6


class Tunnel(Process):
    """microsocks or tinyproxy, with a login, on an address that zones can reach."""

    def __init__(self, program):
        if program == "microsocks":
            scheme, port = "socks5", 1080
            arguments = ["-i", BASTION, "-p", str(port), "-u", "ann", "-P", TUNNEL_PASSWORD]
        else:
            scheme, port = "http", 3128
            file = tools.scratch(program) / "conf"
            file.write_text(f"Listen {BASTION}\nPort {port}\nTimeout 600\nBasicAuth ann {TUNNEL_PASSWORD}\n")
            arguments = ["-d", "-c", file]
        super().__init__(program, [program, *arguments])
        self.address = f"{BASTION}:{port}"
        self.url = f"{scheme}://{self.address}"
        await_port(BASTION, port)

    def flags(self, password=TUNNEL_PASSWORD):
        return ["--proxy", self.url, "--proxy-username", "ann", "--proxy-password-file", file_with(password)]


class TokenEndpoint(ThreadingHTTPServer):
    """Issues short-lived tokens over HTTPS."""

    def __init__(self, ca, host=f"login.{DOMAIN}", port=0):
        super().__init__(("127.0.0.1", port), TokenHandler)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(ca.issue(host))
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.issued = 0
        add_host(host, "127.0.0.1")
        self.login = {
            "mechanism": "OAUTHBEARER",
            "token_url": f"https://{host}:{self.server_port}/token",
            "client_id": "gate",
            "client_secret_file": file_with("client-secret"),
        }
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()


class TokenHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.issued += 1
        body = json.dumps({"access_token": unsigned_token(TOKEN_SECONDS), "expires_in": TOKEN_SECONDS}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
