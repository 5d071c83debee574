//! How `doctor` and `compare` speak of a client's file.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;
use crate::support::{Cluster, Sasl};

const MSK_OAUTH: &str = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=OAUTHBEARER\n\
    sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required awsRoleArn=\"r\";\n\
    sasl.login.callback.handler.class=software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler";

fn with_file(contents: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("c.properties", contents);
    sandbox
}

fn offering(mechanism: &str) -> Cluster {
    let cluster = Cluster::start(&[1]);
    cluster.require_sasl(Sasl::new(mechanism, || |_: &[u8]| unreachable!("the doctor has nothing to log in with")));
    cluster
}

#[test]
fn the_report_names_the_client_and_a_flag_overrides_it() {
    let sandbox = with_file("request.required.acks=0");
    let doctor = |flags: &str| sandbox.run(&format!("doctor -b 127.0.0.1:1 --command-config c.properties{flags}"));
    doctor("").fails_with(&["c.properties is read as librdkafka reads it", "[weak-acks]"]);
    doctor(" --client Java").fails_with(&["read as Java reads it", "[misread-setting]"]).without("[weak-acks]");
    let report: Value = serde_json::from_str(&doctor(" --json").stdout).unwrap();
    let because = "it sets request.required.acks";
    assert_eq!(report["client"], json!({"file": "c.properties", "read_as": "librdkafka", "because": because}));
}

#[test]
fn without_the_clients_login_the_doctor_checks_the_seeds_and_passes_nothing_else() {
    let (cluster, sandbox) = (offering("OAUTHBEARER"), with_file(MSK_OAUTH));
    let flags = format!("-b {},127.0.0.1:1 --timeout 30s --command-config c.properties", cluster.broker(1).addr);
    let words = ["Only the seeds were checked", "warning[unreachable]", "login was not tried"];
    sandbox.run(&format!("doctor {flags}")).passes_with(&words);
    let report: Value = serde_json::from_str(&sandbox.run(&format!("doctor {flags} --json")).stdout).unwrap();
    assert_eq!(report["passed"], json!(["misread-setting"]));
}

#[test]
fn a_mechanism_that_is_not_offered_is_an_error_even_if_the_doctor_cannot_try_it() {
    let cluster = offering("PLAIN");
    let line = format!("doctor -b {} --timeout 30s --command-config c.properties", cluster.broker(1).addr);
    with_file(MSK_OAUTH).run(&line).fails_with(&["error[login-failed]", "offers PLAIN, not OAUTHBEARER"]);
}

#[test]
fn compare_cannot_do_without_the_login() {
    let outcome = with_file(MSK_OAUTH).run("compare -b 127.0.0.1:1 --command-config c.properties");
    outcome.ends_with(2, &["cannot connect as this client", "IAMOAuthBearerLoginCallbackHandler"]);
}

#[test]
fn compare_takes_a_file_that_only_another_client_would_refuse() {
    let cluster = Cluster::start(&[1]);
    let line = format!("compare -b {} --command-config c.properties", cluster.broker(1).addr);
    for file in ["security.protocol = PLAINTEXT", "debug=all\nssl.endpoint.identification.algorithm=none"] {
        with_file(file).run(&line).passes_with(&["nothing to compare"]);
    }
}
