//! The yardstick: the same documents and mapping, sent straight to the search server.

use std::time::Instant;

use futures::{StreamExt, stream};
use reqwest::Method;
use serde_json::{Value, json};

use crate::figures::{Costs, quiet};
use crate::fixture;
use crate::support::servers::Server;
use crate::support::world::World;

const INDEX: &str = "{name}-direct";
const TUNING_ROWS: usize = 200_000;

/// Documents in a request, and requests in flight.
type Shape = (usize, usize);
const SHAPES: [Shape; 4] = [(1000, 2), (5000, 2), (1000, 4), (5000, 4)];

pub struct Direct {
    definition: Value,
    /// Built beforehand, so that this side pays for nothing but indexing.
    items: Vec<String>,
    shape: Shape,
}

impl Direct {
    /// For the sample hotels.
    pub async fn tuned(world: &World, rows: u64) -> Direct {
        assert_eq!(world.document(1).await, Some(fixture::document(1)));
        Direct::of(world, (1..=rows).map(|id| (id, fixture::document(id)))).await
    }

    /// Copies Rowrelay's mapping, then tries several shapes of request and keeps the fastest.
    pub async fn of(
        world: &World,
        documents: impl IntoIterator<Item = (impl ToString, Value)>,
    ) -> Direct {
        let item = |(id, document): (_, Value)| {
            let id = ToString::to_string(&id);
            let action = json!({ "_id": id, "version": 1, "version_type": "external" });
            format!("{}\n{document}\n", json!({ "index": action }))
        };
        let (definition, items) =
            (fixture::definition(world).await, documents.into_iter().map(item).collect());
        let (mut direct, mut best) = (Direct { definition, items, shape: SHAPES[0] }, 0.0);
        for shape in SHAPES {
            let rate = direct.index(world, TUNING_ROWS, shape).await;
            if rate > best {
                (best, direct.shape) = (rate, shape);
            }
        }
        let (batch, parallel) = direct.shape;
        println!(
            "  direct indexing is fastest at {batch} documents a request, {parallel} in flight"
        );
        direct
    }

    /// Documents a second, into a new index.
    pub async fn rate(&self, world: &World) -> f64 {
        self.index(world, self.items.len(), self.shape).await
    }

    async fn index(&self, world: &World, most: usize, (batch, parallel): Shape) -> f64 {
        fixture::create_index(world, INDEX, &self.definition).await;
        let path = world.fill(&format!("{INDEX}/_bulk?filter_path=errors"));
        let url = world.url(Server::Search).join(&path).unwrap();
        let items = &self.items[..most.min(self.items.len())];
        let bodies: Vec<String> = items.chunks(batch).map(<[String]>::concat).collect();
        let send = async |body| {
            let request =
                world.http.post(url.clone()).header("content-type", "application/x-ndjson");
            let reply = request.body(body).send().await.unwrap();
            assert_eq!(reply.text().await.unwrap(), r#"{"errors":false}"#);
        };
        quiet().await;
        let (costs, started) = (Costs::start(), Instant::now());
        stream::iter(bodies).for_each_concurrent(parallel, send).await;
        let rate = items.len() as f64 / started.elapsed().as_secs_f64();
        costs.report_client("bulk indexing alone", items.len() as u64);
        world.search_call(Method::DELETE, INDEX, None).await;
        rate
    }
}
