//! Who may see sessions and real addresses.

use std::fs;
use std::net::SocketAddr;

use tempfile::NamedTempFile;

use crate::http::{command, connect, exchange, get, get_with, start};
use crate::support::{Cluster, Kafgate, Setup, own_ports};

const PUBLIC: [&str; 4] = ["/", "/healthz", "/readyz", "/metrics"];

/// It listens on every address, and is asked on loopback.
fn start_on_wildcard(cluster: &Cluster, settings: &str) -> (Kafgate, SocketAddr) {
    let port = own_ports().start;
    let kafgate = Setup::new(cluster).with(format!("admin.listen = '0.0.0.0:{port}'\n{settings}")).start();
    (kafgate, ([127, 0, 0, 1], port).into())
}

fn token_file(text: &str) -> (NamedTempFile, String) {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    let setting = format!("admin.token_file = '{}'", file.path().display());
    (file, setting)
}

fn code_with(admin: SocketAddr, authorization: &str) -> u16 {
    get_with(admin, "/status", &["Host: gate.example.com", &format!("Authorization: {authorization}")]).code
}

#[test]
fn off_loopback_and_without_a_token_status_is_refused_with_the_fix() {
    let cluster = Cluster::start(&[1]);
    let (_kafgate, admin) = start_on_wildcard(&cluster, "");
    let refusal = get(admin, "/status");
    assert!(refusal.code == 403 && refusal.body.contains("--admin-token-file"), "{refusal:?}");
    assert_eq!(code_with(admin, "Bearer anything"), 403);
    let printed = command(admin, &[], &[]);
    assert!(printed.code == 1 && printed.stderr.contains("admin.token_file"), "{}", printed.stderr);
    for path in PUBLIC {
        let answer = get_with(admin, path, &["Host: gate.example.com"]);
        assert_eq!(answer.code, 200, "{path}");
        cluster.assert_no_address_in(answer.body.as_bytes());
    }
}

#[test]
fn only_the_whole_token_opens_status() {
    let (cluster, (_file, setting)) = (Cluster::start(&[1]), token_file("\u{feff}open-sesame \r\n"));
    let (kafgate, admin) = start_on_wildcard(&cluster, &setting);
    assert_eq!([code_with(admin, "Bearer open-sesame"), code_with(admin, "bearer  open-sesame")], [200, 200]);
    for wrong in ["Bearer open-sesam", "Bearer open-sesame2", "Bearer OPEN-SESAME", "Bearer ", "open-sesame", ""] {
        assert_eq!(code_with(admin, wrong), 401, "{wrong}");
    }
    assert_eq!(get(admin, "/status?cluster=nothing").code, 401, "a bad filter's answer names the clusters");
    assert_eq!(PUBLIC.map(|path| get(admin, path).code), [200; 4]);
    assert!(!kafgate.stderr().contains("open-sesam"));
}

#[test]
fn the_token_is_read_at_each_use_and_a_missing_one_opens_nothing() {
    let (cluster, (file, setting)) = (Cluster::start(&[1]), token_file("first"));
    let kafgate = Setup::new(&cluster).with_admin().with(setting).start();
    let admin = kafgate.admin();
    assert_eq!(get(admin, "/status").code, 401, "a token that is set holds on loopback too");
    fs::write(&file, "second").unwrap();
    assert_eq!([code_with(admin, "Bearer first"), code_with(admin, "Bearer second")], [401, 200]);

    fs::write(&file, "\n").unwrap();
    assert_eq!([code_with(admin, "Bearer "), code_with(admin, "Bearer second")], [401, 503]);
    kafgate.await_words(&["cannot read the admin token", "is empty"]);
    drop(file);
    assert_eq!(code_with(admin, "Bearer second"), 503);
}

#[test]
fn a_reload_can_set_a_token() {
    let ((_cluster, kafgate), (_file, setting)) = (start(&[1]), token_file("late"));
    assert_eq!(kafgate.reload(&Setup::clone(&kafgate).with(setting).toml())["message"], "reloaded");
    assert_eq!([get(kafgate.admin(), "/status").code, code_with(kafgate.admin(), "Bearer late")], [401, 200]);
}

#[test]
fn the_command_takes_the_token_from_a_file_or_a_variable() {
    let (cluster, (file, setting)) = (Cluster::start(&[1]), token_file("\u{feff}open-sesame\r\n"));
    let kafgate = Setup::new(&cluster).with_admin().with(setting).start();
    let (admin, path) = (kafgate.admin(), file.path().to_str().unwrap());
    assert_eq!(command(admin, &["--token-file", path], &[]).code, 0);
    assert_eq!(command(admin, &[], &[("KAFGATE_ADMIN_TOKEN_FILE", path)]).code, 0);
    assert_eq!(command(admin, &["--token-env", "T"], &[("T", "open-sesame")]).code, 0);
    assert_eq!(command(admin, &["--token-file", path], &[("KAFGATE_ADMIN_TOKEN_ENV", "")]).code, 0);
    assert_eq!(command(admin, &[], &[("KAFGATE_ADMIN_TOKEN_FILE", "")]).code, 1, "empty is unset, and no bad usage");

    for (arguments, token, code, words) in [
        (&[][..], "", 1, "--token-file"),
        (&["--token-env", "T"], "shut-sesame", 1, "not the admin token"),
        (&["--token-env", "T"], "shut-sesame\nand more", 2, "one line"),
        (&["--token-env", "UNSET"], "", 2, "`--token-env` names is not set"),
    ] {
        let printed = command(admin, arguments, &[("T", token)]);
        assert!(printed.code == code && printed.stderr.contains(words), "{}", printed.stderr);
        assert!(!printed.stderr.contains("sesame"));
    }
}

#[test]
fn a_web_page_cannot_read_status_under_a_name_of_its_own() {
    let (_cluster, kafgate) = start(&[1]);
    let ask = |host: &str| get_with(kafgate.admin(), "/status", &[&format!("Host: {host}")]);
    for own in ["localhost:9180", "LocalHost", "127.0.0.1:1234", "[::1]:9180"] {
        let answer = ask(own);
        assert!(answer.code == 200 && !answer.head.contains("access-control"), "{own}");
    }
    for foreign in ["rebound.example:9180", "localhost.rebound.example", "127.0.0.1.rebound.example", ""] {
        assert_eq!(ask(foreign).code, 403, "{foreign}");
    }
}

#[test]
fn no_method_but_get_and_head_is_served() {
    let (_cluster, kafgate) = start(&[1]);
    for path in PUBLIC.into_iter().chain(["/status"]) {
        let ask = |method| {
            exchange(&connect(kafgate.admin()), &format!("{method} {path} HTTP/1.1\r\nHost: localhost\r\n\r\n"))
        };
        assert_eq!(["HEAD", "POST", "PUT", "DELETE"].map(|method| ask(method).code), [200, 405, 405, 405], "{path}");
    }
    assert!(get(kafgate.admin(), "/health").body.contains("/healthz"));
}
