//! The examples that end each `--help`.

pub const EXAMPLES: &str = "\
Examples:
  Serve a cluster to clients that can reach only 10.0.0.5:
    kafgate run --bootstrap k1:9092,k2:9092 --listen 10.0.0.5:9092

  Check a file, and see which ports to open:
    kafgate check --config kafgate.toml --connect

  Find out why clients fail on a cluster:
    kafgate doctor --bootstrap kafka.example.com:9092

`kafgate COMMAND --help` has the flags and more examples.";

pub const RUN_EXAMPLES: &str = "\
Examples:
  Clients can reach only 10.0.0.5. Broker 1 gets port 30001, broker 2 gets 30002, and so on:
    kafgate run --bootstrap k1:9092,k2:9092 --listen 10.0.0.5:9092

  In a container or behind NAT, say what clients dial:
    kafgate run --bootstrap k1:9092 --listen 0.0.0.0:9092 --advertise kafka.example.com

  The broker advertises a name that works only inside Docker:
    kafgate run --bootstrap localhost:19092 --dial kafka:9092=localhost:19092

  The whole cluster on port 443, with a TLS name for each broker:
    kafgate run --bootstrap k1:9092 --listen 0.0.0.0:443 --advertise 'kafka-{id}.example.com' \\
      --tls-cert server.pem --tls-key server.key

  Through a bastion, after `ssh -D 1080 bastion`:
    kafgate run --bootstrap k1.internal:9092 --proxy socks5://127.0.0.1:1080

  Several clusters, client entries, pins and limits need a file:
    kafgate run --config kafgate.toml

A flag overrides its variable, and both override the file.
SIGTERM drains, SIGHUP reloads the file, and SIGUSR2 hands over to a new binary.";

pub const CHECK_EXAMPLES: &str = "\
Examples:
  Check a file, its certificates and its secrets, and contact nothing:
    kafgate check --config kafgate.toml

  Also ask the cluster, and print the firewall rules that are needed:
    kafgate check --bootstrap k1:9092 --listen 10.0.0.5:9092 --connect

  Say whether a client gets in, and whom the brokers then see:
    kafgate check --config kafgate.toml --client user=billing,from=10.30.0.2

It takes the flags and variables of `run`. The exit status is 0 if all is well, and 1 if not.
With --client it is 0 if the client is admitted, 1 if it is refused, and 2 if the config is wrong
or the answer depends on a key that was not given.";

pub const STATUS_EXAMPLES: &str = "\
Examples:
  Routes and sessions of the kafgate on this machine:
    kafgate status

  With the admin listener and the token that its config file names:
    kafgate status --config /etc/kafgate/kafgate.toml

  A broker's log names a connection. Whose is it?
    kafgate status --connection 10.1.0.7:9092-10.0.0.5:57818-0-12

  The sessions and the latest refusals of one client entry:
    kafgate status --entry billing

  Which endpoints has this client never reached, as behind a closed firewall port?
    kafgate status --client 10.20.0.7

  The ten longest waits, on another machine:
    kafgate status --admin 10.0.0.5:9180 --token-file admin.token --sort oldest_request --limit 10

The exit status is 0 if kafgate answered, 1 if not, and 2 for bad usage.";

pub const DISCONNECT_EXAMPLES: &str = "\
Examples:
  End the sessions of a user whose password has leaked:
    kafgate disconnect --config /etc/kafgate/kafgate.toml --user billing

  End the sessions of one certificate, from one address:
    kafgate disconnect --token-file admin.token --subject CN=billing,O=Example --client 10.20.0.7

A session must match every filter; `kafgate status` with the same filters shows what would end.
This command always needs the admin token. The client can connect again, unless an entry denies it.
The exit status is 0 even if no session matched. It is 1 on failure, and 2 for bad usage.";

pub const RELOAD_EXAMPLES: &str = "\
Examples:
  The only kafgate on this machine, or in this container:
    kafgate reload

  One of several:
    kafgate reload --pid 4711

It does what SIGHUP does, and waits for the outcome. Run it as root or as kafgate's user, on Linux.
The exit status is 0 if the config was applied, 1 if not, and 2 for bad usage.";

pub const DOCTOR_EXAMPLES: &str = "\
Examples:
  Run it where the client runs, with the client's own settings:
    kafgate doctor --bootstrap kafka.example.com:9092 --command-config client.properties

  One topic and one group:
    kafgate doctor --bootstrap k1:9092 --topic orders --group billing

  Also look for a load balancer that cuts quiet connections:
    kafgate doctor --bootstrap k1:9092 --hold 6m

The exit status is 1 if it finds an error, 2 for bad usage, and otherwise 0.";

pub const COMPARE_EXAMPLES: &str = "\
Examples:
  kafgate compare --bootstrap k1:9092
  kafgate compare --bootstrap k1:9093 --command-config client.properties --json

It must reach every broker. It creates one topic and one group, named kafgate-compare-..., and
removes them, even after Ctrl-C.
The exit status is 0 after a comparison, 1 on failure, 2 for bad usage, and 130 after Ctrl-C.";

pub const COMPLETIONS_EXAMPLES: &str = "\
Examples:
  kafgate completions bash > ~/.local/share/bash-completion/completions/kafgate
  kafgate completions fish > ~/.config/fish/completions/kafgate.fish";
