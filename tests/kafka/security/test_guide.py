"""docs/security.md, with brokers that use TLS."""

import shutil

from lab import Client, Zone, manual, named


def test_the_added_table_reaches_brokers_that_use_tls(border, cleanup, tmp_path):
    machine = cleanup(Zone(reaches_brokers=True))
    cleanup(named({"kafka.example.com": machine.address}))
    manual.run(manual.block("docs/security.md", "openssl req"), tmp_path)
    shutil.copy(border.inner_ca.file, tmp_path / "brokers.pem")
    config = manual.block("docs/security.md", "[[cluster]]") + manual.block("docs/security.md", "brokers.pem")
    (tmp_path / "kafgate.toml").write_text(config)
    script = manual.block("docs/security.md", "kafgate run")
    cleanup(manual.serve(script, tmp_path, machine, KAFGATE_BOOTSTRAP=border.seeds("SSL")))
    trust = {"security.protocol": "SSL", "ssl.ca.location": tmp_path / "server.pem"}
    border.assert_round_trip(cleanup(Client("librdkafka", machine)), "kafka.example.com:9092", trust)
