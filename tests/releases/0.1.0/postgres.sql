SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public._sqlx_migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);
CREATE TABLE public.bodies (
    sha256 bytea NOT NULL,
    size integer NOT NULL,
    packed bytea NOT NULL
);
ALTER TABLE ONLY public.bodies ALTER COLUMN packed SET STORAGE EXTERNAL;
CREATE TABLE public.changes (
    seq bigint NOT NULL,
    changed_at bigint NOT NULL,
    subject bigint NOT NULL,
    event smallint NOT NULL,
    resource text
);
CREATE TABLE public.claims (
    resource text NOT NULL,
    token bigint NOT NULL,
    expires_at bigint NOT NULL
);
CREATE TABLE public.counters (
    name text NOT NULL,
    value bigint NOT NULL
);
CREATE SEQUENCE public.fetch_ids
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE public.fetches (
    id bigint NOT NULL,
    file_key bigint NOT NULL,
    fetched_at bigint NOT NULL,
    expires_at bigint NOT NULL,
    response_id bigint NOT NULL,
    basis_id bigint,
    failing_since bigint,
    duration_ms integer NOT NULL,
    outcome smallint NOT NULL,
    superseded smallint NOT NULL,
    status smallint,
    cause smallint,
    address text
);
CREATE SEQUENCE public.override_ids
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE public.overrides (
    id bigint NOT NULL,
    host text NOT NULL,
    subdomains smallint NOT NULL,
    path text,
    agent text,
    action smallint NOT NULL,
    delay_ms bigint,
    note text NOT NULL,
    created_at bigint NOT NULL,
    created_by text,
    expires_at bigint,
    ended_at bigint,
    ended_by text
);
CREATE TABLE public.paces (
    host text NOT NULL,
    version bigint NOT NULL,
    prior bigint NOT NULL,
    idle_at bigint NOT NULL,
    ledger text NOT NULL
)
WITH (fillfactor='50');
CREATE TABLE public.responses (
    id bigint NOT NULL,
    truncated smallint NOT NULL,
    resource text NOT NULL,
    sha256 bytea,
    details text NOT NULL
);
INSERT INTO public._sqlx_migrations VALUES (1, 'initial', '2027-01-02 14:20:39.286447+00', true, '\xabb434addfcd83d450233d5b1e8ccd09989a78c741bf832c7429d798c46b5de971b6c6835f434a66a7d0239009d30236', 78714290);
INSERT INTO public.bodies VALUES ('\x106fc1efc617c6f277988acd2e53622b8f8a6656cf29e5419ae7e805901b12cb', 45, '\x28b52ffd202d690100557365722d6167656e743a202a0a437261776c2d64656c61793a20320a446973616c6c6f773a202f636172740a');
INSERT INTO public.bodies VALUES ('\xb4e2830e0d87f7f78d479dbd31cb86290f072888ae0d93bdbe4de7b509643d5f', 42, '\x28b52ffd202a5101005b7b226c6f636174696f6e223a222f70616964222c2274646d2d7265736572766174696f6e223a317d5d');
INSERT INTO public.bodies VALUES ('\x97be9f398265ee1f38e42115a55d17f0148092b857265861a2a0ed4916a9443c', 2097152, '\x28b52ffda0000020003c0100f8557365722d6167656e743a202a0a446973616c6c6f773a202f636166e90a2301007bffe7c009020010230200102302001023020010230200102302001023020010230200102302001023020010230200102302001023020010230200102303001023');
INSERT INTO public.bodies VALUES ('\x4c7cef4b692e117ccd38d8b7e4351f7f4b0f9f04077e02b6436fbb2ed4e7fbce', 52, '\x28b52ffd2034a10100232073686f700a557365722d6167656e743a202a0a437261776c2d64656c61793a20320a446973616c6c6f773a202f636172740a');
INSERT INTO public.bodies VALUES ('\x4e8d8e891c59b5100ac5a6281f06369a72b4b94b84e6b1888e256b83f24e9e9a', 61, '\x28b52ffd203dcd01001403557365722d6167656e743a202a0a437261776c2d64656c61793a20320a446973616c6c6f773a202f6361727473686f700a01001c6e9601');
INSERT INTO public.changes VALUES (1, 1798899642385, 9, 2, 'http://127.64.0.1:52713');
INSERT INTO public.changes VALUES (2, 1798899643495, 10, 1, 'http://127.64.0.1:52713');
INSERT INTO public.changes VALUES (3, 1798899644607, 11, 5, 'http://127.64.0.1:52713');
INSERT INTO public.changes VALUES (4, 1798899644662, 1, 3, NULL);
INSERT INTO public.changes VALUES (5, 1798899644712, 1, 4, NULL);
INSERT INTO public.changes VALUES (6, 1798899644719, 2, 3, NULL);
INSERT INTO public.changes VALUES (7, 1798899644719, 3, 3, NULL);
INSERT INTO public.counters VALUES ('pruned_changes', 0);
INSERT INTO public.counters VALUES ('horizon', 0);
INSERT INTO public.counters VALUES ('changes', 7);
INSERT INTO public.fetches VALUES (1, 7459936812589562413, 1798899639670, 1798984217492, 1, NULL, NULL, 8, 1, 0, 200, NULL, '127.64.0.1');
INSERT INTO public.fetches VALUES (2, -7735700393909447508, 1798899639686, 1798984043457, 2, NULL, NULL, 3, 1, 0, 200, NULL, '127.64.0.1');
INSERT INTO public.fetches VALUES (3, 5764590536397375934, 1798899639706, 1798899669706, 3, NULL, 1798899639706, 8, 5, 0, 500, 6, '127.64.0.4');
INSERT INTO public.fetches VALUES (4, -8501788212095424243, 1798899639774, 1798982094696, 4, NULL, NULL, 1, 4, 0, 403, NULL, '127.64.0.3');
INSERT INTO public.fetches VALUES (5, 246385978102831114, 1798899639851, 1798899669851, 5, NULL, 1798899639851, 0, 6, 0, NULL, NULL, NULL);
INSERT INTO public.fetches VALUES (6, -6931575261964507606, 1798899639855, 1798985785690, 6, NULL, NULL, 4, 3, 0, 404, NULL, '127.64.0.2');
INSERT INTO public.fetches VALUES (7, 7460317945509496406, 1798899639951, 1798983745165, 7, NULL, NULL, 8, 1, 0, 200, NULL, '127.64.0.6');
INSERT INTO public.fetches VALUES (8, 7459936812589562413, 1798899641278, 1798982773319, 1, NULL, NULL, 3, 2, 0, 304, NULL, '127.64.0.1');
INSERT INTO public.fetches VALUES (9, 7459936812589562413, 1798899642385, 1798985645811, 9, NULL, NULL, 1, 1, 0, 200, NULL, '127.64.0.1');
INSERT INTO public.fetches VALUES (10, 7459936812589562413, 1798899643495, 1798984284936, 10, NULL, NULL, 4, 1, 0, 200, NULL, '127.64.0.1');
INSERT INTO public.fetches VALUES (11, 7459936812589562413, 1798899644607, 1798899674607, 11, 10, 1798899644607, 4, 5, 0, 503, 6, '127.64.0.1');
INSERT INTO public.fetches VALUES (12, 2972453432213991247, 1798899645375, 1798984684638, 12, NULL, NULL, 603, 1, 1, 200, NULL, '127.64.0.7');
INSERT INTO public.fetches VALUES (13, 2972453432213991247, 1798899645990, 1798986032169, 13, NULL, NULL, 601, 1, 0, 200, NULL, '127.64.0.7');
INSERT INTO public.overrides VALUES (1, '127.64.0.1', 0, '/shop', 'examplebot', 2, NULL, 'Agreed by mail', 1798899644662, 'ops', NULL, 1798899644712, 'ops');
INSERT INTO public.overrides VALUES (2, 'closed.localhost', 1, NULL, NULL, 1, NULL, 'Asked to stay away: "naïve"', 1798899644719, 'ops', NULL, NULL, NULL);
INSERT INTO public.overrides VALUES (3, '127.64.0.1', 0, NULL, NULL, 3, 9000, 'Slow server', 1798899644719, 'ops', 7258118400000, NULL, NULL);
INSERT INTO public.paces VALUES ('127.64.0.1', 3778994731202384157, 2162798880016603244, 7258118400000, '{"secret":13581715530808553280,"issued":1,"turns":[{"pace":"*","agent":"examplebot","end":1798899640213,"delay":2000}],"unreleased":[],"forgotten":0,"paused_until":1798899645213,"strikes":1}');
INSERT INTO public.responses VALUES (1, 0, 'http://127.64.0.1:52713', '\x106fc1efc617c6f277988acd2e53622b8f8a6656cf29e5419ae7e805901b12cb', '{"user_agent":"robotsd/0.1.0","redirects":[{"status":301,"url":"http://127.64.0.1:52713/moved"}],"headers":{"etag":"\"v1\""}}');
INSERT INTO public.responses VALUES (2, 0, 'http://127.64.0.1:52713/.well-known/tdmrep.json', '\xb4e2830e0d87f7f78d479dbd31cb86290f072888ae0d93bdbe4de7b509643d5f', '{"user_agent":"robotsd/0.1.0","redirects":[],"headers":{}}');
INSERT INTO public.responses VALUES (3, 0, 'http://127.64.0.4:52713', NULL, '{"user_agent":"robotsd/0.1.0","redirects":[],"headers":{},"error":"the answer had status 500"}');
INSERT INTO public.responses VALUES (4, 0, 'http://127.64.0.3:52713', NULL, '{"user_agent":"robotsd/0.1.0","redirects":[],"headers":{}}');
INSERT INTO public.responses VALUES (5, 0, 'http://127.64.1.5:52713', NULL, '{"user_agent":"robotsd/0.1.0","redirects":[],"headers":{},"error":"127.64.1.5 is not a public address"}');
INSERT INTO public.responses VALUES (6, 0, 'http://127.64.0.2:52713', NULL, '{"user_agent":"robotsd/0.1.0","redirects":[],"headers":{}}');
INSERT INTO public.responses VALUES (7, 1, 'http://127.64.0.6:52713', '\x97be9f398265ee1f38e42115a55d17f0148092b857265861a2a0ed4916a9443c', '{"user_agent":"robotsd/0.1.0","redirects":[],"headers":{}}');
INSERT INTO public.responses VALUES (9, 0, 'http://127.64.0.1:52713', '\x4c7cef4b692e117ccd38d8b7e4351f7f4b0f9f04077e02b6436fbb2ed4e7fbce', '{"user_agent":"robotsd/0.1.0","redirects":[],"headers":{}}');
INSERT INTO public.responses VALUES (10, 0, 'http://127.64.0.1:52713', '\x4e8d8e891c59b5100ac5a6281f06369a72b4b94b84e6b1888e256b83f24e9e9a', '{"user_agent":"robotsd/0.1.0","redirects":[],"headers":{}}');
INSERT INTO public.responses VALUES (11, 0, 'http://127.64.0.1:52713', NULL, '{"user_agent":"robotsd/0.1.0","redirects":[],"headers":{},"error":"the answer had status 503"}');
INSERT INTO public.responses VALUES (12, 0, 'http://127.64.0.7:52713', '\x106fc1efc617c6f277988acd2e53622b8f8a6656cf29e5419ae7e805901b12cb', '{"user_agent":"robotsd/0.1.0","redirects":[],"headers":{}}');
INSERT INTO public.responses VALUES (13, 0, 'http://127.64.0.7:52713', '\x106fc1efc617c6f277988acd2e53622b8f8a6656cf29e5419ae7e805901b12cb', '{"user_agent":"robotsd/0.1.0","redirects":[],"headers":{}}');
SELECT pg_catalog.setval('public.fetch_ids', 13, true);
SELECT pg_catalog.setval('public.override_ids', 3, true);
ALTER TABLE ONLY public._sqlx_migrations
    ADD CONSTRAINT _sqlx_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.bodies
    ADD CONSTRAINT bodies_pkey PRIMARY KEY (sha256);
ALTER TABLE ONLY public.changes
    ADD CONSTRAINT changes_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.claims
    ADD CONSTRAINT claims_pkey PRIMARY KEY (resource);
ALTER TABLE ONLY public.counters
    ADD CONSTRAINT counters_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.fetches
    ADD CONSTRAINT fetches_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.overrides
    ADD CONSTRAINT overrides_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.paces
    ADD CONSTRAINT paces_pkey PRIMARY KEY (host);
ALTER TABLE ONLY public.responses
    ADD CONSTRAINT responses_pkey PRIMARY KEY (id);
CREATE INDEX fetches_by_file ON public.fetches USING btree (file_key, fetched_at);
CREATE INDEX fetches_by_time ON public.fetches USING btree (fetched_at) WHERE (id > 0);
CREATE INDEX overrides_by_host ON public.overrides USING btree (host);
CREATE INDEX responses_by_body ON public.responses USING btree (sha256) WHERE (sha256 IS NOT NULL);
