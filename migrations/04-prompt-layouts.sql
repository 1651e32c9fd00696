-- Which parts of the conversation a question's prompt quoted, by place and never as text, so that
-- a follow-up can repeat that prompt for the provider's cache.
ALTER TABLE history ADD COLUMN layout TEXT;
