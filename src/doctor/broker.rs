//! Each RabbitMQ node.

use rowrelay_broker::Broker;

use super::report::{Report, connection_fix};
use crate::system::System;

/// Returns whether any node can be used.
pub async fn check(system: &System, report: &mut Report) -> bool {
    let mut usable = false;
    for (address, node) in system.broker().iter().flat_map(Broker::nodes) {
        let faults = report.faults();
        check_node(&format!("rabbitmq {address}"), &node, report).await;
        usable |= report.faults() == faults;
    }
    usable
}

async fn check_node(subject: &str, node: &Broker, report: &mut Report) {
    let link = match node.connect("doctor").await {
        Ok(link) => link,
        Err(error) => return report.fault(subject, &error, connection_fix(&error, "AMQP_URL")),
    };
    let probe = async {
        link.probe_permissions().await?;
        link.probe_for_alarm().await
    };
    match probe.await {
        Ok(false) => report.pass(subject, "accepts queues and messages"),
        // A blocked connection cannot even be closed.
        Ok(true) => {
            let fix = "free memory or disk on the broker; `rabbitmq-diagnostics alarms` says which";
            return report.fault(subject, "an alarm blocks publishers", fix);
        }
        Err(error) => {
            report.fault(subject, error, "rabbitmqctl set_permissions -p VHOST USER '.*' '.*' '.*'")
        }
    }
    link.close().await.ok();
}
