-- Every message that a chat has accepted, oldest first by rowid.
CREATE TABLE messages (
    block    TEXT NOT NULL REFERENCES blocks (id) ON DELETE CASCADE,
    id       TEXT NOT NULL,
    -- Null once its turn has begun or it was withdrawn. The id stays, so that it is never run twice.
    text     TEXT,
    attached TEXT,
    UNIQUE (block, id)
) STRICT;

INSERT OR IGNORE INTO messages (block, id)
SELECT block, event ->> 'messageId' FROM events WHERE event ->> 'type' = 'user_message';

-- The CLIs' own ids for the conversations of panes. They outlive their panes, as the CLIs' logs do.
CREATE TABLE hosted_sessions (id TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

INSERT OR IGNORE INTO hosted_sessions
SELECT state ->> 'session' FROM blocks WHERE kind = 'pane' AND state ->> 'session' NOT NULL;
