-- An agreed rate, in thousandths of a request a second, and how many permits may be out under it.
ALTER TABLE overrides ADD COLUMN per_1000_seconds INTEGER;
ALTER TABLE overrides ADD COLUMN concurrency INTEGER;

-- The one purpose that a deny is for.
ALTER TABLE overrides ADD COLUMN purpose TEXT;
