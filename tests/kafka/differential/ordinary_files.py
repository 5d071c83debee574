"""Files that people really have, each with the doctor's exit status and words that its report must hold."""

from .broker import OAUTH_MODULE, PLAIN_MODULE, SCRAM_MODULE, SECRET, TOKEN_URL, seed
from .case import case
from .certificates import PASSWORD
from .java_files import LOGIN, STRIMZIS_HANDLER, java, sasl
from .tls_files import file, trusting

CONNECTS = "the right broker"
HANDLER = "sasl.login.callback.handler.class"
PLAIN = f"{PLAIN_MODULE} required"


def certificates():
    for client in "java", "librdkafka":
        for name in "self_signed_ca", "v1", "cn_only", "p521":
            ca = f"broker_{name}.leaf" if name.startswith("self") else "root.crt"
            yield file(client, name, name, trusting(client, ca)), 0, CONNECTS
    expired = trusting("java", "broker_self_signed_expired.leaf")
    yield file("java", "expired", "self_signed_expired", expired), 0, "[certificate] A certificate has expired"
    yield file("java", "PEM with no type", "ordinary", "truststore.location=root.crt"), 2, "ssl.truststore.type"
    yield file("java", "JKS", "ordinary", f"truststore.location=trust.jks truststore.password={PASSWORD}"), 0, CONNECTS
    yield file("librdkafka", "a directory", "ordinary", "ca.location=hashed"), 0, CONNECTS


def logins():
    latin = sasl(f'{PLAIN} username="latin" password="grün";')
    token = f'{SCRAM_MODULE} required username="@TOKEN_ID@" password="@TOKEN_HMAC@" tokenauth="true";'
    yield java("a comment", *sasl(f'{PLAIN} {LOGIN} /* password="old" */;')), 0, CONNECTS
    yield java("a tab", *sasl(rf'{PLAIN} username="tab" password="a\\tb";')), 0, CONNECTS
    yield java("Latin-1", *latin, encoding="latin-1"), 0, CONNECTS
    yield java("UTF-8", *latin), 1, "error[login-failed]"
    yield java("a delegation token", *sasl(token, "SCRAM-SHA-256")), 0, CONNECTS
    yield java("no semicolon", *sasl(f"{PLAIN} {LOGIN}")), 2, "sasl.jaas.config"
    yield java("single quotes", *sasl(f"'{PLAIN} {LOGIN};'")), 2, "sasl.jaas.config"
    yield java("plain", *sasl(f"{PLAIN} {LOGIN};", "plain")), 2, "Write PLAIN."
    yield java("plain alone", *sasl("", "plain")[:3]), 2, "Write PLAIN."

    def oauth(name, options, handler):
        return java(name, *sasl(f"{OAUTH_MODULE} required {options};", "OAUTHBEARER", "oauth"), f"{HANDLER}={handler}")

    options = f'oauth.client.id="app" oauth.client.secret="{SECRET}" oauth.token.endpoint.uri="{TOKEN_URL}"'
    yield oauth("Strimzi", options, STRIMZIS_HANDLER), 0, CONNECTS
    msks = "software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler"
    yield oauth("MSK", 'awsRoleArn="arn"', msks), 0, "the cluster was not examined"


def settings():
    for lines, status, words in [
        ("topic.request.required.acks=0", 0, "warning[weak-acks]"),
        ("acks=all request.required.acks=0", 0, "warning[weak-acks]"),
        ("acks=all retries=0", 0, "warning[weak-acks]"),
        ("enable.idempotence=true retries=0", 1, "conflicts with enable.idempotence=true"),
        ("max.in.flight.requests.per.connection=6", 0, "Java fails with this file"),
        ("debug=broker", 0, "No errors and no warnings for librdkafka."),
        ("max.poll.interval.ms=10000", 0, "add --client librdkafka"),
    ]:
        yield case("either", lines, seed("open"), *lines.split()), status, words


ORDINARY = [*certificates(), *logins(), *settings()]
