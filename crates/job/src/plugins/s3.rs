use paysluice_flow::Sink;
use paysluice_schema::Schema;
use paysluice_sinks::{Location, S3Options};

use super::{DATASOURCE_ID, SinkContext, files};
use crate::{error::Result, options::Options};

/// The Java classes whose credentials we can find, and whether each needs the job's own keys.
const PROVIDERS: &[(&str, bool)] = &[
    (
        "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        true,
    ),
    (
        "org.apache.hadoop.fs.s3a.TemporaryAWSCredentialsProvider",
        true,
    ),
    (
        "com.amazonaws.auth.InstanceProfileCredentialsProvider",
        false,
    ),
    ("com.amazonaws.auth.ContainerCredentialsProvider", false),
    (
        "com.amazonaws.auth.WebIdentityTokenCredentialsProvider",
        false,
    ),
    (
        "com.amazonaws.auth.EnvironmentVariableCredentialsProvider",
        false,
    ),
    (
        "com.amazonaws.auth.DefaultAWSCredentialsProviderChain",
        false,
    ),
];

/// These only tune Hadoop's client and cannot change what is stored, so they are ignored.
const TUNING: &[&str] = &[
    "fs.s3a.attempts.maximum",
    "fs.s3a.buffer.dir",
    "fs.s3a.connection.establish.timeout",
    "fs.s3a.connection.maximum",
    "fs.s3a.connection.timeout",
    "fs.s3a.fast.upload",
    "fs.s3a.fast.upload.buffer",
    "fs.s3a.impl",
    "fs.s3a.multipart.size",
    "fs.s3a.threads.max",
];

pub(super) fn build(
    options: &mut Options,
    input: &Schema,
    context: &SinkContext,
) -> Result<Box<dyn Sink>> {
    let bucket: String = options.require("bucket")?;
    let mut s3 = S3Options {
        access_key: options.get("access_key")?,
        secret_key: options.get("secret_key")?,
        ..S3Options::default()
    };
    let mut needs_keys = hadoop_settings(options, &mut s3)?;
    if let Some(node) = options.get("hadoop_s3_properties")? {
        let properties = &mut Options::new("`hadoop_s3_properties`", node)?;
        needs_keys |= hadoop_settings(properties, &mut s3)?;
        s3.access_key = s3.access_key.or(properties.get("fs.s3a.access.key")?);
        s3.secret_key = s3.secret_key.or(properties.get("fs.s3a.secret.key")?);
        properties.ignore(TUNING);
        properties.finish()?;
    }
    if needs_keys && s3.access_key.is_none() {
        return Err(options.missing("access_key"));
    }
    // The metadata service may name a private store. Without its endpoint we would write to AWS,
    // where a bucket of that name could be a stranger's.
    if s3.endpoint.is_none() {
        options.unsupported(
            DATASOURCE_ID,
            "no metadata service is asked, so set `fs.s3a.endpoint` to say where the bucket is",
        )?;
    }
    files::folder(options, input, context, |path| {
        Location::s3(&bucket, path, s3, |name| {
            context.variables.environment(name)
        })
    })
}

/// Reads the settings that may stand in the block or among its properties, where the first wins.
/// Returns whether they ask for the job's own keys.
fn hadoop_settings(options: &mut Options, s3: &mut S3Options) -> Result<bool> {
    s3.endpoint = s3.endpoint.take().or(options.get("fs.s3a.endpoint")?);
    s3.region = s3.region.take().or(options.get("fs.s3a.endpoint.region")?);
    s3.session_token = s3
        .session_token
        .take()
        .or(options.get("fs.s3a.session.token")?);
    s3.path_style = s3.path_style.or(options.get("fs.s3a.path.style.access")?);
    s3.allow_http |= options.get("fs.s3a.connection.ssl.enabled")? == Some(false);
    Ok(options.choice("fs.s3a.aws.credentials.provider", PROVIDERS)? == Some(true))
}
