-- Converts the tables of schema 1 to schema 2. It changes no count.

-- The role that has the hosts' privileges. Every host's role is a member.
ALTER TABLE zipf.site ADD host_group name;

ALTER TABLE zipf.host
    -- With a secret of the administrator, it determines the role's password.
    ADD password_salt bytea,
    -- The SHA-256 of the token that identifies the host through a connection pooler.
    ADD token_hash bytea UNIQUE,
    -- True for the role of a connection pooler, which only relays hosts' calls.
    ADD is_pooler boolean NOT NULL DEFAULT false;

-- No column is derived from a password. `key` is a truncated HMAC of the account's name.
CREATE TABLE IF NOT EXISTS zipf.account (
    key bytea PRIMARY KEY,
    -- The generation in which its password was counted, or 0.
    generation bigint NOT NULL,
    -- The date on which that password was set, in days since 1970.
    change_date integer NOT NULL
);
ALTER TABLE zipf.account
    DROP CONSTRAINT IF EXISTS account_generation_fkey,
    -- The counted changes in the 24 hours before `attempt_expiry`.
    ADD attempt_count integer NOT NULL DEFAULT 0,
    ADD attempt_expiry timestamptz NOT NULL DEFAULT '-infinity';

-- One row: the signed policy and list of lists. Hosts trust only their own copy of the public key.
CREATE TABLE zipf.manifest (public_key bytea, signed_text text);
INSERT INTO zipf.manifest VALUES (NULL, NULL);

-- The list files that the manifest names, by digest.
CREATE TABLE zipf.list_chunk (
    digest bytea,
    chunk_index integer,
    contents bytea NOT NULL,
    PRIMARY KEY (digest, chunk_index)
);
ALTER TABLE zipf.list_chunk ALTER contents SET STORAGE EXTERNAL;

-- A host leases a row to download a large list, which bounds the connections that downloads use.
CREATE TABLE zipf.download (slot integer PRIMARY KEY, host text, expiry timestamptz NOT NULL);
INSERT INTO zipf.download SELECT generate_series(1, 8), NULL, '-infinity';

-- What each host last reported. `totals` maps names to integers: see totals.rs.
CREATE TABLE zipf.host_report (
    host text PRIMARY KEY REFERENCES zipf.host ON DELETE CASCADE,
    report_time timestamptz NOT NULL,
    status jsonb NOT NULL,
    totals jsonb NOT NULL DEFAULT '{}'
) WITH (fillfactor = 50);

-- The sum of the hosts' totals. Zeros are not stored.
CREATE TABLE zipf.total (name text COLLATE "C" PRIMARY KEY, value bigint NOT NULL);
