-- Where the requests of each conversation went while btw saw its agent run.
CREATE TABLE routes (
    conversation TEXT PRIMARY KEY,
    -- The process that it was read from, where that is certain.
    pid          INTEGER,
    -- A host's name, and short hashes of settings. It holds no secret.
    fingerprint  TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- Who was asked and where, so that a follow-up stays there.
ALTER TABLE history ADD COLUMN respondent TEXT;

UPDATE history SET respondent = json_object(
    'provider', details ->> 'provider',
    'isNamed', json(iif(details ->> 'provider' IS details ->> '$.about.provider', 'false', 'true'))
)
WHERE details ->> 'provider' NOT NULL
    AND (conversation GLOB 'terminal-*' OR conversation GLOB 'file:*'
        OR conversation GLOB 'folder:*' OR conversation GLOB 'agents:asked of *');
