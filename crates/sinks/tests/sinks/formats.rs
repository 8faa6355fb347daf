use std::{fs, io};

use paysluice_flow::Error;
use paysluice_schema::{Batch, Column, Field, Schema, Type};
use paysluice_sinks::{Codec, FileSink, FileType, FormatOptions, Location, QuoteMode};

use crate::{assert_tree, every_type, ids, run, texts};

async fn bytes(format: &FormatOptions, batch: &Batch) -> Result<Vec<u8>, Error> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out");
    let sink = FileSink::file(Location::local(&path).unwrap(), format, batch.schema()).unwrap();
    let outcome = run(sink, batch).await;
    if outcome.is_err() {
        assert_tree(folder.path(), &[]);
    }
    outcome.map(|()| fs::read(path).unwrap())
}

async fn text(format: &FormatOptions, batch: &Batch) -> String {
    String::from_utf8(bytes(format, batch).await.unwrap()).unwrap()
}

fn named(name: &str) -> FormatOptions {
    FormatOptions::for_file_name(name).unwrap()
}

#[tokio::test]
async fn json_lines_nest_json_and_write_nulls_and_bare_decimals() {
    assert_eq!(
        text(&named("a.jsonl"), &every_type()).await,
        concat!(
            r#"{"Id":"a\"b","content":{"n":1},"paid":true,"count":-3,"rate":0.5,"amount":-12.34,"#,
            r#""day":"1969-12-31","at":"2026-03-01T04:05:06Z"}"#,
            "\n",
            r#"{"Id":null,"content":null,"paid":null,"count":null,"rate":null,"amount":null,"#,
            r#""day":null,"at":null}"#,
            "\n"
        )
    );
}

#[tokio::test]
async fn an_exported_csv_has_a_header_and_keeps_negative_numbers() {
    assert_eq!(
        text(&named("a.CSV"), &every_type()).await,
        "Id,content,paid,count,rate,amount,day,at\n\
         \"a\"\"b\",\"{\"\"n\"\":1}\",true,-3,0.5,-12.34,1969-12-31,2026-03-01T04:05:06Z\n\
         ,,,,,,,\n"
    );
}

#[tokio::test]
async fn csv_follows_its_delimiters_quote_mode_and_patterns() {
    let format = FormatOptions {
        field_delimiter: Some(" ".into()),
        row_delimiter: "\r\n".into(),
        quote_mode: QuoteMode::All,
        date_format: "dd.MM.yy".into(),
        ..FormatOptions::new(FileType::Csv)
    };
    assert_eq!(
        text(&format, &every_type().take(&[0])).await,
        "\"a\"\"b\" \"{\"\"n\"\":1}\" true -3 0.5 -12.34 31.12.69 \"2026-03-01 04:05:06\"\r\n"
    );
}

#[tokio::test]
async fn csv_text_that_a_spreadsheet_would_run_stays_text() {
    let batch = ids(&["=1+1", "+1", "-A1", "@a", "\tb", "\rc", "=A(1,2)", "a=b"]);
    let mut format = FormatOptions::new(FileType::Csv);
    assert_eq!(
        text(&format, &batch).await,
        "'=1+1\n'+1\n'-A1\n'@a\n'\tb\n\"'\rc\"\n\"'=A(1,2)\"\na=b\n"
    );
    format.escape_formulas = false;
    assert_eq!(text(&format, &ids(&["=1+1"])).await, "=1+1\n");
}

#[tokio::test]
async fn csv_leaves_a_negative_amount_that_is_held_as_text_as_it_is() {
    let batch = ids(&["-4.30", "-.5", "-500", "-", "-1+1", "-1-1"]);
    assert_eq!(
        text(&FormatOptions::new(FileType::Csv), &batch).await,
        "-4.30\n-.5\n-500\n'-\n'-1+1\n'-1-1\n"
    );
}

#[tokio::test]
async fn csv_text_stays_text_after_a_line_break_in_full_width_and_behind_another_separator() {
    let batch = ids(&["\n=1", "＝1+1", "a;=1+1", "a\t@b", "a;b"]);
    assert_eq!(
        text(&FormatOptions::new(FileType::Csv), &batch).await,
        "\"'\n=1\"\n'＝1+1\n\"a;=1+1\"\n\"a\t@b\"\na;b\n"
    );
}

#[tokio::test]
async fn a_row_that_would_be_a_blank_line_fails_csv_without_quotes() {
    let format = FormatOptions {
        quote_mode: QuoteMode::None,
        ..FormatOptions::new(FileType::Csv)
    };
    for cell in [None, Some("")] {
        let error = bytes(&format, &texts(&[("a", &[cell])])).await.unwrap_err();
        assert!(error.to_string().contains("needs quotes"), "{error}");
    }
}

#[tokio::test]
async fn a_float_that_json_cannot_hold_fails_the_run() {
    let schema = Schema::new([Field::required("rate", Type::Float)]);
    let batch = Batch::new(schema, [Column::Float(vec![Some(f64::NAN)])]).unwrap();
    let error = bytes(&named("a.jsonl"), &batch).await.unwrap_err();
    assert!(error.to_string().contains("not finite"), "{error}");
}

#[tokio::test]
async fn a_date_pattern_takes_any_year() {
    let schema = Schema::new([Field::required("day", Type::Date)]);
    let days = ["0001-01-01", "1900-01-01", "9999-12-31"].map(|day| day.parse().ok());
    let batch = Batch::new(schema, [Column::Date(days.into())]).unwrap();
    let mut format = FormatOptions::new(FileType::Csv);
    format.date_format = "yy/yyyy".into();
    assert_eq!(text(&format, &batch).await, "01/0001\n00/1900\n99/9999\n");
}

#[tokio::test]
async fn csv_tells_empty_text_from_null_and_has_no_blank_line() {
    let format = FormatOptions::new(FileType::Csv);
    let pair = texts(&[("a", &[Some("")]), ("b", &[None])]);
    assert_eq!(text(&format, &pair).await, "\"\",\n");
    assert_eq!(text(&format, &texts(&[("a", &[None])])).await, "\"\"\n");
}

#[tokio::test]
async fn a_value_that_cannot_be_quoted_fails_the_run_unshown() {
    let with_delimiter = |delimiter: &str| FormatOptions {
        field_delimiter: Some(delimiter.into()),
        ..FormatOptions::new(FileType::Text)
    };
    let unquoted_csv = FormatOptions {
        quote_mode: QuoteMode::None,
        ..FormatOptions::new(FileType::Csv)
    };
    for (format, value) in [
        (with_delimiter("\t"), "Ada\tL"),
        (with_delimiter("\t"), "Ada\nL"),
        (with_delimiter("\t"), "Ada\rL"),
        (with_delimiter("||"), "Ada|"),
        (unquoted_csv, "Ada,L"),
    ] {
        let error = bytes(&format, &ids(&[value]))
            .await
            .unwrap_err()
            .to_string();
        assert!(
            error.contains("column `id`") && !error.contains("Ada"),
            "{error}"
        );
    }
    let batch = texts(&[("a", &[Some("=\"x\",")]), ("b", &[None])]);
    let plain = text(&FormatOptions::new(FileType::Text), &batch).await;
    assert_eq!(plain, "=\"x\",\u{1}\n");
}

#[tokio::test]
async fn gzip_holds_the_plain_bytes_even_of_no_rows() {
    let long = "y".repeat(1_000);
    for batch in [ids(&vec![long.as_str(); 300]), ids(&[])] {
        for name in ["a.jsonl", "a.csv"] {
            let zipped = bytes(&named(&format!("{name}.gz")), &batch).await.unwrap();
            let unzipped = io::read_to_string(flate2::read::GzDecoder::new(&zipped[..]));
            assert!(unzipped.unwrap() == text(&named(name), &batch).await);
        }
    }
}

#[test]
fn format_options_that_cannot_work_are_refused_by_name() {
    type Change = fn(&mut FormatOptions);
    let cases: [(&str, Change); 6] = [
        ("compress_codec", |f| f.codec = Codec::Snappy),
        ("field_delimiter", |f| f.field_delimiter = Some("".into())),
        ("field_delimiter", |f| f.field_delimiter = Some("\n".into())),
        ("field_delimiter", |f| f.field_delimiter = Some("\"".into())),
        ("row_delimiter", |f| f.row_delimiter.clear()),
        ("date_format", |f| f.date_format = "YYYY".into()),
    ];
    for (option, change) in cases {
        let mut format = FormatOptions::new(FileType::Csv);
        change(&mut format);
        let sink = FileSink::file(Location::local("a").unwrap(), &format, ids(&[]).schema());
        assert_eq!(sink.err().unwrap().option, option);
    }
    let refusal = FormatOptions::for_file_name("a.json").unwrap_err();
    assert!(refusal.requirement.contains(".jsonl, .jsonl.gz, .csv"));
}

#[cfg(feature = "parquet")]
mod in_parquet {
    use parquet::{
        file::reader::{FileReader, SerializedFileReader},
        record::Field as Cell,
    };

    use super::*;

    async fn read(codec: Codec, batch: &Batch) -> impl FileReader + use<> {
        let mut format = FormatOptions::new(FileType::Parquet);
        format.codec = codec;
        let file = bytes(&format, batch).await.unwrap();
        SerializedFileReader::new(::bytes::Bytes::from(file)).unwrap()
    }

    #[tokio::test]
    async fn every_type_comes_back_under_every_codec() {
        use Codec::*;
        for codec in [None, Gzip, Snappy, Zstd, Lz4, Brotli] {
            let file = read(codec, &every_type()).await;
            let mut rows = file.get_row_iter(Option::None).unwrap().map(Result::unwrap);
            let (names, cells): (Vec<_>, Vec<_>) =
                rows.next().unwrap().into_columns().into_iter().unzip();
            assert_eq!(names[0], "id");
            assert_eq!(cells[0], Cell::Str("a\"b".into()));
            assert_eq!(cells[1], Cell::Str("{\"n\":1}".into()));
            assert_eq!(
                cells[2..5],
                [Cell::Bool(true), Cell::Long(-3), Cell::Double(0.5)]
            );
            assert_eq!(cells[5].to_string(), "-12.340000000");
            assert_eq!(
                cells[6..],
                [Cell::Date(-1), Cell::TimestampMicros(1_772_337_906_000_000)]
            );
            let nulls = rows.next().unwrap().into_columns();
            assert!(nulls.iter().all(|(_, cell)| *cell == Cell::Null));
        }
    }

    #[tokio::test]
    async fn row_groups_are_bounded_in_bytes_and_no_rows_make_none() {
        let megabyte = "z".repeat(1 << 20);
        let batch = texts(&[("content", &[Some(megabyte.as_str()); 30])]);
        let file = read(Codec::None, &batch).await;
        let groups = file.metadata().row_groups().iter();
        assert_eq!(
            groups.map(|g| g.num_rows()).collect::<Vec<_>>(),
            [12, 12, 6]
        );
        assert_eq!(read(Codec::None, &ids(&[])).await.num_row_groups(), 0);
    }
}

#[cfg(feature = "xlsx")]
#[tokio::test]
async fn a_sheet_refuses_a_long_cell_but_never_sees_content() {
    let long = "x".repeat(32_768);
    let error = bytes(&named("a.xlsx"), &ids(&[&long])).await.unwrap_err();
    assert!(
        error
            .to_string()
            .contains("column `id` has more than the 32,767")
    );
    let batch = texts(&[("id", &[Some("a")]), ("content", &[Some(&long)])]);
    assert!(
        bytes(&named("a.xlsx"), &batch)
            .await
            .unwrap()
            .starts_with(b"PK")
    );
}
