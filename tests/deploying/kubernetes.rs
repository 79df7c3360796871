//! The manifests' containers, with the variables and mounts that a kubelet would give them.

use serde::Deserialize;
use serde_json::Value;

use super::*;
use crate::support::proxy::Link;

fn resource(kind: &str) -> Value {
    let manifests = source("deploy/kubernetes/rowrelay.yaml");
    let documents = serde_norway::Deserializer::from_str(&manifests);
    let mut resources = documents.map(|document| Value::deserialize(document).unwrap());
    resources.find(|resource| resource["kind"] == kind).unwrap()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().unwrap().iter()
}

/// The container's file system, with the ConfigMap and the Secrets that the manual makes.
fn mount(world: &World, pod: &Value, container: &Value) -> Root {
    let (root, map) = (Root::new(world, text(&container["name"])), resource("ConfigMap"));
    for mount in list(&container["volumeMounts"]) {
        let volume = list(&pod["volumes"]).find(|volume| volume["name"] == mount["name"]).unwrap();
        let write = |file: &str, content: String| {
            root.write(&format!("{}/{file}", text(&mount["mountPath"])), &content);
        };
        let secrets: &[&str] = match volume["secret"]["secretName"].as_str() {
            Some("rowrelay") => {
                &["database-url", "amqp-url", "elasticsearch-url", "redis-url", "token"]
            }
            Some("rowrelay-migrate") => &["database-url"],
            _ => {
                assert_eq!(volume["configMap"]["name"], map["metadata"]["name"]);
                write("rowrelay.toml", isolated(world, text(&map["data"]["rowrelay.toml"])));
                &[]
            }
        };
        secrets.iter().for_each(|name| write(name, secret(world, name)));
    }
    root
}

fn launch(world: &World, root: &Root, container: &Value, arguments: &[&str]) -> Launch {
    list(&container["env"]).fold(bare(world, arguments), |launch, variable| {
        launch.env(text(&variable["name"]), root.resolve(text(&variable["value"])))
    })
}

/// The image's entry point is the binary, so a container's `args` are its whole command line.
fn start(world: &World, root: &Root, container: &Value) -> Launch {
    launch(world, root, container, &Vec::from_iter(list(&container["args"]).map(text)))
}

#[tokio::test]
async fn the_pods_migrate_together_and_their_probes_follow_mysql() {
    let world = shop().await;
    let pod = &resource("Deployment")["spec"]["template"]["spec"];
    let (migrate, main) = (&pod["initContainers"][0], &pod["containers"][0]);
    let root = mount(&world, pod, migrate);
    let migration = async || start(&world, &root, migrate).finish().await.expect_code(0);
    let (one, other) = tokio::join!(migration(), migration());
    assert_ne!(one.contains("applied"), other.contains("applied"), "{one}{other}");

    // `doctor` judges the address that the pod listens on, which is not opened here.
    let root = mount(&world, pod, main);
    launch(&world, &root, main, &["doctor"]).finish().await.expect_code(0);
    let config: toml::Table =
        text(&resource("ConfigMap")["data"]["rowrelay.toml"]).parse().unwrap();
    let port = &main["ports"][0];
    let every_address = format!("0.0.0.0:{}", port["containerPort"]);
    assert_eq!(config["console"]["listen"].as_str().unwrap(), every_address);
    assert_eq!(resource("Service")["spec"]["ports"][0]["targetPort"], port["name"]);

    let mysql = world.proxy(Server::Mysql).await;
    root.write("/run/secrets/rowrelay/database-url", mysql.url.as_str());
    let (process, console) = serve(start(&world, &root, main)).await;
    let probes = async || {
        let mut statuses = Vec::new();
        for probe in ["startupProbe", "livenessProbe", "readinessProbe"] {
            let get = &main[probe]["httpGet"];
            assert_eq!(get["port"], port["name"]);
            let request = world.http.get(console.join(text(&get["path"])).unwrap());
            statuses.push(request.send().await.unwrap().status().as_u16());
        }
        statuses
    };
    until_eq("every probe passes", vec![200, 200, 200], probes).await;
    mysql.set(Link::Cut);
    until_eq("the pod is alive and not ready", vec![200, 200, 503], probes).await;
    mysql.set(Link::Open);
    until_eq("it is ready again", vec![200, 200, 200], probes).await;
    works_and_stops(&world, process, &console).await;
}
