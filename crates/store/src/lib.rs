//! All of paysluice's SQL, for SQLite and PostgreSQL.
