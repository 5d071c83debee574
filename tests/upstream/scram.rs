use kafgate::client::Authenticator;
use kafgate::config::{Credentials, ScramHash, Secret};

use crate::fixtures::*;
use crate::support::scram::{Hash, Scram};
use crate::support::{Cluster, Sasl, Step};

const USERNAME: &str = "a=n,n";

fn authenticator(password: Secret) -> Authenticator {
    Authenticator::new(&Credentials::Scram { hash: ScramHash::Sha256, username: USERNAME.into(), password })
}

/// An impostor accepts any proof, without knowing the password.
fn server(password: &'static str, salt: &'static str, iterations: u32, impostor: bool) -> Sasl {
    Scram { hash: Hash::Sha256, username: USERNAME, password, salt, iterations, checks_proof: !impostor }.sasl()
}

async fn error_from(sasl: Sasl) -> String {
    let cluster = Cluster::start(&[1]);
    cluster.require_sasl(sasl);
    log_in(&cluster, &authenticator(Secret::Given("pw".into()))).await.unwrap_err()
}

#[tokio::test]
async fn the_kept_key_follows_the_password_the_salt_and_the_count() {
    let (cluster, file) = (Cluster::start(&[1]), file_with(""));
    let authenticator = authenticator(secret_in(&file));
    for (password, salt, iterations) in
        [("one", "a", 4096), ("one", "a", 4096), ("twö", "a", 4096), ("twö", "b", 4096), ("twö", "b", 4097)]
    {
        std::fs::write(&file, password).unwrap();
        cluster.require_sasl(server(password, salt, iterations, false));
        assert_eq!(log_in(&cluster, &authenticator).await, Ok(()), "{password} {salt} {iterations}");
    }
}

#[tokio::test]
async fn a_wrong_password_gets_the_brokers_reason() {
    assert_says(error_from(server("other", "a", 4096, false)).await, &["invalid credentials"]);
}

#[tokio::test]
async fn a_broker_must_prove_that_it_knows_the_password() {
    assert_says(error_from(server("other", "a", 4096, true)).await, &["could not prove"]);
}

#[tokio::test]
async fn too_few_or_too_many_iterations_are_refused() {
    for iterations in [1, u32::MAX] {
        assert_says(error_from(server("pw", "a", iterations, false)).await, &["iteration count"]);
    }
}

#[tokio::test]
async fn a_malformed_challenge_fails_the_login_and_no_more() {
    for challenge in ["", "r", ",,", "r=other,s=YQ==,i=4096"] {
        let sasl = Sasl::new("SCRAM-SHA-256", move || move |_: &[u8]| Step::Challenge(challenge.into()));
        assert_says(error_from(sasl).await, &["SCRAM failed"]);
    }
}
