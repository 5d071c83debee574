"""One broker with a listener for each certificate and each way to log in, and an OAuth token endpoint."""

import base64
import json
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from lab import Cluster, Listener, add_host
from managed.provider import unsigned_token

from .certificates import HOST, LISTENERS, PASSWORD

MODULE = "org.apache.kafka.common.security"
PLAIN_MODULE = f"{MODULE}.plain.PlainLoginModule"
SCRAM_MODULE = f"{MODULE}.scram.ScramLoginModule"
OAUTH_MODULE = f"{MODULE}.oauthbearer.OAuthBearerLoginModule"
VALIDATOR = f"{MODULE}.oauthbearer.OAuthBearerValidatorCallbackHandler"
SIGNER = rsa.generate_private_key(65537, 2048)

SECRET = "login-s3cret"
USERS = {
    "app": SECRET,
    "tab": "a\tb",
    "latin": "grün",
    "euro": "5€",
    "emoji": "k🔑y",
    "quote": 'a"b',
    "apostrophe": "a'b",
    "backslash": "a\\b",
    "colon": "a:b=c",
    "space": "a b",
    "hash": "a #b",
    "slash": "a/b",
    "semicolon": "a;b",
    "digits": "1234",
    "dollar": "${a}",
}

PROTOCOLS = {
    "open": "PLAINTEXT",
    "sasl": "SASL_PLAINTEXT",
    "plain_only": "SASL_PLAINTEXT",
    # It takes signed tokens, and "sasl" unsigned ones.
    "oauth": "SASL_PLAINTEXT",
    "sasl_ssl": "SASL_SSL",
    "mutual": "SSL",
    "tls12": "SSL",
    **dict.fromkeys(LISTENERS, "SSL"),
}
PORTS = {name: 9200 + place for place, name in enumerate(PROTOCOLS)}
TOKEN_URL = f"http://{HOST}:8080/token"
TOKEN_URL_TLS = f"https://{HOST}:8443/token"
# The same endpoint, under a name that its certificate lacks.
TOKEN_URL_MISNAMED = "https://login.test:8443/token"


def seed(listener):
    return f"bootstrap.servers={HOST}:{PORTS[listener]}"


def escaped(text):
    """As a value in a properties file, in ASCII."""
    units = text.replace("\\", "\\\\").encode("utf-16-be").hex(" ", 2).split()
    return "".join(chr(int(unit, 16)) if "0020" <= unit < "007f" else f"\\u{unit}" for unit in units)


def quoted(text):
    """As a value in a JAAS entry."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


class Broker(Cluster):
    def __init__(self, folder):
        users = " ".join(f"user_{user}={quoted(password)}" for user, password in USERS.items())
        modules = {
            "plain": f"{PLAIN_MODULE} required {escaped(users)};",
            "scram-sha-256": f"{SCRAM_MODULE} required;",
            "scram-sha-512": f"{SCRAM_MODULE} required;",
            "oauthbearer": f'{OAUTH_MODULE} required unsecuredLoginStringClaim_sub="broker";',
        }
        own = {
            "ssl.keystore.location": folder / "broker_ordinary.p12",
            "ssl.keystore.password": PASSWORD,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": folder / "root.crt",
            "sasl.enabled.mechanisms": ",".join(modules).upper(),
            "connection.failed.authentication.delay.ms": 0,
            "listener.name.plain_only.sasl.enabled.mechanisms": "PLAIN",
            "listener.name.mutual.ssl.client.auth": "required",
            "listener.name.tls12.ssl.enabled.protocols": "TLSv1.2",
        }
        for name in LISTENERS:
            own[f"listener.name.{name}.ssl.keystore.location"] = folder / f"broker_{name}.p12"
        for name in "sasl", "sasl_ssl", "plain_only":
            own |= {f"listener.name.{name}.{each}.sasl.jaas.config": module for each, module in modules.items()}
        key_set = folder / "keys.json"
        numbers = SIGNER.public_key().public_numbers()
        key = {"kty": "RSA", "kid": "k", "e": "AQAB", "n": base64url(numbers.n.to_bytes(256))}
        key_set.write_text(json.dumps({"keys": [key]}))
        own |= {
            "listener.name.oauth.sasl.enabled.mechanisms": "OAUTHBEARER",
            "listener.name.oauth.oauthbearer.sasl.jaas.config": modules["oauthbearer"],
            "listener.name.oauth.oauthbearer.sasl.server.callback.handler.class": VALIDATOR,
            "sasl.oauthbearer.jwks.endpoint.url": key_set.as_uri(),
            "sasl.oauthbearer.expected.audience": "kafka",
            "sasl.oauthbearer.expected.issuer": "lab",
        }
        super().__init__(
            ids=[1],
            listeners=[
                Listener(name.upper(), PORTS[name], kind, f"{HOST}:{{port}}") for name, kind in PROTOCOLS.items()
            ],
            properties={"delegation.token.secret.key": "token-s3cret"},
            broker_properties={1: own},
            jvm_flags=[f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={key_set.as_uri()}"],
            format_arguments=[f"--add-scram=SCRAM-SHA-{bits}=[name=app,password={SECRET}]" for bits in (256, 512)],
        )
        for name in HOST, "login.test":
            add_host(name, self.ip(1))


class TokenEndpoint(ThreadingHTTPServer):
    def __init__(self, address, port, certificate=None):
        super().__init__((address, port), TokenHandler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_):
        """Some clients are meant to refuse the certificate."""

    def server_close(self):
        self.shutdown()
        super().server_close()


class TokenHandler(BaseHTTPRequestHandler):
    """Each OAuth client gets a token only if it sends these fields."""

    CLIENTS = {
        f"app:{SECRET}": {"grant_type": "client_credentials"},
        f"scoped:{SECRET}": {"scope": "kafka"},
        f"aimed:{SECRET}": {"audience": "kafka"},
        f"person:{SECRET}": {"grant_type": "password", "username": "ann", "password": SECRET},
        f"fresh:{SECRET}": {"grant_type": "refresh_token"},
        f"unsigned:{SECRET}": {},
        "encoded:a%2Bb": {},
    }

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        client = base64.urlsafe_b64decode(self.headers.get("Authorization", "")[6:]).decode()
        wanted = self.CLIENTS.get(client)
        issued = unsigned_token(3600) if client.startswith("unsigned") else token()
        is_known = wanted is not None and wanted.items() <= form.items()
        answer = {"access_token": issued, "expires_in": 3600} if is_known else {"error": "invalid_client"}
        body = json.dumps(answer).encode()
        self.send_response(200 if is_known else 401)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def token():
    now = int(time.time())
    parts = [{"alg": "RS256", "kid": "k"}, {"sub": "app", "iss": "lab", "aud": "kafka", "iat": now, "exp": now + 3600}]
    signed = ".".join(base64url(json.dumps(part).encode()) for part in parts)
    return f"{signed}.{base64url(SIGNER.sign(signed.encode(), padding.PKCS1v15(), hashes.SHA256()))}"


def base64url(raw):
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")
