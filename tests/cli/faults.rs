//! The report on a bad file.

use kafgate::config::Config;

use crate::sandbox::Sandbox;
use crate::{assert_fault, assert_file_fault, assert_holds, file_with};

#[test]
fn all_faults_come_at_once_and_in_order() {
    let text = "threads = 0
[log]
level = 'verbose'
[[cluster]]
bootstrap = [
  'k1.test:9092',
  'k2.test:99999',
]
listen = '0.0.0.0:9092'
idle_timout = '1h'
deny_apis = ['DeleteTopic']
[[cluster.broker]]
listen = '10.0.0.7:9092'";
    let faults = Config::from_toml(text).unwrap_err();
    let report = faults.to_string();
    let places = report.lines().filter_map(|line| line.trim().strip_prefix("--> kafgate.toml:"));
    assert_eq!(places.collect::<Vec<_>>(), ["1:11", "3:9", "7:3", "9:10", "10:1", "11:14", "12:1"], "{report}");
    assert_eq!(report.matches("= help: ").count(), 7);
    assert!(report.ends_with("The settings have 7 errors."));
}

#[test]
fn a_syntax_error_hides_no_other_fault_and_invents_none() {
    let text = "[[cluster]]\nbootstrap = k1.test:9092\nmode = 'shared'\nadvertise = “k.test”\nlisten = '0.0.0.0:1'";
    let faults = Config::from_toml(text).unwrap_err();
    assert_eq!(faults.count(), 3, "{faults}");
    assert_holds(&faults.to_string(), &["2 | bootstrap = k1.test:9092", "with the quotes", "shared-vip", "curly"]);
    assert_file_fault("[[cluster]\nbootstrap = 'k1.test'", &["kafgate.toml:1", "write a header as"]);
    assert_fault("```", &["kafgate.toml:3", "Markdown fence"]);
    assert_fault("listen = '1'\nlisten = '2'", &["kafgate.toml:4", "duplicate key"]);
    assert_fault("listen = '1'\nListen = '2'", &["kafgate.toml:4", "set twice"]);
}

#[test]
fn a_slip_gets_its_near_spelling_and_no_further_fault() {
    assert_fault("listen = '0.0.0.0:9092'\nadvertize = 'k.test'", &["did you mean `advertise`?"]);
    assert_file_fault("[[cluster]]\nbootstrap_servers = 'k1.test'", &["did you mean `bootstrap`?"]);
    assert_file_fault("[[clusters]]\nbootstrap = 'k1.test'", &["did you mean `cluster`?"]);
    assert_fault("[cluster.tsl]\ncert = 'a'", &["3 | [cluster.tsl]", "did you mean `tls`?"]);
    assert_fault("deny_apis = ['CreateTopics', 'DeleteTopcis']", &["did you mean \"DeleteTopics\"?"]);
    assert_fault("mode = 'shraed-vip'\nvip_landing = 'floating'", &["did you mean \"shared-vip\"?"]);
    assert_fault("leaderles = true\nbroker_ports = 'none'", &["did you mean `leaderless`?"]);
    assert_fault("upstream.sasl.mechanism = 'SCRAM-SHA-521'", &["did you mean \"SCRAM-SHA-512\"?"]);
}

#[test]
fn a_key_under_the_wrong_header_is_told_its_place() {
    assert_fault("[cluster.upstream.tls]\nallow = ['10.0.0.0/8']", &["move it to [[cluster]]"]);
    assert_fault("threads = 2", &["the top of the file"]);
}

#[test]
fn each_kind_of_bad_value_names_its_fix() {
    for (setting, words) in [
        ("idle_timeout = 3600", "has no unit"),
        ("idle_timeout = '900years'", "to 365d"),
        ("close_timeout = '0s'", "from 1ms"),
        ("broker_ports = '30099-30000'", "write \"30000-30099\""),
        ("broker_ports = '0-10'", "within 1-65535"),
        ("broker_ports = [30000, 30099]", "has a list"),
        ("listen = 'kafka.example.com:9092'", "a name belongs in `advertise`"),
        ("advertise = 'https://kafka.example.com'", "web address"),
        ("advertise = 'kafka-{node}.test'", "the only one is {id}"),
        ("advertise = '{id}-{id}.test'", "at most once"),
        ("advertise = 'kafka example'", "not a valid name"),
        ("advertise = '10.0.0.256'", "neither a name nor an IP"),
        ("allow = ['office.example.com']", "names are not resolved"),
        ("allow = []", "nobody or everybody"),
        ("name = 'a\"b'", "letters, digits"),
        ("dial = ['kafka:9092']", "no ="),
        ("dial = ['kafka=*.test']", "none before it"),
        ("dial = ['*=a.test', 'kafka=b.test']", "narrower one first"),
        ("dial = ['*.test.=a.test', 'kafka.test:1=b.test']", "narrower one first"),
        ("leaderless = 'maybe'", "true or false"),
        ("tls = true", "write [cluster.tls]"),
        ("upstream.proxy = 'bastion:1080'", "socks5://HOST:PORT"),
        ("upstream.tls.insecure_skip_verify = true", "always verified"),
        ("upstream.sasl.mechanism = 'GSSAPI'", "pass through"),
        ("[limits]\nrequest_size = '3GiB'", "to 2GiB"),
        ("[drain]\nspread = '1m'", "deadline of 30s"),
    ] {
        assert_fault(setting, &[words]);
    }
}

#[test]
fn a_setting_that_could_have_no_effect_is_refused() {
    let plain = "[cluster.upstream.sasl]\nmechanism = 'PLAIN'\nusername = 'u'\npassword_env = 'P'\n";
    assert_fault(&format!("{plain}scope = 'kafka'"), &["`scope`", "no effect"]);
    assert_fault(&format!("{plain}password_file = 'p'"), &["both set"]);
    assert_fault("vip_landing = 'floating'", &["no effect", "shared-vip"]);
    assert_fault(
        "mode = 'shared-vip'\nleaderless = true",
        &["`leaderless` has no effect under shared-vip", "per-broker"],
    );
    let passthrough = "tls.passthrough = true\nbroker = { id = 1, upstream = 'k1.test' }";
    assert_fault(&format!("{passthrough}\nleaderless = true"), &["`leaderless` has no effect under passthrough"]);
    assert_fault("upstream.proxy_username = 'u'", &["without a proxy"]);
    assert_fault("upstream.tls.key = 'k.pem'", &["`cert` in [cluster.upstream.tls] is missing"]);
    assert_fault("tls = { cert = 'c', client_ca = 'ca', client_auth = 'off' }", &["`client_ca`", "no effect"]);
    assert_fault("[[cluster.broker]]\nid = 1", &["changes nothing"]);
}

#[test]
fn no_secret_appears_in_a_report() {
    for settings in [
        "[cluster.upstream.sasl]\npassword = 'hunter2'",
        "[cluster.upstream.sasl]\npwd = 'hunter2'",
        "[cluster.upstream.sasl]\npassword = hunter2",
        "[cluster.upstream.sasl]\npassword: hunter2",
        "[cluster.upstream.sasl]\npassword = 'hunter2",
        "[cluster.upstream.sasl]\npassword = 'a'\npassword = 'hunter2'",
        "[cluster.upstream.sasl]\nmechanism = 'PLAIN'\nusername = 'u'\npassword_env = 'hunter2!'",
        "[cluster.upstream.sasl]\nmechanism = 'OAUTHBEARER'\ntoken_url = 'https://id:hunter2@login.test/'",
        "[cluster.upstream.sasl]\nmechanism = 'PLAIN'\ntoken_file = 'hunter2'",
        "upstream.sasl = { pwd = 'hunter2', mechanism = 'PLAN', token = 'hunter2' }",
        "upstream.sasl = {\n  pwd = 'hunter2', mechanism = 'PLAN',\n}",
        "upstream.sasl = { pwd = 'hunter2', mechanism = PLAIN }",
        "upstream.sasl = 'u:hunter2'",
        "upstream.proxy = 'socks5://u:hunter2@bastion:1080'",
        "upstream.proxy = socks5://u:hunter2@bastion:1080",
        "advertise = 'u:hunter2@kafka.test'",
        "advertise = \"u:hunter2#x@kafka.test",
        "dial = ['u:hunter2@a=b', 'c']",
        "dial = [{ pwd = 'hunter2' }, 'c']",
        "mode = 'x' # was hunter2",
        "mode = x # was hunter2",
        "sasl.jaas.config = 'PlainLoginModule required username=\"u\" password=\"hunter2\";'",
        "[cluster.tls]\ncert = 'c'\nkey = '''-----BEGIN PRIVATE KEY-----\nhunter2\n'''",
        "[cluster.tls]\ncert = 'c'\nkey = '-----BEGIN PRIVATE KEY-----\nhunter2\nhunter2=\n'",
        "[admin]\ntoken = 'hunter2'",
    ] {
        let report = Config::from_toml(&file_with(settings)).unwrap_err().to_string();
        assert!(!report.contains("hunter2"), "{report}");
    }
    let inline = "[cluster.upstream.sasl]\nmechanism = 'PLAIN'\nusername = 'u'\npassword = 'hunter2'";
    assert_fault(inline, &["kafgate.toml:6", "`password_file`", "`password_env`"]);
}

#[test]
fn control_characters_do_not_reach_the_terminal() {
    for settings in ["\"\\u001b[2Jkey\" = 1", "name = 'a\u{1b}[2J'", "name = \"\\u001b[2J\"", "\"\\u009b2J\" = 1"] {
        let report = Config::from_toml(&file_with(settings)).unwrap_err().to_string();
        assert!(!report.contains(|c: char| c.is_control() && c != '\n'), "{report:?}");
    }
}

#[test]
fn a_file_that_is_no_config_gets_a_short_answer() {
    let sandbox = Sandbox::new();
    sandbox.run("check --config absent.toml").fails_with(&["absent.toml cannot be read"]);
    sandbox.check("").fails_with(&["no cluster is configured", "[[cluster]]"]);
    sandbox.check(&"#".repeat(2 << 20)).fails_with(&["limit of 1 MiB"]);
    sandbox.check(&"what is this\n".repeat(1000)).fails_with(&["1000 errors; these are the first 50"]);
    sandbox.write("latin.toml", b"[[cluster]]\n# caf\xe9\n");
    sandbox.run("check -c latin.toml").fails_with(&["not UTF-8 (line 2)"]);
}

#[test]
fn no_damage_to_a_file_panics() {
    let samples = [include_str!("../../config/passthrough.toml"), crate::settings::EVERYTHING];
    let pieces = ["", "\n", "\r", "'", "\"", "[", "]", "{", "}", "=", "é", "\u{feff}", "0", "*", ":", "#", ".", "\t"];
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..300 {
        let mut text = random.choice(samples).unwrap().to_owned();
        for _ in 0..4 {
            let start = text.floor_char_boundary(random.usize(..text.len()));
            let end = text.floor_char_boundary(start + random.usize(..4));
            text.replace_range(start..end, random.choice(pieces).unwrap());
        }
        if let Err(faults) = Config::from_toml(&text) {
            assert_holds(&faults.to_string(), &["--> kafgate.toml", "= help: "]);
        }
    }
}
