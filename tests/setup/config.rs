use crate::support::world::World;

const TABLE: &str = "name = '{name}'\n[[table]]\nname = 'items'\n";
const SEARCH: &str = "[table.search]\nindex = '{name}'\n";

#[tokio::test]
async fn a_fault_stops_start_up_with_its_place_and_cause() {
    let world = World::new().await.with_items().await;
    for (search, more, wanted) in [
        (SEARCH, "feilds = {}", &["line 6", "`feilds`"][..]),
        (SEARCH, "fields = { a = 'id +' }", &["line 6", "syntax"]),
    ] {
        world.write_config(&format!("{TABLE}{search}{more}"));
        let finished = world.rowrelay(&["run"]).finish().await;
        assert!(wanted.iter().all(|part| finished.stderr.contains(part)), "{}", finished.stderr);
        finished.expect_code(2);
    }
}

#[tokio::test]
async fn a_config_saved_on_windows_reads_the_same() {
    let world = World::new().await.with_items().await;
    let clean = world.fill(&format!("# 订单\n{TABLE}{SEARCH}"));
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mut reports = Vec::new();
    for bytes in [clean.as_bytes(), windows.as_bytes(), &utf16] {
        std::fs::write(world.config_path(), bytes).unwrap();
        reports.push(world.rowrelay(&["doctor"]).finish().await.expect_code(0));
    }
    assert!(reports.iter().all(|report| *report == reports[0]), "{reports:?}");
}
