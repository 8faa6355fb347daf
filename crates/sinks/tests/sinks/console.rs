use std::{
    io::{self, Read},
    time::Duration,
};

use paysluice_flow::{ErrorKind, Sink};
use paysluice_schema::Batch;
use paysluice_sinks::{Console, ConsoleOptions};

use crate::{ids, run};

async fn printed(batch: &Batch, options: ConsoleOptions) -> String {
    let (reader, writer) = io::pipe().unwrap();
    let reading = std::thread::spawn(|| io::read_to_string(reader).unwrap());
    let console = Console::with_output(batch.schema(), options, writer);
    run(console, batch).await.unwrap();
    reading.join().unwrap()
}

#[tokio::test]
async fn rows_of_any_length_come_out_in_order() {
    let rows = [1, 3_000, 3_000, 5_000, 2, 2_000_000, 9].map(|length| "x".repeat(length));
    let batch = ids(&rows.each_ref().map(String::as_str));
    let expected = rows.map(|id| format!("{{\"id\":\"{id}\"}}\n")).concat();
    assert!(printed(&batch, ConsoleOptions::default()).await == expected);
}

#[tokio::test(start_paused = true)]
async fn printing_can_be_slowed_or_switched_off() {
    let started = tokio::time::Instant::now();
    let mut options = ConsoleOptions {
        print_data: true,
        row_delay: Duration::from_secs(60),
    };
    let text = printed(&ids(&["a", "b"]), options.clone()).await;
    assert_eq!(text, "{\"id\":\"a\"}\n{\"id\":\"b\"}\n");
    assert_eq!(started.elapsed().as_secs(), 120);
    options.print_data = false;
    assert_eq!(printed(&ids(&["a"]), options).await, "");
}

#[tokio::test]
async fn a_reader_that_left_is_told_from_other_failures() {
    let (_, writer) = io::pipe().unwrap();
    let batch = ids(&["a"]);
    let console = Console::with_output(batch.schema(), ConsoleOptions::default(), writer);
    let error = run(console, &batch).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutputClosed);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_stalled_reader_neither_blocks_an_abort_nor_gets_half_a_row() {
    let stall = async |length| {
        let row = "x".repeat(length);
        let batch = ids(&vec![row.as_str(); 1_000]);
        let (mut reader, writer) = io::pipe().unwrap();
        let mut console = Console::with_output(batch.schema(), ConsoleOptions::default(), writer);
        console.write(batch).await.unwrap();
        let mut first = [0];
        reader.read_exact(&mut first).unwrap();
        console.abort().await;
        // What the pipe holds now is all that a reader gets if the process exits.
        let held = 1 + rustix::io::ioctl_fionread(&reader).unwrap() as usize;
        assert_eq!(held % (length + "{\"id\":\"\"}\n".len()), 0);
        assert!(held < 1_000 * length);
    };
    tokio::join!(stall(1_500), stall(9_000));
}
