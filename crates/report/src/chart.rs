//! One book's periods as bars: sales above the line, and what they cost below it.
//!
//! The bars are plain boxes placed in percent, so they fit any width and their text never shrinks.

use paysluice_ledger::{BookStatement, Category, Line};
use paysluice_schema::Decimal;

use crate::{html::escape, words};

/// The most labels under a chart, which is what a phone's screen has room for.
const LABELS: usize = 4;

/// Each series' class and name.
pub(crate) const SERIES: [(&str, &str); 3] = [
    ("sales", "Sales"),
    ("returns", "Refunds and disputes"),
    ("costs", "Fees"),
];

/// The amounts of [`SERIES`]. One that no decimal can hold is not drawn.
fn series(line: &Line) -> [Decimal; 3] {
    let gross = |category| line.sums.gross(category);
    [
        Ok(gross(Category::Sale)),
        gross(Category::Refund).checked_add(gross(Category::Dispute)),
        gross(Category::Fee).checked_add(line.sums.fees),
    ]
    .map(Result::unwrap_or_default)
}

/// `None` if there is nothing to draw.
pub(crate) fn render(book: &BookStatement, places: usize) -> Option<String> {
    // Geometry only: dropping the low digits keeps the products below in range.
    let height = |amount: Decimal| amount.unscaled() / 1_000_000;
    let reach = |side: fn(i128, i128) -> i128| {
        let part = |amount| side(height(amount), 0).abs();
        let stack = |line| series(line).into_iter().map(part).sum::<i128>();
        book.lines.iter().map(stack).max().unwrap_or(0)
    };
    let (above, below) = (reach(i128::max), reach(i128::min));
    let full_height = Some(above + below).filter(|&full_height| full_height > 0)?;
    let start = book.lines.first()?.times.start;
    let end = book.lines.last()?.times.end;
    let full_width = i128::from(end.duration_since(start).as_secs().max(1));

    let mut bars = String::new();
    let mut next_label = 0;
    for line in &book.lines {
        let [from, to] = [line.times.start, line.times.end]
            .map(|time| i128::from(time.duration_since(start).as_secs()));
        let mut title = line.label.clone();
        let mut boxes = String::new();
        let (mut top, mut bottom) = (below, below);
        for ((class, name), amount) in SERIES.into_iter().zip(series(line)) {
            title += &format!("\n{name}: {}", words::money(amount, places));
            let size = height(amount);
            let base = if size < 0 {
                bottom += size;
                bottom
            } else {
                top += size;
                top - size
            };
            boxes += &format!(
                r#"<i class="{class}" style="bottom:{};height:{}"></i>"#,
                share(base, full_height),
                share(size.abs(), full_height)
            );
        }
        // A label at the right edge would stick out.
        if (next_label..=full_width * 4 / 5).contains(&from) {
            next_label = from + full_width * 9 / 10 / LABELS as i128;
            boxes += &format!("<span>{}</span>", escape(&line.label));
        }
        bars += &format!(
            r#"<div class="bar{}" style="left:{};width:{}" title="{}">{boxes}</div>"#,
            if line.partial { " partial" } else { "" },
            share(from, full_width),
            share(to - from, full_width),
            escape(&title),
        );
    }
    let best = book
        .lines
        .iter()
        .map(|line| line.sums.gross(Category::Sale))
        .max()?;
    Some(format!(
        r#"<div class="chart" role="img" aria-label="Sales, refunds and fees; the table below has the figures"><hr style="bottom:{}"><small>Highest sales: {} {}</small>{bars}</div>"#,
        share(below, full_height),
        words::money(best, places),
        book.check.book.currency,
    ))
}

/// `part` of `whole` as a CSS percentage.
fn share(part: i128, whole: i128) -> String {
    let hundredths = part * 10_000 / whole;
    format!("{}.{:02}%", hundredths / 100, hundredths % 100)
}
