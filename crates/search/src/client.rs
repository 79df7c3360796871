use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use bytes::Bytes;
use elasticsearch::auth::Credentials;
use elasticsearch::cert::{Certificate, CertificateValidation};
use elasticsearch::http::Method;
use elasticsearch::http::headers::{ACCEPT_ENCODING, HeaderMap, HeaderValue};
use elasticsearch::http::transport::{SingleNodeConnectionPool, Transport, TransportBuilder};
use percent_encoding::percent_decode_str;
use rowrelay_runtime::Failure;
use serde_json::Value;
use url::Url;

use crate::reply::Reply;

/// The client has no time-out of its own. This one fits a large bulk request on a busy node.
pub(crate) const CALL_LIMIT: Duration = Duration::from_secs(30);

/// A connection to one cluster, through whichever of its nodes answers. Clones share its sockets.
#[derive(Clone)]
pub struct Client {
    /// Of one cluster.
    nodes: Arc<[Node]>,
    /// The one that answered last, so that a dead node delays only one call.
    preferred: Arc<AtomicUsize>,
    headers: HeaderMap,
}

/// An answer that was dropped for its size.
pub(crate) struct TooLarge {
    pub bytes: usize,
}

#[derive(Clone)]
struct Node {
    transport: Transport,
    /// For messages; it holds no password.
    address: String,
}

impl Client {
    /// `ca`, in PEM, signs the nodes' certificates. An API key takes the place of a URL's password.
    pub fn new(urls: &[&str], ca: Option<&str>, api_key: Option<&str>) -> Result<Client> {
        let nodes = urls.iter().map(|url| Node::new(url, ca, api_key)).collect::<Result<_>>()?;
        Ok(Client { nodes, preferred: Arc::default(), headers: HeaderMap::new() })
    }

    /// A request can name only one parent, so a batch goes under that of one of its changes.
    pub(crate) fn traced(&self, traceparent: Option<&rowrelay_change::Traceparent>) -> Client {
        let mut client = self.clone();
        if let Some(value) = traceparent.and_then(|parent| parent.as_str().parse().ok()) {
            client.headers.insert("traceparent", value);
        }
        client
    }

    /// Each node alone, with its address, for checks that failover must not hide.
    pub fn nodes(&self) -> impl Iterator<Item = (String, Client)> {
        self.nodes.iter().map(|node| {
            let alone =
                Client { nodes: [node.clone()].into(), preferred: Arc::default(), ..self.clone() };
            (node.address.clone(), alone)
        })
    }

    pub async fn get(&self, path: &str) -> Result<Reply> {
        self.send(Method::Get, path, None).await
    }

    pub async fn post(&self, path: &str, body: &Value) -> Result<Reply> {
        self.send(Method::Post, path, Some(body.to_string().into())).await
    }

    pub(crate) async fn put(&self, path: &str, body: &Value) -> Result<Reply> {
        self.send(Method::Put, path, Some(body.to_string().into())).await
    }

    pub(crate) async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<Bytes>,
    ) -> Result<Reply> {
        let answer = self.send_within(method, path, body, None).await?;
        answer.ok().context("the answer is too large")
    }

    /// Drops an answer of more than `limit` bytes: unread, if the server tells its length.
    ///
    /// It tries each node in turn, so a request may arrive twice. That does no harm: our writes are
    /// versioned, and no read of ours moves a cursor on the server.
    pub(crate) async fn send_within(
        &self,
        method: Method,
        path: &str,
        body: Option<Bytes>,
        limit: Option<usize>,
    ) -> Result<Result<Reply, TooLarge>> {
        let (first, count) = (self.preferred.load(Ordering::Relaxed), self.nodes.len());
        let mut result = Err(anyhow!("ELASTICSEARCH_URL names no address"));
        for index in (0..count).map(|step| (first + step) % count) {
            result = self.nodes[index]
                .send(method, path, self.headers.clone(), body.clone(), limit)
                .await;
            // A node cut off from its cluster, or a gateway to a dead one, still answers.
            if !matches!(result, Err(_) | Ok(Ok(Reply { status: 502..=504, .. }))) {
                self.preferred.store(index, Ordering::Relaxed);
                break;
            }
        }
        result
    }
}

impl Node {
    fn new(url: &str, ca: Option<&str>, api_key: Option<&str>) -> Result<Node> {
        let form =
            || anyhow!("ELASTICSEARCH_URL must have the form http[s]://[USER:PASSWORD@]HOST:PORT");
        let mut url = Url::parse(url)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(form)?;
        let decode = |part| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let login = url
            .password()
            .map(|password| Credentials::Basic(decode(url.username()), decode(password)));
        // The HTTP client quotes the URL in its errors.
        url.set_username("").and(url.set_password(None)).map_err(|()| form())?;
        let mut builder =
            TransportBuilder::new(SingleNodeConnectionPool::new(url.clone())).timeout(CALL_LIMIT);
        if let Some(login) = api_key.map(key_credentials).transpose()?.or(login) {
            builder = builder.auth(login);
        }
        if let Some(ca) = ca {
            let ca = Certificate::from_pem(ca.as_bytes()).context("`ca_file` is not valid")?;
            builder = builder.cert_validation(CertificateValidation::Full(ca));
        }
        Ok(Node { transport: builder.build()?, address: url.origin().ascii_serialization() })
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        mut headers: HeaderMap,
        body: Option<Bytes>,
        limit: Option<usize>,
    ) -> Result<Result<Reply, TooLarge>> {
        if limit.is_some() {
            // The client would ask for gzip, and a compressed answer does not tell its full length.
            headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        }
        let too_large =
            |bytes| limit.is_some_and(|limit| bytes > limit).then_some(TooLarge { bytes });
        let exchange = async {
            let response =
                self.transport.send(method, path, headers, None::<&()>, body, None).await?;
            let length =
                response.content_length().map(|bytes| bytes.try_into().unwrap_or(usize::MAX));
            if let Some(unread) = length.and_then(too_large) {
                return Ok(Err(unread));
            }
            let reply = Reply {
                status: response.status_code().as_u16(),
                told_length: length.is_some(),
                body: response.bytes().await?,
            };
            // Parsing would take several times the memory, so one with no length is dropped too.
            Ok::<_, elasticsearch::Error>(too_large(reply.body.len()).map_or(Ok(reply), Err))
        };
        exchange.await.map_err(|error| {
            let timed_out = error.is_timeout();
            // The errors around the cause only repeat the URL.
            let cause = anyhow::Error::new(error).root_cause().to_string();
            let text = format!("cannot reach the search server at {}: {cause}", self.address);
            Failure::store_call(text, timed_out)
        })
    }
}

/// Kibana shows a key both encoded and as `id:key`, and base64 has no colon.
fn key_credentials(key: &str) -> Result<Credentials> {
    if !key.bytes().all(|byte| byte.is_ascii_graphic()) {
        bail!("ELASTICSEARCH_API_KEY must be the encoded key or ID:KEY, with no spaces");
    }
    Ok(match key.split_once(':') {
        Some((id, key)) => Credentials::ApiKey(id.to_owned(), key.to_owned()),
        None => Credentials::EncodedApiKey(key.to_owned()),
    })
}
