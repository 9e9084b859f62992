-- The tables of schema 1: the shared sketch and the hosts. tables_2.sql extends them. Hosts have no
-- privilege on any table: they call the functions that schema.rs grants them.
CREATE SCHEMA zipf;

-- One row. Every call that counts locks it first, so those are serialized and cannot deadlock.
CREATE TABLE zipf.site (
    version integer NOT NULL,
    -- The first host to call sets these three, and every other must match them.
    key_check bytea,
    hash_memory_kib integer,
    hash_passes integer,
    -- The snapshot's number, and what it does not include yet: each submission's four cells before
    -- the increment, and the acceptances.
    snapshot bigint NOT NULL DEFAULT 0,
    recent_cells integer[] NOT NULL DEFAULT '{}',
    recent_accepted bigint NOT NULL DEFAULT 0
);

-- The one or two active generations. With zipf.step, this is the snapshot.
CREATE TABLE zipf.generation (
    number bigint PRIMARY KEY,
    capacity bigint NOT NULL,
    width integer NOT NULL,
    started bigint NOT NULL,
    -- Determines a fingerprint's columns and each cell's noise. No host can read it.
    secret bytea NOT NULL,
    choices bigint NOT NULL DEFAULT 0,
    accepted bigint NOT NULL DEFAULT 0
);

-- Parts 0 to 3: the number of that row's cells that were incremented from `level`.
-- Part 4: the estimate histogram at `level` minus its value at `level` - 1. Zeros are not stored.
CREATE TABLE zipf.step (
    generation bigint REFERENCES zipf.generation ON DELETE CASCADE,
    part integer,
    level integer,
    amount bigint NOT NULL,
    PRIMARY KEY (generation, part, level)
);

-- The cells' counts, without their noise, 256 to a row. All rows exist from the start: any role
-- may read how many were inserted, which would distinguish a new password from a known one.
-- A generation uses the slot of its number's parity, so that an old one is deleted by one TRUNCATE.
CREATE TABLE zipf.block (
    slot integer,
    id integer,
    counts integer[] NOT NULL,
    PRIMARY KEY (slot, id)
) PARTITION BY LIST (slot);
CREATE TABLE zipf.block_0 PARTITION OF zipf.block FOR VALUES IN (0) WITH (fillfactor = 85);
CREATE TABLE zipf.block_1 PARTITION OF zipf.block FOR VALUES IN (1) WITH (fillfactor = 85);

-- The estimate that each account's submission had when it was counted, for 24 hours.
CREATE TABLE zipf.repeat (
    tag bytea PRIMARY KEY,
    estimate integer NOT NULL,
    expires timestamptz NOT NULL
);
CREATE INDEX ON zipf.repeat (expires);

CREATE TABLE zipf.host (
    name text PRIMARY KEY,
    role name NOT NULL UNIQUE,
    per_hour bigint NOT NULL CHECK (per_hour BETWEEN 1 AND 3600000000),
    -- The sequence that holds its rate limiter's state.
    meter text NOT NULL,
    choices bigint NOT NULL DEFAULT 0,
    last_seen timestamptz
);

-- One run of a host's daemon: its last sequence number, and its totals.
CREATE TABLE zipf.stream (
    host text REFERENCES zipf.host ON DELETE CASCADE,
    id bigint,
    last_number bigint NOT NULL,
    counted bigint NOT NULL,
    accepted bigint NOT NULL,
    last_seen timestamptz NOT NULL,
    PRIMARY KEY (host, id)
);
