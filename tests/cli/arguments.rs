//! Flags and variables, alone and over a file.

use clap::{Args, Command, FromArgMatches};
use kafgate::config::{DialArgs, Source, parse_seeds};

use crate::sandbox::{Sandbox, kafgate};
use crate::{config, file_with};

fn parse<T: Args + FromArgMatches>(line: &str) -> T {
    let command = T::augment_args(Command::new("kafgate").no_binary_name(true));
    T::from_arg_matches(&command.try_get_matches_from(line.split_whitespace()).unwrap()).unwrap()
}

#[test]
fn flags_give_the_config_that_the_file_gives() {
    let flags = "--bootstrap k1:1,k2:2 -b k3:3 --listen 0.0.0.0:9093 --advertise k.test --advertise-bootstrap b.test
        --broker-ports 1-9 --advertise-ports 11-19 --name n --cluster-id i --idle-timeout 1m --mode shared-vip
        --vip-landing floating --allow 10.0.0.0/8 --proxy-protocol-from 10.0.0.2 --deny-apis DeleteTopics
        --tls-cert c --tls-key k --tls-key-password-file p --tls-client-ca ca --tls-client-auth optional
        --dial a=b --dial c=d --connect-timeout 2s --proxy http://p:1 --proxy-username u --proxy-password-env P
        --upstream-tls --upstream-ca uca --upstream-cert uc --upstream-key uk --upstream-key-password-env UP
        --sasl-mechanism PLAIN --sasl-username s --sasl-password-file sp --log-in-clients
        --admin 9999 --admin-token-file t --log-format json --log-level warn --threads 2 --no-splice";
    let file = "threads = 2
        splice = false
        admin = { listen = '127.0.0.1:9999', token_file = 't' }
        log = { format = 'json', level = 'warn' }
        [[cluster]]
        bootstrap = ['k1:1', 'k2:2', 'k3:3']
        listen = '0.0.0.0:9093'
        advertise = 'k.test'
        advertise_bootstrap = 'b.test'
        broker_ports = '1-9'
        advertise_ports = '11-19'
        name = 'n'
        cluster_id = 'i'
        idle_timeout = '1m'
        mode = 'shared-vip'
        vip_landing = 'floating'
        allow = ['10.0.0.0/8']
        proxy_protocol_from = ['10.0.0.2']
        deny_apis = ['DeleteTopics']
        dial = ['a=b', 'c=d']
        tls = { cert = 'c', key = 'k', key_password_file = 'p', client_ca = 'ca', client_auth = 'optional' }
        [cluster.upstream]
        connect_timeout = '2s'
        proxy = 'http://p:1'
        proxy_username = 'u'
        proxy_password_env = 'P'
        tls = { ca = 'uca', cert = 'uc', key = 'uk', key_password_env = 'UP' }
        sasl = { mechanism = 'PLAIN', username = 's', password_file = 'sp', log_in_clients = true }";
    assert_eq!(parse::<Source>(flags).load().unwrap().0, config(file));
    assert_eq!(parse::<Source>("-b k1.test --leaderless").load().unwrap().0, config(&file_with("leaderless = true")));
}

#[test]
fn faults_of_flags_come_at_once_and_speak_of_flags() {
    kafgate("KAFGATE_IDLE_TIMEOUT=5 check --listen 0.0.0.0:9092 --mode vip").fails_with(&[
        "KAFGATE_IDLE_TIMEOUT=5",
        "set `--advertise`",
        "--mode vip",
        "`--bootstrap k1:9092,k2:9092`",
        "4 errors",
    ]);
}

#[test]
fn a_flag_overrides_its_variable_and_both_override_the_file() {
    let sandbox = Sandbox::new();
    sandbox.write("k.toml", file_with("advertise = 'file.test'"));
    sandbox.run("KAFGATE_CONFIG=k.toml KAFGATE_ADVERTISE= check").passes_with(&["=file.test:9092"]);
    let both = "KAFGATE_ADVERTISE=variable.test check -c k.toml";
    sandbox.run(both).passes_with(&["=variable.test:9092", "KAFGATE_ADVERTISE overrides `advertise` of the file"]);
    sandbox.run(&format!("{both} --advertise flag.test")).passes_with(&["=flag.test:9092", "--advertise overrides"]);
}

#[test]
fn a_flag_for_one_cluster_is_refused_when_the_file_has_several() {
    let sandbox = Sandbox::new();
    sandbox.write("k.toml", file_with("name = 'a'\n") + &file_with("name = 'b'\nlisten = '10.0.0.5'"));
    sandbox.run("check -c k.toml --allow 10.0.0.0/8").fails_with(&["--allow", "the file has several"]);
    sandbox.run("check -c k.toml --log-format json").passes_with(&["=10.0.0.5:9092"]);
}

#[test]
fn a_switch_can_be_spelt_out_in_its_variable() {
    let open = "check -b k1.test --listen 10.0.0.5";
    kafgate(&format!("KAFGATE_UPSTREAM_TLS=false KAFGATE_LOG_IN_CLIENTS=0 {open}")).passes_with(&[]);
    kafgate(&format!("KAFGATE_UPSTREAM_TLS=True {open}")).fails_with(&["`--plaintext-clients`"]);
    kafgate(&format!("KAFGATE_NO_SPLICE=perhaps {open}")).fails_with(&["neither true nor false"]);
    kafgate("KAFGATE_UPSTREAM_TLS=no check -b k1.test --upstream-ca ca.pem").fails_with(&["contradicts"]);
    kafgate(&format!("KAFGATE_LEADERLESS=false {open} --mode shared-vip")).passes_with(&[]);
    kafgate(&format!("KAFGATE_LEADERLESS=true {open} --mode shared-vip"))
        .fails_with(&["`KAFGATE_LEADERLESS` has no effect", "set `--mode` to per-broker"]);
}

#[test]
fn a_tls_flag_adds_to_the_short_form_of_the_file_in_any_letter_case() {
    let sandbox = Sandbox::new();
    for key in ["tls", "TLS"] {
        sandbox.write("k.toml", file_with(&format!("upstream.{key} = true")));
        sandbox.run("check -c k.toml --upstream-ca absent.pem").fails_with(&["absent.pem"]);
    }
}

#[test]
fn no_variable_is_ignored_in_silence() {
    kafgate("KAFGATE_ALOW=10.0.0.0/8 check -b k1.test").fails_with(&["KAFGATE_ALOW", "did you mean KAFGATE_ALLOW?"]);
    kafgate("kafgate_listen=1 check -b k1.test").fails_with(&["did you mean KAFGATE_LISTEN?"]);
    kafgate("KAFGATE_SASL_PASSWORD=hunter2 KAFGATE_HOME=/ check -b k1.test")
        .passes_with(&["KAFGATE_HOME is not a setting", "did you mean KAFGATE_SASL_PASSWORD_"])
        .without("hunter2");
}

#[test]
fn the_variables_of_kubernetes_and_of_secrets_are_harmless() {
    let injected = "KAFGATE_SERVICE_HOST=10.96.0.9 KAFGATE_SERVICE_PORT=9092 KAFGATE_SERVICE_PORT_BOOTSTRAP=9092 \
        KAFGATE_PORT=tcp://10.96.0.9:9092 KAFGATE_PORT_9092_TCP=tcp://10.96.0.9:9092 KAFGATE_PORT_9092_TCP_PORT=9092 \
        KAFGATE_ADMIN_PORT_9180_TCP_ADDR=10.96.0.8 KAFGATE_BROKER_PORT=tcp://10.96.0.7:1";
    kafgate(&format!("{injected} KAFGATE_TOKEN=t check -b k1.test --admin-token-env KAFGATE_TOKEN"))
        .passes_with(&[])
        .without("KAFGATE_");
}

#[test]
fn a_password_in_a_proxy_url_is_not_echoed() {
    let url = "socks5://u:hunter2@bastion:1080";
    kafgate(&format!("check -b k1.test --proxy {url}")).fails_with(&["proxy_username"]).without("hunter2");
    kafgate(&format!("KAFGATE_PROXY={url} check -b k1.test")).fails_with(&["KAFGATE_PROXY"]).without("hunter2");
    kafgate(&format!("KAFGATE_PROXY={url} check --help")).passes_with(&["KAFGATE_PROXY"]).without("hunter2");
}

#[test]
fn a_secret_given_in_place_of_its_file_or_variable_is_not_echoed() {
    for (line, code, words) in [
        ("check -b k1.test --admin-token-file hunter2", 1, "`token_file`"),
        ("KAFGATE_ADMIN_TOKEN_ENV=hunter2 check -b k1.test", 1, "`token_env`"),
        ("status --token-file hunter2", 2, "`--token-file`"),
        ("status --token-env hunter2", 2, "`--token-env`"),
        ("status --admin http://u:hunter2@127.0.0.1:1", 2, "--admin"),
        (
            "KAFGATE_ADMIN_TOKEN_FILE=hunter2 KAFGATE_ADMIN_TOKEN_ENV=hunter2 status --help",
            0,
            "KAFGATE_ADMIN_TOKEN_ENV",
        ),
    ] {
        kafgate(line).ends_with(code, &[words]).without("hunter2");
    }
}

#[test]
fn paths_start_at_the_file_unless_a_flag_gives_them() {
    let sandbox = Sandbox::new();
    sandbox.write("etc/k.toml", file_with("[admin]\ntoken_file = 'beside'"));
    sandbox.write("etc/beside", "t");
    sandbox.write("here", "t");
    sandbox.run("check -c etc/k.toml").passes_with(&[]);
    sandbox.run("check -c etc/k.toml --admin-token-file here").passes_with(&[]);
    sandbox.run("check -c etc/k.toml --admin-token-file beside").fails_with(&["under the working directory"]);
}

#[test]
fn other_commands_share_the_parsers() {
    let upstream = parse::<DialArgs>("--dial a=b --proxy socks5://p:1").upstream().unwrap();
    assert_eq!(upstream, crate::cluster("dial = 'a=b'\nupstream.proxy = 'socks5://p:1'").upstream);
    assert!(parse::<DialArgs>("--dial a").upstream().unwrap_err().to_string().contains("--dial a"));
    assert_eq!(parse_seeds("SSL://K1.test:9092, ").unwrap(), crate::cluster("").bootstrap);
    assert!(parse_seeds(" , ").is_err());
}

#[test]
fn help_completions_and_man_pages_are_printed() {
    for command in ["--help", "run --help", "check --help"] {
        kafgate(command).passes_with(&["Examples:", "kafgate "]);
    }
    kafgate("completions bash").passes_with(&["--broker-ports", "complete -F"]);
    kafgate("man").passes_with(&[".TH kafgate 1"]);
    kafgate("man run").passes_with(&[".TH kafgate-run 1", "broker\\-ports"]);
}

#[test]
fn no_error_or_warning_can_steer_the_terminal() {
    let sandbox = Sandbox::new();
    sandbox.write("k.toml", file_with("tls.cert = \"a\\u202eb\""));
    sandbox.write("a\u{202e}b.toml", "not TOML");
    sandbox.run("check -c k.toml").fails_with(&[r"a\u202eb"]).without("\u{202e}");
    for (command, code) in [("check", 1), ("check --client user=a", 2), ("run", 2), ("status", 2)] {
        sandbox.run(&format!("{command} -c a\u{202e}b.toml")).ends_with(code, &["not valid TOML"]).without("\u{202e}");
    }
}

#[test]
fn the_exit_status_holds_when_nobody_reads_the_errors() {
    for (line, code) in [("check --mode x", 1), ("run --mode x", 2), ("status --admin off", 2), ("doctor -b ,", 2)] {
        let (_, closed) = std::io::pipe().unwrap();
        let mut run = std::process::Command::new(env!("CARGO_BIN_EXE_kafgate"));
        assert_eq!(run.args(line.split(' ')).stderr(closed).status().unwrap().code(), Some(code), "{line}");
    }
}
