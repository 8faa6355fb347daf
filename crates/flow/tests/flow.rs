//! The pipeline's protocol, and the merge's order and bounds.
#![cfg(test)]

use std::{
    collections::BTreeSet,
    future::pending,
    num::NonZeroU64,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use paysluice_flow::{
    Error, ErrorKind, Event, Events, Pipeline, ReadLimit, Sink, Source, Traffic,
    merge::{self, Fetch, Fill, Plan},
};
use paysluice_schema::{Batch, Column, Field, Schema, Type};
use tokio::time::{Instant, sleep};

const SECOND: Duration = Duration::from_secs(1);

/// Yields each number as a batch of one row. A zero never arrives.
struct Numbers(Schema, &'static [i64]);

impl Source for Numbers {
    fn name(&self) -> String {
        "numbers".into()
    }

    fn schema(&self) -> &Schema {
        &self.0
    }

    fn read(&self) -> Events {
        let schema = self.0.clone();
        let arriving =
            stream::iter(self.1).then(|&n| async move { if n == 0 { pending().await } else { n } });
        arriving
            .map(move |n| {
                Ok(Event::Batch(Batch::new(
                    schema.clone(),
                    [Column::Int(vec![Some(n)])],
                )?))
            })
            .boxed()
    }

    fn traffic(&self) -> Traffic {
        Traffic::default()
    }
}

type Log = Arc<Mutex<Vec<String>>>;

struct Recorder {
    name: char,
    fails_at: &'static str,
    log: Log,
}

impl Recorder {
    fn note(&self, step: &str) -> Result<(), Error> {
        let entry = format!("{}:{step}", self.name);
        self.log.lock().unwrap().push(entry.clone());
        if entry == self.fails_at {
            Err(Error::failed(entry))
        } else {
            Ok(())
        }
    }
}

#[async_trait]
impl Sink for Recorder {
    fn destination(&self) -> String {
        self.name.into()
    }

    async fn open(&mut self) -> Result<(), Error> {
        self.note("open")
    }

    async fn write(&mut self, batch: Batch) -> Result<(), Error> {
        self.note(&format!("{:?}", batch.row(0).next().unwrap()))
    }

    async fn prepare(&mut self) -> Result<(), Error> {
        self.note("prepare")
    }

    async fn commit(&mut self) -> Result<(), Error> {
        self.note("commit")
    }

    async fn abort(&mut self) {
        self.note("abort").unwrap();
    }
}

/// Sink `a` reads both sources and sink `b` the second. The run is cancelled after a minute.
async fn run(
    second: &'static [i64],
    fails_at: &'static str,
    limit: ReadLimit,
) -> (Result<(), ErrorKind>, String) {
    let (mut pipeline, log) = (Pipeline::default(), Log::default());
    let schema = Schema::new([Field::required("n", Type::Int)]);
    let [one, two] =
        [&[1], second].map(|rows| pipeline.source(Box::new(Numbers(schema.clone(), rows))));
    for (name, inputs) in [('a', &[two, one][..]), ('b', &[two])] {
        pipeline.sink(
            inputs,
            Box::new(Recorder {
                name,
                fails_at,
                log: log.clone(),
            }),
        );
    }
    pipeline.limit(limit);
    let outcome = pipeline
        .run(sleep(60 * SECOND))
        .await
        .map_err(|error| error.kind());
    (outcome, log.lock().unwrap().join(" "))
}

#[tokio::test(start_paused = true)]
async fn all_sinks_are_prepared_before_any_commits_and_sources_keep_their_order() {
    let steps = "a:open b:open a:Int(1) a:Int(2) b:Int(2) a:prepare b:prepare a:commit b:commit";
    assert_eq!(
        run(&[2], "", ReadLimit::default()).await,
        (Ok(()), steps.into())
    );
}

#[tokio::test(start_paused = true)]
async fn an_error_aborts_every_sink_that_has_not_committed() {
    for (fails_at, ending) in [
        ("a:open", "a:open a:abort b:abort"),
        ("b:Int(2)", "b:Int(2) a:abort b:abort"),
        ("b:prepare", "b:prepare a:abort b:abort"),
        ("b:commit", "a:commit b:commit b:abort"),
    ] {
        let (outcome, steps) = run(&[2], fails_at, ReadLimit::default()).await;
        assert!(
            outcome == Err(ErrorKind::Failed) && steps.ends_with(ending),
            "{steps}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn cancelling_wakes_a_waiting_read_and_aborts() {
    let steps = "a:open b:open a:Int(1) a:abort b:abort";
    assert_eq!(
        run(&[0], "", ReadLimit::default()).await,
        (Err(ErrorKind::Cancelled), steps.into())
    );
}

#[tokio::test(start_paused = true)]
async fn a_read_limit_spaces_the_batches() {
    let start = Instant::now();
    let limit = ReadLimit {
        rows_per_second: NonZeroU64::new(1),
        bytes_per_second: None,
    };
    assert_eq!(run(&[2, 3, 4], "", limit).await.0, Ok(()));
    assert_eq!(start.elapsed(), 2 * SECOND);
}

/// Fetches the numbers below 200, of a mebibyte each, and yields them in order.
#[derive(Default)]
struct Counting {
    asked: usize,
    popped: usize,
    arrived: BTreeSet<usize>,
}

impl Plan for Counting {
    type Request = usize;
    type Reply = usize;
    type Item = usize;
    type Error = &'static str;

    fn held_bytes(&self) -> usize {
        (self.asked - self.popped) << 20
    }

    fn has_request(&self, fill: Fill) -> bool {
        self.asked < 200 && !fill.is_full()
    }

    fn next_request(&mut self, _: Fill) -> Option<usize> {
        self.asked += 1;
        Some(self.asked - 1)
    }

    fn accept(&mut self, reply: usize) -> Result<(), &'static str> {
        self.arrived.insert(reply);
        Ok(())
    }

    fn pop(&mut self) -> Option<usize> {
        self.arrived
            .take(&self.popped)
            .inspect(|_| self.popped += 1)
    }

    fn is_complete(&self) -> bool {
        self.popped == 200
    }
}

#[derive(Clone, Default)]
struct Echo {
    answered: Arc<Mutex<usize>>,
    panics_at: Option<usize>,
}

impl Fetch<Counting> for Echo {
    type Turn = ();

    async fn turn(self) -> Result<(), &'static str> {
        Ok(())
    }

    async fn fetch(self, number: usize, (): ()) -> Result<usize, &'static str> {
        sleep(SECOND * (1 + number as u32 * 7 % 5)).await;
        assert_ne!(Some(number), self.panics_at);
        *self.answered.lock().unwrap() += 1;
        Ok(number)
    }

    fn lost() -> &'static str {
        "lost"
    }
}

#[tokio::test(start_paused = true)]
async fn a_stalled_consumer_stops_the_requests_at_a_full_buffer_and_loses_nothing() {
    let echo = Echo::default();
    let mut numbers = merge::run(Counting::default(), echo.clone(), 8);
    assert_eq!(numbers.next().await, Some(Ok(0)));
    sleep(3600 * SECOND).await;
    let held = *echo.answered.lock().unwrap() - 1;
    assert!(
        Fill::of(held << 20).is_full() && !Fill::of((held - 3) << 20).is_full(),
        "{held}"
    );
    assert_eq!(
        numbers.try_collect::<Vec<_>>().await,
        Ok((1..200).collect())
    );
}

#[tokio::test(start_paused = true)]
async fn nothing_is_fetched_before_the_first_poll_or_after_a_drop() {
    let echo = Echo::default();
    let mut numbers = merge::run(Counting::default(), echo.clone(), 8);
    sleep(60 * SECOND).await;
    assert_eq!(*echo.answered.lock().unwrap(), 0);
    numbers.next().await;
    drop(numbers);
    let answered = *echo.answered.lock().unwrap();
    sleep(60 * SECOND).await;
    assert_eq!(*echo.answered.lock().unwrap(), answered);
}

#[tokio::test(start_paused = true)]
async fn a_task_that_dies_is_an_error_and_not_an_early_end() {
    let numbers = merge::run(
        Counting::default(),
        Echo {
            panics_at: Some(50),
            ..Echo::default()
        },
        8,
    );
    assert_eq!(numbers.try_collect::<Vec<_>>().await, Err("lost"));
}
