"""librdkafka's and kcat's files: syntax and logins."""

from .broker import PLAIN_MODULE, SCRAM_MODULE, SECRET, TOKEN_URL, TOKEN_URL_TLS, USERS, seed
from .case import case, saved_differently


def sasl(mechanism="PLAIN", user="app", password=SECRET, listener="sasl"):
    lines = [seed(listener), "security.protocol=sasl_plaintext", f"sasl.mechanisms={mechanism}"]
    return [*lines, f"sasl.username={user}", f"sasl.password={password}"]


def librdkafka(name, *lines, **options):
    return case("librdkafka", name, *lines, **options)


def logins():
    yield from saved_differently("librdkafka", "login", sasl())
    for user, password in USERS.items():
        yield librdkafka(f"password {user}", *sasl(user=user, password=password))
    for user, password in ("backslash", r"a\\b"), ("colon", r"a\:b\=c"), ("latin", r"gr\u00fcn"), ("app", ""):
        yield librdkafka(f"password {user}, as for Java", *sasl(user=user, password=password))
    yield librdkafka("password latin, in Latin-1", *sasl(user="latin", password="grün"), encoding="latin-1")
    for mechanism in "plain", "SCRAM-SHA-256", "SCRAM-SHA-512", "scram-sha-512", "SCRAM-SHA-1", "AWS_MSK_IAM":
        yield librdkafka(f"mechanism {mechanism}", *sasl(mechanism))
    yield librdkafka("the later alias is right", *sasl("plain"), "sasl.mechanism=PLAIN")
    yield librdkafka("the later alias is wrong", *sasl(), "sasl.mechanism=plain")
    yield librdkafka("the later seeds are wrong", *sasl(), "metadata.broker.list=nowhere.test:1")
    yield librdkafka("no mechanism", *[line for line in sasl() if "mechanism" not in line])
    yield librdkafka("a mechanism that is not offered", *sasl("SCRAM-SHA-256", listener="plain_only"))
    yield librdkafka("a login where none is wanted", *sasl(listener="open"))
    yield librdkafka("a line that goes on", *sasl(password=f"\\\n  {SECRET}"))
    yield librdkafka("a long line", *sasl(), f"client.rack={'r' * 600}", by_flags=True)
    yield case("kcat", "a long line", *sasl(), f"client.rack={'r' * 600}")
    for name, entry in {
        "PLAIN's": f'{PLAIN_MODULE} required username="app" password="{SECRET}";',
        "with single quotes": f"{PLAIN_MODULE} required username='app' password='{SECRET}';",
        "the password first": f'{PLAIN_MODULE} required password="{SECRET}" username="app";',
        "SCRAM's": f'{SCRAM_MODULE} required username="app" password="{SECRET}";',
    }.items():
        yield case("kcat", f"a JAAS entry, {name}", *sasl()[:3], f"sasl.jaas.config={entry}")


def oauth():
    def file(name, *lines, client="app", url=TOKEN_URL, method="oidc", listener="oauth", **options):
        own = {"method": method, "client.id": client, "client.secret": SECRET, "token.endpoint.url": url}
        own = [f"sasl.oauthbearer.{key}={value}" for key, value in own.items() if value]
        return librdkafka(f"OAuth, {name}", *sasl("OAUTHBEARER", listener=listener)[:3], *own, *lines, **options)

    yield file("OIDC", method="OIDC")
    yield file("an unsigned token from the endpoint", client="unsigned", listener="sasl")
    yield file("no method", method=None)
    yield file("no endpoint", url=None)
    yield file("an unknown client", client="nobody")
    yield file("the later alias", "sasl.oauthbearer.client.credentials.client.id=app", client="nobody")
    yield file("a scope", "sasl.oauthbearer.scope=kafka", "sasl.oauthbearer.extensions=pool=a", client="scoped")
    yield file("an endpoint's CA", "https.ca.location=root.crt", url=TOKEN_URL_TLS)
    yield file("the brokers' CA for the endpoint", "ssl.ca.location=root.crt", url=TOKEN_URL_TLS)
    unsigned = "enable.sasl.oauthbearer.unsecure.jwt=true", "sasl.oauthbearer.config=principal=app"
    yield file("an unsigned token", *unsigned, method=None, url=None, listener="sasl", unchecked="login-failed")
    yield file("an unsigned token and OIDC", *unsigned)


def cases():
    yield from logins()
    yield from oauth()
