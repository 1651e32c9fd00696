CREATE TABLE blocks (
    id         TEXT PRIMARY KEY,
    kind       TEXT NOT NULL CHECK (kind IN ('pane', 'side', 'throwaway')),
    -- The btw process that the block ends with. A pane has none.
    owner      TEXT,
    meta       TEXT NOT NULL,
    -- What the host remembers about a chat. Unlike meta, no client can set it.
    state      TEXT NOT NULL,
    updated_ms INTEGER NOT NULL
) STRICT;

-- The transcripts of panes and side sessions.
CREATE TABLE events (
    block TEXT NOT NULL REFERENCES blocks (id) ON DELETE CASCADE,
    seq   INTEGER NOT NULL,
    at_ms INTEGER NOT NULL,
    event TEXT NOT NULL,
    PRIMARY KEY (block, seq)
) STRICT, WITHOUT ROWID;

CREATE TABLE history (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation TEXT NOT NULL,
    asked_ms     INTEGER NOT NULL,
    question     TEXT NOT NULL,
    answer       TEXT NOT NULL,
    -- Null for a complete answer.
    error        TEXT
) STRICT;

CREATE INDEX history_by_conversation ON history (conversation);
CREATE INDEX history_by_age ON history (asked_ms);

CREATE TABLE trust (
    folder  TEXT PRIMARY KEY,
    trusted INTEGER NOT NULL
) STRICT;
