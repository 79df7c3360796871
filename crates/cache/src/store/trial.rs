//! Finds out beforehand whether Redis will let Rowrelay do all that it needs to.

use anyhow::Result;
use rowrelay_engine::Origin;
use rowrelay_runtime::refuse;
use uuid::Uuid;

use super::CacheStore;
use super::write::FULL;
use crate::scripts;

impl CacheStore {
    /// Returns advice.
    pub(super) async fn trial(&self, origin: &Origin) -> Result<Vec<String>> {
        self.inspect(origin).await?;
        // A script that another user has loaded would hide that this one may not load any.
        self.client.query::<()>(redis::cmd("SCRIPT").arg("LOAD").arg("return 0")).await?;
        let mut call = self.layout.call(&scripts::TRY);
        // Digits, since a user may have rights only on names that look like a row's.
        call.arg(Uuid::new_v4().as_u128().to_string()).arg(self.settings.rows);
        let failure: Option<(String, String, String)> = self.client.invoke(&call).await?;
        if let Some((command, prefix, error)) = failure {
            refuse!(
                "Redis does not let Rowrelay run {command} on the keys `{prefix}*`. \
                 Grant that with ACL SETUSER, or change the setting that forbids it: {error}"
            );
        }
        self.client.scan_step(self.layout.rows.as_bytes(), 0).await?;
        let is_full = self.client.server().await?.is_full();
        Ok(Vec::from_iter(is_full.then(|| FULL.to_owned())))
    }
}
