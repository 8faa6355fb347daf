use std::fs;

use paysluice_job::Job;

use crate::{PAYPAL, PAYPAL_ROWS, START, STRIPE, World, is_empty, json_lines, run};

const JSON_FILE: &str = r#"LocalFile { file_format_type = JSON, path = ${out}"#;

#[tokio::test]
async fn a_stripe_jobs_options_reach_the_request_and_its_objects_the_file() {
    let world = World::new().await;
    let job = format!(
        "\u{feff}env {{ parallelism = 4, job {{ mode = batch }}, spark.master = local }}\r
         source {{ {STRIPE}, page_size = \"50\", created_gte = {START} }} }}\r
         transform {{}}\r
         sink {{ {JSON_FILE}\"/${{table_name}}\" }} }}\r\n"
    );
    world.run(&job).await;
    let request = &world.sim.requests()[0];
    for part in ["limit=50", &START.to_string()] {
        assert!(request.contains(part), "{request}");
    }
    let rows = json_lines(&world.only_file("default"));
    let id =
        |row: &serde_json::Value| json_lines(row["content"].as_str().unwrap())[0]["id"].clone();
    let expected = world
        .stripe_objects()
        .into_iter()
        .map(|it| it["id"].clone());
    assert!(rows.iter().map(id).eq(expected));
}

#[tokio::test]
async fn a_json_job_runs_and_building_it_sends_and_writes_nothing() {
    let world = World::new().await;
    let text = r#"{
        "env": {"job.name": "March", "shade.identifier": "base64", "shade.options": ["client_secret"]},
        "source": [{
            "plugin_name": "paypal", "client_id": "mock-client", "client_secret": "bW9jay1zZWNyZXQ=",
            "mock_mode": true, "api_base_url": "${url}", "page_size": null,
            "start_date": "2026-03-01 00:00:00+0000", "end_date": "2026-03-03T01:00:00+01:00"
        }],
        "sink": [{
            "plugin_name": "LocalFile", "path": "file://${out}/rows", "enable_header_write": true,
            "sink_columns": "fee_amount, account_number", "field_delimiter": ";"
        }]
    }"#;
    let job = Job::parse("job.json", text, &world.variables()).unwrap();
    assert_eq!(job.name(), "March");
    assert!(world.sim.requests().is_empty() && is_empty(world.folder.path()));
    run(job).await;
    let written = world.only_file("rows");
    assert_eq!(written.lines().next(), Some("fee_amount;account_number"));
    assert_eq!(written.lines().count(), 1 + PAYPAL_ROWS);
}

#[tokio::test]
async fn sources_unite_in_order_and_transforms_may_stand_in_any_order() {
    let world = World::new().await;
    let middle = START + 86_400;
    let job = format!(
        r#"
        source {{
          {STRIPE}, created_gte = {middle}, plugin_output = newer }}
          {PAYPAL}, result_table_name = paypal }}
          {STRIPE}, created_lt = {middle}, plugin_output = older }}
        }}
        transform {{
          FieldMapper {{ plugin_input = parts, plugin_output = renamed, field_mapper {{ b = cents, a = key }} }}
          JsonPath {{
            plugin_input = [older, newer], plugin_output = parts
            columns = [{{ src_field = content, path = ["$.id", "$.amount"], dest_field = [a, b], dest_type = [string, long] }}]
          }}
        }}
        sink {{
          {JSON_FILE}/stripe, plugin_input = renamed }}
          {JSON_FILE}/one, source_table_name = paypal }}
          {JSON_FILE}/two, plugin_input = paypal }}
        }}"#
    );
    world.run(&job).await;
    let line =
        |it: serde_json::Value| format!(r#"{{"cents":{},"key":{}}}"#, it["amount"], it["id"]);
    let expected: Vec<_> = world.stripe_objects().into_iter().map(line).collect();
    assert_eq!(
        world.only_file("stripe").lines().collect::<Vec<_>>(),
        expected
    );
    assert_eq!(world.only_file("one").lines().count(), PAYPAL_ROWS);
    assert_eq!(world.only_file("one"), world.only_file("two"));
}

#[tokio::test]
async fn a_simple_chain_follows_seatunnels_rules_for_missing_names() {
    let world = World::new().await;
    for (source, transform, sink, is_transformed) in [
        ("", "", "", true),
        ("plugin_output = a", "", "", true),
        ("plugin_output = a", "plugin_output = b", "", true),
        (
            "plugin_output = a",
            "plugin_output = a",
            "plugin_input = a",
            true,
        ),
        (
            "plugin_output = a",
            "plugin_output = b",
            "plugin_input = a",
            false,
        ),
        ("", "plugin_output = b", "", false),
    ] {
        let job = format!(
            "source {{ {PAYPAL}, {source} }} }}
             transform {{ Filter {{ fields = [transaction_id], {transform} }} }}
             sink {{ {JSON_FILE}/rows, {sink} }} }}"
        );
        world.run(&job).await;
        let columns = json_lines(&world.only_file("rows"))[0]
            .as_object()
            .unwrap()
            .len();
        assert_eq!(columns, if is_transformed { 1 } else { 11 }, "{job}");
        fs::remove_dir_all(world.folder.path().join("rows")).unwrap();
    }
}

#[tokio::test]
async fn a_transform_that_the_sink_bypasses_cannot_fail_the_run() {
    let world = World::new().await;
    let job = format!(
        r#"source {{ {PAYPAL}, plugin_output = raw }} }}
           transform {{ JsonPath {{ columns = [{{ src_field = content, path = "$.absent", dest_field = a }}] }} }}
           sink {{ {JSON_FILE}/rows, plugin_input = raw }} }}"#
    );
    world.run(&job).await;
    assert_eq!(world.only_file("rows").lines().count(), PAYPAL_ROWS);
}
