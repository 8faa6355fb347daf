use std::sync::OnceLock;

use futures_util::future::try_join;
use paysluice_schema::{Decimal, Type};
use tokio_postgres::{Client, Error, Row, types};

use crate::{
    existing::{ExistingColumn, ExistingTable},
    sql::TableName,
};

/// Row security hides nothing if, for each of SELECT, UPDATE and DELETE, one of the role's policies
/// admits every row and none restricts that.
const TABLE: &str = "
    SELECT c.oid, c.relkind IN ('r', 'p'),
        c.relkind = 'r' AND c.relchecks = 0
            AND NOT (c.relhastriggers OR c.relhasrules OR c.relrowsecurity OR c.relhassubclass),
        (SELECT min(k.conrelid::regclass::text) FROM pg_constraint k
            WHERE k.confrelid = c.oid AND k.conrelid <> c.oid AND k.confdeltype IN ('c', 'n', 'd')),
        row_security_active(c.oid) AND (
            SELECT count(DISTINCT command) FILTER (WHERE p.polpermissive AND is_open) < 3
                OR count(*) FILTER (WHERE NOT p.polpermissive AND NOT is_open) > 0
            FROM pg_policy p, unnest(ARRAY['r', 'w', 'd']) AS command,
                LATERAL (SELECT pg_get_expr(p.polqual, p.polrelid) = 'true') AS test (is_open)
            WHERE p.polrelid = c.oid AND p.polcmd::text IN ('*', command) AND EXISTS (
                SELECT FROM unnest(p.polroles) AS role
                WHERE CASE WHEN role = 0 THEN true ELSE pg_has_role(role, 'USAGE') END))
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname = $1 AND c.relname = $2";

/// A domain is stored as its base type.
const COLUMNS: &str = "
    SELECT a.attname::text, format_type(a.atttypid, a.atttypmod),
        CASE WHEN b.typtype = 'e' THEN 'enum'
            WHEN b.typnamespace = 'pg_catalog'::regnamespace THEN b.typname::text ELSE '' END,
        CASE WHEN t.typtype = 'd' THEN t.typtypmod ELSE a.atttypmod END,
        a.attnotnull OR t.typnotnull,
        a.atthasdef OR a.attidentity <> '' OR t.typdefault IS NOT NULL,
        a.attgenerated <> ''
    FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
        JOIN pg_type b ON b.oid = CASE WHEN t.typtype = 'd' THEN t.typbasetype ELSE t.oid END
    WHERE a.attrelid = $1 AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum";

const UNIQUE_KEYS: &str = "
    SELECT ARRAY(SELECT a.attname::text FROM pg_attribute a
        WHERE a.attrelid = i.indrelid AND a.attnum = ANY (i.indkey[0:i.indnkeyatts - 1]))
    FROM pg_index i WHERE i.indrelid = $1 AND i.indisunique";

/// Each change of a row of the catalog gives it a new `xmin`, or a new `ctid` within one
/// transaction.
const VERSION: &str = "
    SELECT concat_ws(' ', c.oid, c.xmin, c.ctid,
        ARRAY(SELECT a.xmin FROM pg_attribute a WHERE a.attrelid = c.oid),
        ARRAY(SELECT i.indexrelid FROM pg_index i WHERE i.indrelid = c.oid))
    FROM pg_class c WHERE c.oid = to_regclass($1)";

pub(super) async fn describe(
    client: &Client,
    name: &TableName,
) -> Result<Option<ExistingTable>, Error> {
    let text = types::Type::TEXT;
    let names = [(&name.schema as _, text.clone()), (&name.name as _, text)];
    let Some(table) = client.query_typed_opt(TABLE, &names).await? else {
        return Ok(None);
    };
    let oid: u32 = table.try_get(0)?;
    let oid = [(&oid as _, types::Type::OID)];
    let (columns, keys) = try_join(
        client.query_typed(COLUMNS, &oid),
        client.query_typed(UNIQUE_KEYS, &oid),
    )
    .await?;
    let is_plain: bool = table.try_get(2)?;
    Ok(Some(ExistingTable {
        columns: columns.iter().map(column).collect::<Result<_, _>>()?,
        positions: OnceLock::new(),
        unique_keys: keys
            .iter()
            .map(|key| key.try_get(0))
            .collect::<Result<_, _>>()?,
        is_table: table.try_get(1)?,
        is_plain,
        has_hooks: !is_plain,
        hides_rows: table.try_get(4)?,
        cascades_to: table.try_get(3)?,
    }))
}

/// Keeps others from altering the table, and gives a text that changes whenever a plain one is.
pub(super) async fn lock_and_version(client: &Client, name: &TableName) -> Result<String, Error> {
    let name = name.quoted();
    let lock = format!("LOCK TABLE {name} IN ROW EXCLUSIVE MODE");
    let parameters = [(&name as _, types::Type::TEXT)];
    let version = client.query_typed_one(VERSION, &parameters);
    let ((), version) = try_join(client.batch_execute(&lock), version).await?;
    version.try_get(0)
}

fn column(row: &Row) -> Result<ExistingColumn, Error> {
    let storage: String = row.try_get(2)?;
    Ok(ExistingColumn {
        name: row.try_get(0)?,
        declared: row.try_get(1)?,
        holds: holds(&storage, row.try_get(3)?),
        storage,
        not_null: row.try_get(4)?,
        has_default: row.try_get(5)?,
        generated: row.try_get(6)?,
    })
}

/// A value that is too long or too large is an error in PostgreSQL; one that is too fine is
/// rounded.
fn holds(base_type: &str, modifier: i32) -> &'static [Type] {
    // `numeric` keeps its scale in the low 11 bits, signed, after an offset of 4.
    let scale = (modifier >= 4).then(|| (((modifier - 4) & 0x7ff) ^ 0x400) - 0x400);
    let keeps_places = |places: u32| scale.is_none_or(|scale| i64::from(scale) >= places.into());
    let keeps_microseconds = !(0..6).contains(&modifier);
    match base_type {
        "text" | "varchar" => &[Type::Text, Type::Json, Type::Decimal, Type::Int],
        "json" | "jsonb" => &[Type::Text, Type::Json],
        "bpchar" | "uuid" | "enum" => &[Type::Text],
        "bool" => &[Type::Bool],
        "int2" | "int4" | "int8" => &[Type::Int],
        "float8" => &[Type::Float],
        "numeric" if keeps_places(Decimal::SCALE) => &[Type::Decimal, Type::Int],
        "numeric" if keeps_places(0) => &[Type::Int],
        "date" => &[Type::Date],
        "timestamptz" if keeps_microseconds => &[Type::Timestamp, Type::Text],
        "timestamp" if keeps_microseconds => &[Type::Timestamp],
        _ => &[],
    }
}
