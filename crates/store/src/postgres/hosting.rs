//! Makes tables fit for a hosted server, whose defaults may publish every table: to the roles of a
//! public API, and to logical replication.

use std::collections::BTreeSet;

use tokio_postgres::types::Type;

use super::Postgres;
use crate::{
    Error,
    sql::{TableName, list},
};

/// For each of these tables: whether we may alter it, whether it lacks a replica identity, and the
/// public roles that have a privilege on it or on a column. Row security is the user's own way to
/// say what those roles may see.
const SURVEY: &str = "
    SELECT pg_has_role(c.relowner, 'USAGE'),
        c.relreplident = 'd'
            AND NOT EXISTS (SELECT FROM pg_index i WHERE i.indrelid = c.oid AND i.indisprimary),
        ARRAY(SELECT DISTINCT coalesce(r.rolname::text, 'PUBLIC')
            FROM (SELECT c.relacl UNION ALL
                    SELECT attacl FROM pg_attribute WHERE attrelid = c.oid AND NOT attisdropped
                ) AS lists (acl), aclexplode(acl) AS privilege
                LEFT JOIN pg_roles r ON r.oid = privilege.grantee
            WHERE NOT c.relrowsecurity AND privilege.grantee <> c.relowner
                AND (privilege.grantee = 0 OR r.rolname IN ('anon', 'authenticated'))
            ORDER BY 1),
        position
    FROM unnest($1) WITH ORDINALITY AS wanted (name, position)
        JOIN pg_class c ON c.oid = to_regclass(name) AND c.relkind IN ('r', 'p')
    ORDER BY position";

struct Surveyed<'a> {
    table: &'a TableName,
    is_ours: bool,
    lacks_replica_identity: bool,
    public_roles: Vec<String>,
}

impl Postgres {
    /// Takes the public roles' privileges away from those of the tables that exist, and gives each
    /// a replica identity, without which a published table refuses updates and deletions.
    /// Gives warnings about the privileges.
    pub(super) async fn undo_hosting_defaults(
        &self,
        tables: &[TableName],
    ) -> Result<Vec<String>, Error> {
        let before = self.survey(tables).await?;
        for found in before.iter().filter(|found| found.is_ours) {
            let name = found.table.quoted();
            if found.lacks_replica_identity {
                self.run(&format!("ALTER TABLE {name} REPLICA IDENTITY FULL"))
                    .await?;
            }
            if !found.public_roles.is_empty() {
                let roles = found.public_roles.join(", ");
                self.run(&format!("REVOKE ALL ON {name} FROM {roles} CASCADE"))
                    .await?;
            }
        }
        let mut revoked = public(before);
        if revoked.is_empty() {
            return Ok(Vec::new());
        }
        // Only whoever has granted a privilege can take it back.
        let left = public(self.survey(tables).await?);
        revoked.retain(|found| left.iter().all(|other| other.table != found.table));
        let mut warnings = Vec::new();
        if let Some((roles, tables)) = listed(&revoked) {
            warnings.push(format!(
                "took back the privileges of {roles} on {tables}, since they opened your customers' \
                 data to everyone; to share a table with such a role, enable row security on it and \
                 grant them again"
            ));
        }
        if let Some((roles, tables)) = listed(&left) {
            warnings.push(format!(
                "the privileges of {roles} on {tables} open your customers' data to everyone, and \
                 this role cannot take them back; have the role that granted them revoke them"
            ));
        }
        Ok(warnings)
    }

    async fn survey<'a>(&self, tables: &'a [TableName]) -> Result<Vec<Surveyed<'a>>, Error> {
        let names: Vec<_> = tables.iter().map(TableName::quoted).collect();
        let parameters = [(&names as _, Type::TEXT_ARRAY)];
        let call = self.wire.client.query_typed(SURVEY, &parameters);
        let mut surveyed = Vec::new();
        for row in self.wire.watch(call).await? {
            let position: i64 = row.try_get(3)?;
            if let Some((_, table)) = (1..).zip(tables).find(|(at, _)| *at == position) {
                surveyed.push(Surveyed {
                    table,
                    is_ours: row.try_get(0)?,
                    lacks_replica_identity: row.try_get(1)?,
                    public_roles: row.try_get(2)?,
                });
            }
        }
        Ok(surveyed)
    }
}

fn public(mut tables: Vec<Surveyed<'_>>) -> Vec<Surveyed<'_>> {
    tables.retain(|found| !found.public_roles.is_empty());
    tables
}

/// The roles and the tables as two lists, if there are any.
fn listed(found: &[Surveyed<'_>]) -> Option<(String, String)> {
    let roles: BTreeSet<_> = found.iter().flat_map(|it| &it.public_roles).collect();
    let tables = found.iter().map(|it| format!("`{}`", it.table.name));
    (!found.is_empty()).then(|| (list(roles.into_iter().cloned()), list(tables)))
}
