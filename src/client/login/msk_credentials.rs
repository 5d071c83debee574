//! The AWS SDK's search for credentials, with a role session name that never changes.
//!
//! The name is part of the principal, and MSK refuses a renewal as another principal. Where none is configured, the SDK
//! makes one from the time at each fetch. It has no setting for that default, and its clock also dates signatures.

use std::error::Error;
use std::time::{Duration, SystemTime};

use aws_config::default_provider::use_dual_stack::use_dual_stack_provider;
use aws_config::default_provider::use_fips::use_fips_provider;
use aws_config::default_provider::{retry_config, timeout_config};
use aws_config::ecs::EcsCredentialsProvider;
use aws_config::environment::EnvironmentVariableCredentialsProvider;
use aws_config::imds::credentials::ImdsCredentialsProvider;
use aws_config::meta::credentials::CredentialsProviderChain;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::web_identity_token::{StaticConfiguration, WebIdentityTokenCredentialsProvider};
use aws_config::{BehaviorVersion, Region};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_smithy_http_client::tls::Provider;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;

use super::cache::Issuer;
use crate::client::error::one_line;

const SESSION_NAME: &str = "kafgate";
const FETCH_TIMEOUT: Duration = Duration::from_secs(10);
/// For keys without an expiry, so that a changed credentials file is picked up.
const ASSUMED_LIFETIME: Duration = Duration::from_secs(120);

pub(super) struct CredentialChain;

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

/// The settings and the providers of the SDK's default chain, in its order.
async fn search_chain(region: &str) -> Result<Credentials, Box<dyn Error>> {
    let http = aws_smithy_http_client::Builder::new().tls_provider(Provider::Rustls(CryptoMode::Ring)).build_https();
    let config = ProviderConfig::without_region()
        .with_region(Some(Region::new(region.to_owned())))
        .with_behavior_version(Some(BehaviorVersion::latest()))
        .with_http_client(http);
    let (fips, dual_stack) = (use_fips_provider(&config).await, use_dual_stack_provider(&config).await);
    let retries = retry_config::default_provider().configure(&config).retry_config().await;
    let timeouts = timeout_config::default_provider().timeout_config().await;
    let config = config.with_use_fips(fips).with_use_dual_stack(dual_stack);
    let config = config.with_retry_config(retries).with_timeout_config(timeouts);
    let chain = CredentialsProviderChain::first_try("Environment", EnvironmentVariableCredentialsProvider::new())
        .or_else("Profile", profile(&config).await)
        .or_else("WebIdentityToken", web_identity(&config))
        .or_else("EcsContainer", EcsCredentialsProvider::builder().configure(&config).build())
        .or_else("Ec2InstanceMetadata", ImdsCredentialsProvider::builder().configure(&config).build());
    Ok(chain.provide_credentials().await?)
}

/// Adds the name to each profile that has a role and no name, since one profile may lead to another.
#[allow(deprecated, reason = "the new names of these types are in a crate that aws-config does not export")]
async fn profile(config: &ProviderConfig) -> ProfileFileCredentialsProvider {
    use aws_config::profile::profile_file::{ProfileFileKind, ProfileFiles};

    // If the files cannot be read, the provider says why.
    let loaded =
        aws_config::profile::load(&Default::default(), &Default::default(), &ProfileFiles::default(), None).await;
    let names: String = loaded
        .iter()
        .flat_map(|all| all.profiles().filter_map(|name| all.get_profile(name)))
        .filter(|profile| profile.get("role_arn").is_some() && profile.get("role_session_name").is_none())
        .map(|profile| format!("[{}]\nrole_session_name = {SESSION_NAME}\n", profile.name()))
        .collect();
    let files = ProfileFiles::builder()
        .include_default_config_file(true)
        .include_default_credentials_file(true)
        .with_contents(ProfileFileKind::Credentials, names);
    ProfileFileCredentialsProvider::builder().configure(config).profile_files(files.build()).build()
}

fn web_identity(config: &ProviderConfig) -> WebIdentityTokenCredentialsProvider {
    let builder = WebIdentityTokenCredentialsProvider::builder().configure(config);
    match ["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN", "AWS_ROLE_SESSION_NAME"].map(std::env::var) {
        [Ok(file), Ok(role_arn), Err(_)] => builder.static_configuration(StaticConfiguration {
            web_identity_token_file: file.into(),
            role_arn,
            session_name: SESSION_NAME.to_owned(),
        }),
        _ => builder,
    }
    .build()
}
