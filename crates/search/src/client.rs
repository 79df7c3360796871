use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use percent_encoding::percent_decode_str;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Certificate, Method};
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

#[derive(Clone)]
struct Node {
    http: reqwest::Client,
    /// It ends in a slash, so that a path goes after any that it has.
    base: Url,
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
        self.send(Method::GET, path, None).await
    }

    pub async fn post(&self, path: &str, body: &Value) -> Result<Reply> {
        self.send(Method::POST, path, Some(body.to_string().into())).await
    }

    pub(crate) async fn put(&self, path: &str, body: &Value) -> Result<Reply> {
        self.send(Method::PUT, path, Some(body.to_string().into())).await
    }

    pub(crate) async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<Bytes>,
    ) -> Result<Reply> {
        self.send_within(method, path, body, usize::MAX).await?.context("the answer is too large")
    }

    /// Hangs up on an answer of more than `limit` bytes, and returns `None`.
    ///
    /// It tries each node in turn, so a request may arrive twice. That does no harm: our writes are
    /// versioned, and no read of ours moves a cursor on the server.
    pub(crate) async fn send_within(
        &self,
        method: Method,
        path: &str,
        body: Option<Bytes>,
        limit: usize,
    ) -> Result<Option<Reply>> {
        let (first, count) = (self.preferred.load(Ordering::Relaxed), self.nodes.len());
        let mut result = Err(anyhow!("ELASTICSEARCH_URL names no address"));
        for index in (0..count).map(|step| (first + step) % count) {
            result = self.nodes[index]
                .send(method.clone(), path, self.headers.clone(), body.clone(), limit)
                .await;
            // A node cut off from its cluster, or a gateway to a dead one, still answers.
            if !matches!(result, Err(_) | Ok(Some(Reply { status: 502..=504, .. }))) {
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
        let login = url.password().map(|password| {
            let pair = format!("{}:{}", decode(url.username()), decode(password));
            format!("Basic {}", BASE64_STANDARD.encode(pair))
        });
        // The HTTP client quotes the URL in its errors.
        url.set_username("").and(url.set_password(None)).map_err(|()| form())?;
        url.path_segments_mut().map_err(|()| form())?.pop_if_empty().push("");
        let json = HeaderValue::from_static("application/json");
        let mut headers = HeaderMap::from_iter([(CONTENT_TYPE, json.clone()), (ACCEPT, json)]);
        if let Some(login) = api_key.map(key_authorization).transpose()?.or(login) {
            let mut login = HeaderValue::try_from(login)?;
            login.set_sensitive(true);
            headers.insert(AUTHORIZATION, login);
        }
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("rowrelay/", env!("CARGO_PKG_VERSION")))
            .default_headers(headers)
            .timeout(CALL_LIMIT);
        if let Some(ca) = ca {
            let chain =
                Certificate::from_pem_bundle(ca.as_bytes()).context("`ca_file` is not valid")?;
            ensure!(!chain.is_empty(), "`ca_file` is not valid: it holds no PEM certificate");
            builder = chain.into_iter().fold(builder, reqwest::ClientBuilder::add_root_certificate);
        }
        Ok(Node { http: builder.build()?, address: url.origin().ascii_serialization(), base: url })
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        headers: HeaderMap,
        body: Option<Bytes>,
        limit: usize,
    ) -> Result<Option<Reply>> {
        let url = self.base.join(path.trim_start_matches('/'))?;
        let mut request = self.http.request(method, url).headers(headers);
        if let Some(body) = body {
            request = request.body(body);
        }
        let exchange = async {
            let (mut response, mut body) = (request.send().await?, Vec::new());
            while let Some(chunk) = response.chunk().await? {
                if body.len() + chunk.len() > limit {
                    return Ok(None);
                }
                body.extend_from_slice(&chunk);
            }
            reqwest::Result::Ok(Some(Reply {
                status: response.status().as_u16(),
                body: body.into(),
            }))
        };
        exchange
            .await
            .with_context(|| format!("cannot reach the search server at {}", self.address))
    }
}

/// Kibana shows a key both encoded and as `id:key`, and base64 has no colon.
fn key_authorization(key: &str) -> Result<String> {
    ensure!(
        key.bytes().all(|byte| byte.is_ascii_graphic()),
        "ELASTICSEARCH_API_KEY must be the encoded key or ID:KEY, with no spaces"
    );
    let encoded = if key.contains(':') { BASE64_STANDARD.encode(key) } else { key.to_owned() };
    Ok(format!("ApiKey {encoded}"))
}
