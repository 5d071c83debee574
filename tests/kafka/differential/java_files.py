"""Java's files: syntax, JAAS entries and logins."""

import random

from .broker import (
    OAUTH_MODULE,
    PLAIN_MODULE,
    SCRAM_MODULE,
    SECRET,
    TOKEN_URL,
    TOKEN_URL_MISNAMED,
    TOKEN_URL_TLS,
    USERS,
    escaped,
    quoted,
    seed,
)
from .case import case, saved_differently
from .certificates import PASSWORD

LOGIN = f'username="app" password="{SECRET}"'
KAFKAS_HANDLER = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler"
STRIMZIS_HANDLER = "io.strimzi.kafka.oauth.client.JaasClientOauthLoginCallbackHandler"


def sasl(jaas, mechanism="PLAIN", listener="sasl"):
    lines = [seed(listener), "security.protocol=SASL_PLAINTEXT", f"sasl.mechanism={mechanism}"]
    return [*lines, f"sasl.jaas.config={jaas}"]


def java(name, *lines, **options):
    return case("java", name, *lines, **options)


def syntax():
    yield from saved_differently("java", "login", sasl(f"{PLAIN_MODULE} required {LOGIN};"))
    for name, joint in {"joined": " \\\n  ", "a space after \\": " \\ \n  ", "no \\": "\n  "}.items():
        yield java(f"two lines, {name}", *sasl(f"{PLAIN_MODULE} required{joint}{LOGIN};"))
    yield java("a Windows path", seed("open"), r"app.folder=C:\users\me")
    yield java("an escape in a key", seed("open").replace("b", r"\u0062", 1))


def passwords():
    for user, password in USERS.items():
        spellings = {"escaped": escaped(quoted(password)), "as it is": f'"{password}"', "bare": password}
        for name, spelt in spellings.items():
            yield java(f"password {user}, {name}", *sasl(f"{PLAIN_MODULE} required username={user} password={spelt};"))
    latin = sasl(f'{PLAIN_MODULE} required username="latin" password="grün";')
    yield java("password latin, in Latin-1", *latin, encoding="latin-1")


def jaas_entries():
    entries = {
        "an old password in a comment": f'required {LOGIN} /* password="old" */;',
        "a comment before the semicolon": f"required {LOGIN} // note;",
        "a comment after the semicolon": f"required {LOGIN}; // note",
        "a # after the semicolon": f"required {LOGIN}; # note",
        "a comment left open": f"required {LOGIN} /* note;",
        "no semicolon": f"required {LOGIN}",
        "two semicolons": f"required {LOGIN};;",
        "no flag": f"{LOGIN};",
        "a wrong flag": f"require {LOGIN};",
        "a flag in capitals": f"REQUIRED {LOGIN};",
        "optional": f"optional {LOGIN};",
        "a comma": f'required username="app", password="{SECRET}";',
        "single quotes": f"required username='app' password='{SECRET}';",
        "curly quotes": f"required username=“app” password=“{SECRET}”;",
        "a no-break space": f"required\u00a0{LOGIN};",
        "escaped quotes": f'required username=\\"app\\" password=\\"{SECRET}\\";',
        "a quote left open": f'required username="app" password="{SECRET};',
        "spaces around =": f'required username = "app" password = "{SECRET}" ;',
        "the later option": f'required password="old" {LOGIN};',
        "the earlier option": f'required {LOGIN} password="old";',
        "userName": f'required userName="app" password="{SECRET}";',
        "no password": 'required username="app";',
        "an empty password": 'required username="app" password="";',
        "another option": f'required serviceName="kafka" debug=true {LOGIN};',
        "a number": f"required retries=3 {LOGIN};",
        "a tab by JAAS": r'required username="tab" password="a\\tb";',
        "octal": r'required username="latin" password="gr\\374n";',
        "two modules": f"required {LOGIN}; {SCRAM_MODULE} required {LOGIN};",
    }
    for name, entry in entries.items():
        yield java(f"JAAS, {name}", *sasl(f"{PLAIN_MODULE} {entry}"))
    whole = f"{PLAIN_MODULE} required {LOGIN};"
    wholes = {
        "all in quotes": f"'{whole}'",
        "as in a JAAS file": f"KafkaClient {{ {whole} }};",
        "empty": "",
        "no package": f"PlainLoginModule required {LOGIN};",
        "a misspelt module": whole.replace("plain.", "scram."),
    }
    for name, entry in wholes.items():
        yield java(f"JAAS, {name}", *sasl(entry))


def mutated_jaas_entries(count=40):
    """One or two slips of the hand in a good entry, after its class."""
    chance = random.Random(1)
    for number in range(count):
        entry = list(f' required username="app" password={SECRET} ;')
        for _ in range(chance.randint(1, 2)):
            edges = [at for at, letter in enumerate(entry) if letter in ' ";=']
            at = chance.choice(edges) + chance.randint(0, 1)
            entry[at:at] = chance.choice([" ", "\t", "/**/", "/*;*/", "/", "'", '"', "\\", "-", "7", ".", "_", "\\n"])
        yield java(f"JAAS, slip {number}", *sasl(PLAIN_MODULE + "".join(entry)))


def mechanisms():
    plain, scram = (f"{module} required {LOGIN};" for module in (PLAIN_MODULE, SCRAM_MODULE))
    for mechanism in "plain", "Plain", "PLAINTEXT", "", "GSSAPI", "SCRAM-SHA-512", "OAUTHBEARER":
        yield java(f"PLAIN's module for {mechanism!r}", *sasl(plain, mechanism), first=True)
    for mechanism in "SCRAM-SHA-256", "SCRAM-SHA-512", "scram-sha-512", "SCRAM-SHA-1", "SCRAM_SHA_512", "PLAIN":
        yield java(f"SCRAM's module for {mechanism}", *sasl(scram, mechanism))
    yield java("no mechanism", *[line for line in sasl(plain) if "mechanism" not in line])
    yield java("sasl.mechanisms", *[line.replace("mechanism", "mechanisms") for line in sasl(plain)])
    yield java("a wrong SCRAM password", *sasl(scram.replace(SECRET, "wrong"), "SCRAM-SHA-256"))
    yield java("a mechanism that is not offered", *sasl(scram, "SCRAM-SHA-256", "plain_only"))
    yield java("a login where none is wanted", *sasl(plain, listener="open"))
    yield java("a login with no protocol", *[line for line in sasl(plain) if "protocol" not in line])
    yield java("a broken JAAS entry that is not used", seed("open"), "sasl.jaas.config=broken")
    token = f'{SCRAM_MODULE} required username="@TOKEN_ID@" password="@TOKEN_HMAC@"'
    for bits, option in (256, '"true"'), (512, "TRUE"), (512, '"false"'), (256, '"yes"'):
        yield java(f"a token, {bits}, {option}", *sasl(f"{token} tokenauth={option};", f"SCRAM-SHA-{bits}"))
    yield java("a password as a token", *sasl(scram.replace(";", " tokenauth=true;"), "SCRAM-SHA-256"))
    provider = ["config.providers=file", "config.providers.file.class=@PROVIDER@"]
    provided = plain.replace(SECRET, "${file:secrets.properties:password}")
    yield java("a config provider", *sasl(provided), *provider, unchecked="login-failed")
    yield java("a config provider that is not named", *sasl(provided))
    yield java("a config provider with no class", *sasl(provided), provider[0])
    yield java("a config provider, and no SASL", *sasl(provided, listener="open"), *provider)


def oauth():
    def file(name, handler, options, *lines, listener="oauth", **more):
        handlers = [f"sasl.login.callback.handler.class={handler}"] if handler else []
        entry = f"{OAUTH_MODULE} required {options};"
        return java(f"OAuth, {name}", *sasl(entry, "OAUTHBEARER", listener), *handlers, *lines, **more)

    def kafkas(name, options, *lines, url=TOKEN_URL, handler=KAFKAS_HANDLER, **more):
        return file(name, handler, options, f"sasl.oauthbearer.token.endpoint.url={url}", *lines, **more)

    def strimzis(name, client, options="", url=TOKEN_URL, **more):
        own = f'oauth.client.id="{client}" oauth.client.secret="{SECRET}" oauth.token.endpoint.uri="{url}"'
        return file(f"Strimzi, {name}", STRIMZIS_HANDLER, f"{own} {options}", **more)

    client = f'clientId="app" clientSecret="{SECRET}"'
    yield kafkas("Kafka's handler", client)
    yield kafkas("an unsigned token from the endpoint", client.replace("app", "unsigned"), listener="sasl")
    yield kafkas("no handler", client, handler=None)
    yield kafkas("a wrong secret", client.replace(SECRET, "wrong"))
    yield kafkas("no secret", 'clientId="app"')
    yield kafkas("a scope", client.replace("app", "scoped") + ' scope="kafka" extension_pool="a"')
    yield kafkas("a missing scope", client.replace("app", "scoped"))
    keys = "sasl.oauthbearer.client.credentials.client"
    yield kafkas(
        "settings before options", 'clientId="x" clientSecret="y"', f"{keys}.id=app", f"{keys}.secret={SECRET}"
    )
    for flag in "true", "false":
        yield kafkas(
            f"urlencode={flag}", 'clientId="encoded" clientSecret="a+b"', f"sasl.oauthbearer.header.urlencode={flag}"
        )
    yield kafkas("a token in a file", "", url="file:@FOLDER@/token.jwt")
    yield kafkas("an endpoint that is not trusted", client, url=TOKEN_URL_TLS)
    trust = f'ssl.truststore.location="trust.jks" ssl.truststore.password="{PASSWORD}"'
    yield kafkas("an endpoint's truststore", f"{client} {trust}", url=TOKEN_URL_TLS)
    yield file("no endpoint", KAFKAS_HANDLER, client)
    unsigned = 'unsecuredLoginStringClaim_sub="app"'
    yield file("an unsigned token", None, unsigned, listener="sasl", unchecked="login-failed")
    yield file("an unsigned token that is not offered", None, unsigned, listener="plain_only")

    yield strimzis("a secret", "app")
    yield strimzis("an unsigned token", "unsigned", listener="sasl")
    yield strimzis("a token that the broker refuses", "unsigned")
    yield strimzis("an unknown client", "nobody")
    yield strimzis("a scope", "scoped", 'oauth.scope="kafka" oauth.sasl.extension.pool="a"')
    yield strimzis("an audience", "aimed", 'oauth.audience="kafka"')
    yield strimzis("a missing audience", "aimed")
    yield strimzis(
        "a password", "person", f'oauth.password.grant.username="ann" oauth.password.grant.password="{SECRET}"'
    )
    yield strimzis("a refresh token", "fresh", 'oauth.refresh.token="r"', unchecked="login-failed")
    trust = 'oauth.ssl.truststore.location="root.crt" oauth.ssl.truststore.type="pem"'
    yield strimzis("an endpoint's truststore", "app", trust, TOKEN_URL_TLS)
    yield strimzis("an endpoint that is not trusted", "app", "", TOKEN_URL_TLS)
    yield strimzis("an endpoint with another name", "app", trust, TOKEN_URL_MISNAMED)
    yield strimzis(
        "no name check", "app", f'{trust} oauth.ssl.endpoint.identification.algorithm=""', TOKEN_URL_MISNAMED
    )
    yield file("Strimzi, a token", STRIMZIS_HANDLER, 'oauth.access.token="@JWT@"')
    yield file("Strimzi, a token in a file", STRIMZIS_HANDLER, 'oauth.access.token.location="token.jwt"')
    yield file("Strimzi's options with no handler", None, f'oauth.client.id="app" oauth.client.secret="{SECRET}"')


def cases():
    for kind in syntax, passwords, jaas_entries, mutated_jaas_entries, mechanisms, oauth:
        yield from kind()
