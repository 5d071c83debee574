//! AWS_MSK_IAM: one message, which is a presigned request to connect, written as JSON.

use std::collections::BTreeMap;
use std::error::Error;
use std::time::{Duration, SystemTime};

use aws_config::environment::EnvironmentVariableRegionProvider;
use aws_config::meta::region::ProvideRegion;
use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SignatureLocation, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;

use super::cache::Cache;
use super::messages::{Reply, USER_AGENT, begin};
use super::msk_credentials::CredentialChain;
use crate::addr::RealAddr;
use crate::client::error::ClientError;
use crate::net::Stream;

const ACTION: &str = "kafka-cluster:Connect";
const SIGNATURE_LIFETIME: Duration = Duration::from_secs(900);

pub(super) struct MskIam {
    region: Option<String>,
    credentials: Cache<CredentialChain>,
}

impl MskIam {
    pub fn new(region: Option<String>) -> Self {
        Self { region, credentials: Cache::new(CredentialChain) }
    }

    pub async fn log_in(
        &self,
        stream: &mut Stream,
        name: &'static str,
        broker: &RealAddr,
    ) -> Result<Reply, ClientError> {
        let host = broker.host.trim_end_matches('.');
        let region = self.region_for(host).await?;
        let credentials = self.credentials.get(&region).await?.credential;
        let message = signed_request(host, &region, &credentials, SystemTime::now())
            .map_err(|error| ClientError::NoCredentials(format!("cannot sign a request for {broker}: {error}")))?;
        begin(stream, name, message).await
    }

    pub fn refresh_soon(&self) {
        self.credentials.refresh_soon();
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
