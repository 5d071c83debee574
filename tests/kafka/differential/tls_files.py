"""Certificates of brokers and of clients, and the stores that hold them, for both clients."""

from .broker import PLAIN_MODULE, SECRET, seed
from .case import case
from .certificates import BROKERS, CLIENTS, PASSWORD


def file(client, name, listener, settings, protocol="SSL", **options):
    """`settings` have spaces between them, and lack their `ssl.`."""
    lines = [each if each.startswith(("sasl.", "enable.", "config.")) else f"ssl.{each}" for each in settings.split()]
    return case(client, name, seed(listener), f"security.protocol={protocol}", *lines, **options)


def trusting(client, ca):
    return f"truststore.type=PEM truststore.location={ca}" if client == "java" else f"ca.location={ca}"


def broker_certificates():
    for client in "java", "librdkafka":
        for name in BROKERS:
            own = f"broker_{name}.leaf"
            ca = own if name.startswith("self_signed") else "expired_root.crt" if name == "expired_root" else "root.crt"
            yield file(client, f"broker {name}", name, trusting(client, ca))
        for name, ca in [
            *((name, f"broker_{name}.leaf") for name in ("ordinary", "v1", "expired", "cn_beside_other_name")),
            *((name, "intermediate.leaf") for name in ("chain", "chain_cut")),
            *((name, "stranger.crt") for name in ("ordinary", "v1", "self_signed", "self_signed_ca")),
            ("tls12", "root.crt"),
        ]:
            yield file(client, f"broker {name}, trusting {ca}", name, trusting(client, ca))
        yield file(client, "the system's roots", "ordinary", "")
        yield file(client, "TLS to a plain port", "open", trusting(client, "root.crt"))
        yield file(client, "no login over TLS", "sasl_ssl", trusting(client, "root.crt"))
        for algorithm in "", "none", "HTTPS":
            for name in "cn_beside_other_name", "ordinary", "expired":
                settings = f"{trusting(client, 'root.crt')} endpoint.identification.algorithm={algorithm}"
                yield file(client, f"broker {name}, algorithm {algorithm!r}", name, settings, by_flags=client != "java")
    for name in "cn_beside_other_name", "ordinary":
        yield file(
            "kcat", f"broker {name}, no name check", name, "ca.location=root.crt endpoint.identification.algorithm=none"
        )
    for name in "expired", "v1_other_name", "self_signed":
        yield file("librdkafka", f"broker {name}, unverified", name, "enable.ssl.certificate.verification=false")
    yield file("java", "librdkafka's switch", "self_signed", "enable.ssl.certificate.verification=false")


def trust_stores():
    locked = f"truststore.password={PASSWORD}"
    stores = [f"location={store} {locked}" for store in ("trust.jks", "trust.p12", "unmarked.p12", "absent.jks")]
    stores += [f"location={store}" for store in ("trust.jks", "trust.p12", "root.crt", "root.der", "hashed", "")]
    stores += [f"location={store} truststore.password=wrong" for store in ("trust.jks", "trust.p12")]
    stores += [f"location=trust.jks {locked} truststore.type={kind}" for kind in ("PKCS12", "jks", "JCEKS", "PEM", "")]
    stores += [f"location=trust.p12 {locked} truststore.type={kind}" for kind in ("pkcs12", "P12", "JCEKS")]
    stores += [f"location=trust.jceks {locked}", f"location=broker_ordinary.p12 {locked}", f"password={PASSWORD}"]
    stores += [f"location=root.crt truststore.type={kind}" for kind in ("pem", f"PEM {locked}")]
    stores += [f"certificates=@{form}:root.crt@ truststore.type=PEM" for form in ("ESCAPED", "JOINED", "PASTED")]
    stores += ["certificates=@ESCAPED:root.crt@", f"certificates=@ESCAPED:root.crt@ {trusting('java', 'root.crt')}"]
    for store in stores:
        yield file("java", f"truststore.{store}", "ordinary", f"truststore.{store}")
    jceks = f"truststore.location=trust.jceks {locked} truststore.type=JCEKS"
    yield file("java", "a JCEKS truststore", "ordinary", jceks)
    for client in "java", "librdkafka":
        for (
            ca
        ) in "bundle.crt crlf.crt described.crt cut.crt empty.crt root.der root.key trust.p12 hashed unhashed".split():
            yield file(client, f"CAs in {ca}", "ordinary", trusting(client, ca))
    for setting in "ca.location=trust.jks", "ca.location=probe", "ca.location=absent.pem", "ca.pem=@JOINED:root.crt@":
        yield file("librdkafka", setting, "ordinary", setting)
    yield file("librdkafka", "inline CAs", "ordinary", "ca.pem=@ESCAPED:root.crt@", by_flags=True)
    yield file("kcat", "inline CAs", "ordinary", "ca.pem=@ESCAPED:root.crt@")
    yield file("librdkafka", "Java's truststore", "ordinary", "ca.location=root.crt truststore.location=trust.jks")
    yield file("java", "librdkafka's CAs", "ordinary", "ca.location=root.crt")


def handshakes():
    trust = trusting("java", "root.crt")
    for setting in "protocol=TLS", "protocol=TLS1.2", "enabled.protocols=TLSv1.1", "enabled.protocols=tlsv1.2":
        yield file("java", setting, "ordinary", f"{trust} {setting}")
    for setting in "enabled.protocols=TLSv1.2,TLSv1.1,TLSv1", "cipher.suites=TLS_AES_128_GCM_SHA256":
        yield file("java", setting, "ordinary", f"{trust} {setting}", unchecked="tls-mismatch")
    jaas = f'sasl.jaas.config={PLAIN_MODULE}\\trequired\\tusername=app\\tpassword="{SECRET}";'
    logins = {"java": jaas, "librdkafka": f"sasl.username=app sasl.password={SECRET}"}
    for client, login in logins.items():
        for ca in "root.crt", "stranger.crt":
            settings = f"{trusting(client, ca)} sasl.mechanism=PLAIN {login}"
            yield file(client, f"a login, trusting {ca}", "sasl_ssl", settings, "SASL_SSL")
    provider = "config.providers=file config.providers.file.class=@PROVIDER@"
    provided = "store.password=${file:secrets.properties:store}"
    settings = f"{provider} truststore.location=trust.p12 trust{provided} sasl.mechanism=PLAIN {jaas}"
    yield file("java", "a provided truststore password", "sasl_ssl", settings, "SASL_SSL", unchecked="certificate")
    settings = f"{provider} {trust} keystore.location=own.jks key{provided}"
    yield file("java", "a provided keystore password", "mutual", settings, unchecked="certificate")


def client_certificates():
    def own(client, settings, listener="mutual", **options):
        name = f"{listener}, {settings}".replace(PASSWORD, "right")
        return file(client, name, listener, f"{trusting(client, 'root.crt')} {settings}", **options)

    locked, pem = f"keystore.password={PASSWORD}", "keystore.type=PEM keystore.location"
    for name in CLIENTS:
        yield own("java", f"keystore.location=client_{name}.p12 {locked}")
        yield own("java", f"{pem}=client_{name}.pem")
        yield own("librdkafka", f"certificate.location=client_{name}.crt key.location=client_{name}.key")
    for client in "java", "librdkafka":
        yield own(client, "")
        yield own(client, f"keystore.location=client_stranger.p12 {locked}", "ordinary")
        for store in "client_chain.p12 client_rsa.pem own.jks trust.p12 absent.p12".split():
            yield own(client, f"{locked} keystore.location={store}")
        for password in "", "keystore.password=wrong", f"{locked} key.password=wrong", f"key.password={PASSWORD}":
            yield own(client, f"keystore.location=client_rsa.p12 {password}")
    inline = "keystore.key=@JOINED:client_rsa.key@ keystore.certificate.chain=@ESCAPED:client_rsa.crt@"
    for settings in [
        f"keystore.location=legacy.p12 {locked}",
        f"keystore.location=two_passwords.jks {locked}",
        f"keystore.location=two_passwords.jks {locked} key.password=key-s3cret",
        "keystore.location=two_passwords.jks keystore.password=key-s3cret key.password=key-s3cret",
        *(f"{pem}={store}" for store in ("pkcs1.pem", "3des.pem", "backwards.pem", "mismatched.pem", "client_rsa.crt")),
        *(f"{pem}={store} key.password={PASSWORD}" for store in ("3des.pem", "client_rsa.pem")),
        f"{pem}=client_rsa.pem {locked}",
        inline,
        f"keystore.type=PEM {inline}",
        f"keystore.type=PEM {inline.split()[0]}",
        f"keystore.type=PEM {inline.split()[1]}",
    ]:
        yield own("java", settings)
    yield own("java", f"{pem}=mismatched.pem", "ordinary")
    yield own("java", locked, "ordinary")
    yield own("java", f"key.password={PASSWORD}", "ordinary")
    yield own("java", f"keystore.location=trust.jks {locked}", "ordinary")
    rsa = "certificate.location=client_rsa.crt key.location"
    for settings in [
        *(f"{rsa}={key}" for key in ("pkcs1.key", "der.key", "aes.key", "client_ordinary.key", "client_rsa.pem")),
        *(f"{rsa}={key} key.password={PASSWORD}" for key in ("aes.key", "3des.key", "client_rsa.key")),
        f"{rsa}=aes.key key.password=wrong",
        "certificate.location=client_ordinary.crt key.location=sec1.key",
        "certificate.location=backwards.crt key.location=client_chain.key",
        "certificate.location=client_rsa.pem",
        f"certificate.location=client_rsa.p12 key.location=client_rsa.p12 key.password={PASSWORD}",
    ]:
        yield own("librdkafka", settings)
    yield own("librdkafka", f"{rsa}=proc_type.key key.password={PASSWORD}", unchecked="certificate")
    yield own("librdkafka", "certificate.location=client_rsa.crt", "ordinary")
    yield own("librdkafka", "key.location=client_rsa.key", "ordinary")
    yield own("librdkafka", "certificate.pem=@ESCAPED:client_rsa.crt@ key.pem=@ESCAPED:client_rsa.key@", by_flags=True)


def cases():
    for kind in broker_certificates, trust_stores, handshakes, client_certificates:
        yield from kind()
