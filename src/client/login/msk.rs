//! AWS_MSK_IAM: one message, which is a presigned request to connect, written as JSON.

use std::collections::BTreeMap;
use std::error::Error;
use std::time::{Duration, SystemTime};

use aws_config::environment::EnvironmentVariableRegionProvider;
use aws_config::meta::region::ProvideRegion;
use aws_config::{BehaviorVersion, Region};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SignatureLocation, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use aws_smithy_http_client::tls::Provider;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;

use super::USER_AGENT;
use super::lease::{Issuer, Lease};
use super::messages::{Reply, begin};
use crate::addr::RealAddr;
use crate::client::error::{ClientError, one_line};
use crate::net::Stream;

const ACTION: &str = "kafka-cluster:Connect";
const SIGNATURE_LIFETIME: Duration = Duration::from_secs(900);
const FETCH_TIMEOUT: Duration = Duration::from_secs(10);
/// For keys without an expiry, so that a changed credentials file is picked up.
const ASSUMED_LIFETIME: Duration = Duration::from_secs(120);

pub(super) struct MskIam {
    region: Option<String>,
    credentials: Lease<CredentialChain>,
}

impl MskIam {
    pub fn new(region: Option<String>) -> Self {
        Self { region, credentials: Lease::new(CredentialChain) }
    }

    pub async fn log_in(
        &self,
        stream: &mut Stream,
        name: &'static str,
        broker: &RealAddr,
    ) -> Result<Reply, ClientError> {
        let host = broker.host.trim_end_matches('.');
        let region = self.region_for(host).await?;
        let credentials = self.credentials.get(&region).await?;
        let message = signed_request(host, &region, &credentials, SystemTime::now())
            .map_err(|error| ClientError::NoCredentials(format!("cannot sign a request for {broker}: {error}")))?;
        self.credentials.judged(&credentials, begin(stream, name, message).await)
    }

    async fn region_for(&self, host: &str) -> Result<String, ClientError> {
        if let Some(region) = self.region.as_deref().or_else(|| region_in(host)) {
            return Ok(region.to_owned());
        }
        let region = EnvironmentVariableRegionProvider::new().region().await;
        region.map(|region| region.to_string()).ok_or_else(|| {
            let advice = "the broker's name holds no AWS region; set upstream.sasl.region or AWS_REGION";
            ClientError::NoCredentials(advice.to_owned())
        })
    }
}

/// MSK's names end in `REGION.amazonaws.com`, with `.cn` added in China.
fn region_in(host: &str) -> Option<&str> {
    host.trim_end_matches(".cn").strip_suffix(".amazonaws.com")?.rsplit('.').next()
}

fn signed_request(
    host: &str,
    region: &str,
    credentials: &Credentials,
    now: SystemTime,
) -> Result<String, Box<dyn Error>> {
    let mut settings = SigningSettings::default();
    settings.signature_location = SignatureLocation::QueryParams;
    settings.expires_in = Some(SIGNATURE_LIFETIME);
    let identity = credentials.clone().into();
    let signer = SigningParams::builder().identity(&identity).region(region).name("kafka-cluster");
    let url = format!("https://{host}/?Action={ACTION}");
    let request = SignableRequest::new("GET", url, std::iter::empty(), SignableBody::empty())?;
    let signed = sign(request, &signer.time(now).settings(settings).build()?.into())?;

    let own = [("version", "2020_10_22"), ("host", host), ("user-agent", USER_AGENT), ("action", ACTION)];
    let signature = signed.output().params().iter().map(|(key, value)| (*key, value.as_ref()));
    let fields: BTreeMap<_, _> = signature.chain(own).map(|(key, value)| (key.to_lowercase(), value)).collect();
    Ok(serde_json::to_string(&fields)?)
}

/// The SDK's usual search: variables, profile, web identity, container, instance.
struct CredentialChain;

impl Issuer for CredentialChain {
    type Credential = Credentials;

    fn issue(&self, region: &str) -> Result<(Credentials, Duration), String> {
        // A runtime of its own, since the SDK reads files and roots with blocking calls.
        let search = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            let found = runtime.block_on(async { tokio::time::timeout(FETCH_TIMEOUT, search_chain(region)).await });
            runtime.shutdown_background();
            found?
        };
        let credentials = search().map_err(|error| {
            let causes = std::iter::successors(Some(&*error), |&error| error.source());
            let causes: Vec<_> = causes.map(ToString::to_string).collect();
            format!("no AWS credentials in the variables, the profile or a role: {}", one_line(&causes.join(": ")))
        })?;
        let left = |expiry: SystemTime| expiry.duration_since(SystemTime::now()).unwrap_or_default();
        let lifetime = credentials.expiry().map_or(ASSUMED_LIFETIME, left);
        Ok((credentials, lifetime))
    }
}

async fn search_chain(region: &str) -> Result<Credentials, Box<dyn Error>> {
    let http = aws_smithy_http_client::Builder::new().tls_provider(Provider::Rustls(CryptoMode::Ring)).build_https();
    let loader = aws_config::defaults(BehaviorVersion::latest()).http_client(http);
    let config = loader.region(Region::new(region.to_owned())).load().await;
    Ok(config.credentials_provider().ok_or("the SDK has no provider")?.provide_credentials().await?)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn signed(host: &str, key_id: &str, token: Option<&str>) -> Value {
        let credentials = Credentials::new(key_id, "not/a+real/secret/key", token.map(str::to_owned), None, "test");
        let time = humantime::parse_rfc3339("2027-01-01T06:04:13Z").unwrap();
        serde_json::from_str(&signed_request(host, region_in(host).unwrap(), &credentials, time).unwrap()).unwrap()
    }

    /// What aws-msk-iam-auth 2.3.2 wrote for the same host, keys and time, but for its user agent.
    fn from_java(host: &str, scope: &str, signature: &str) -> Value {
        json!({
            "version": "2020_10_22",
            "host": host,
            "user-agent": USER_AGENT,
            "action": "kafka-cluster:Connect",
            "x-amz-algorithm": "AWS4-HMAC-SHA256",
            "x-amz-credential": scope,
            "x-amz-date": "20270101T060413Z",
            "x-amz-expires": "900",
            "x-amz-signedheaders": "host",
            "x-amz-signature": signature,
        })
    }

    #[test]
    fn long_term_keys_sign_as_in_the_java_library() {
        let host = "b-1.orders.abc123.c2.kafka.eu-west-1.amazonaws.com";
        let expected = from_java(
            host,
            "AKIDEXAMPLE/20270101/eu-west-1/kafka-cluster/aws4_request",
            "e4bc10c1bbbe1a0274d0f9ac86c24be90da44d746ae22dac1691e05a20f95589",
        );
        assert_eq!(signed(host, "AKIDEXAMPLE", None), expected);
    }

    #[test]
    fn session_keys_sign_as_in_the_java_library() {
        let host = "boot-x1y2.c3.kafka-serverless.us-east-2.amazonaws.com";
        let mut expected = from_java(
            host,
            "ASIAEXAMPLE/20270101/us-east-2/kafka-cluster/aws4_request",
            "0de11e12e6997cfe2c610976023ea69c35d95afb9b60dce19ab46b8451be980d",
        );
        expected["x-amz-security-token"] = "session/token+with=signs".into();
        assert_eq!(signed(host, "ASIAEXAMPLE", Some("session/token+with=signs")), expected);
    }

    #[test]
    fn only_amazons_names_give_a_region() {
        assert_eq!(region_in("b-2.x.c3.kafka.cn-north-1.amazonaws.com.cn"), Some("cn-north-1"));
        assert_eq!(region_in("kafka.eu-west-1.example.com"), None);
    }
}
