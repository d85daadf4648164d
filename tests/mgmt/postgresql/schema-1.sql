-- A dump of a journal with schema version 1. Two accounts had deposits of 1 to 5, the odd ones
-- tagged, and a snapshot after every second. One of them deletes its events.
CREATE TABLE public.brant_events (
    history bigint NOT NULL,
    sequence bigint NOT NULL,
    record bytea NOT NULL
);
ALTER TABLE ONLY public.brant_events ALTER COLUMN record SET STORAGE EXTERNAL;
CREATE TABLE public.brant_histories (
    number bigint NOT NULL,
    epoch bigint DEFAULT 1 NOT NULL,
    last bigint DEFAULT 0 NOT NULL,
    previous bigint DEFAULT 0 NOT NULL,
    trimmed bigint DEFAULT 0 NOT NULL,
    id bytea NOT NULL
)
WITH (fillfactor='40');
ALTER TABLE public.brant_histories ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.brant_histories_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.brant_leases (
    stamp bigint NOT NULL,
    name bytea NOT NULL,
    value bytea NOT NULL
);
CREATE TABLE public.brant_snapshots (
    sequence bigint NOT NULL,
    id bytea NOT NULL,
    record bytea NOT NULL
);
ALTER TABLE ONLY public.brant_snapshots ALTER COLUMN record SET STORAGE EXTERNAL;
CREATE TABLE public.brant_store (
    version integer NOT NULL,
    identity bigint NOT NULL,
    era bigint NOT NULL,
    server_started timestamp with time zone NOT NULL
);
CREATE TABLE public.brant_tags (
    era bigint NOT NULL,
    transaction bigint NOT NULL,
    place bigint NOT NULL,
    history bigint NOT NULL,
    sequence bigint NOT NULL,
    tag bytea NOT NULL,
    id bytea NOT NULL
);
COPY public.brant_events (history, sequence, record) FROM stdin;
1	1	\\xc890c2c34f42996501010400031100000000000008000000876ffcdfa28cf41801000000000000006f646400
1	2	\\x02ea8704ab092e3901010000031100000000000008000000b73d73eca28cf4180200000000000000
1	3	\\x35f95c01645395c3010104000311000000000000080000008829e7f8a28cf41803000000000000006f646400
1	4	\\xf61db0ba5eea6bd401010000031100000000000008000000dca23a05a38cf4180400000000000000
1	5	\\x3e2d7b15c616fa5001010400031100000000000008000000b3578f11a38cf41805000000000000006f646400
2	3	\\x0869e60f52e48a5901010400031100000000000008000000c2039b3aa38cf41803000000000000006f646400
2	4	\\xeccd17ff43717a91010100000311000000000000080000002f3bf446a38cf4180400000000000000
2	5	\\xc8489351c44890a201010400031100000000000008000000b7675153a38cf41805000000000000006f646400
\.
COPY public.brant_histories (number, epoch, last, previous, trimmed, id) FROM stdin;
1	1	5	4	0	\\x6163636f756e742f706c61696e
2	1	5	4	2	\\x6163636f756e742f7472696d6d6564
\.
COPY public.brant_snapshots (sequence, id, record) FROM stdin;
2	\\x6163636f756e742f706c61696e	\\xc675fb366e562c4501020000000000000000000008000000205c73eca28cf4180300000000000000
4	\\x6163636f756e742f706c61696e	\\x68b089f44ebac2ad0102000000000000000000000800000082bd3a05a38cf4180a00000000000000
2	\\x6163636f756e742f7472696d6d6564	\\x2c396766c7f30cf101020000000000000000000008000000b732272ea38cf4180300000000000000
4	\\x6163636f756e742f7472696d6d6564	\\x94c651f8e9393bc3010200000000000000000000080000008f60f446a38cf4180a00000000000000
\.
COPY public.brant_store (version, identity, era, server_started) FROM stdin;
1	92863495868696585	1798216782388074	2026-12-25 16:39:42.184287+00
\.
COPY public.brant_tags (era, transaction, place, history, sequence, tag, id) FROM stdin;
1798216782388074	729	0	1	1	\\x6f6464	\\x6163636f756e742f706c61696e
1798216782388074	732	0	1	3	\\x6f6464	\\x6163636f756e742f706c61696e
1798216782388074	735	0	1	5	\\x6f6464	\\x6163636f756e742f706c61696e
1798216782388074	740	0	2	3	\\x6f6464	\\x6163636f756e742f7472696d6d6564
1798216782388074	744	0	2	5	\\x6f6464	\\x6163636f756e742f7472696d6d6564
\.
SELECT pg_catalog.setval('public.brant_histories_number_seq', 2, true);
ALTER TABLE ONLY public.brant_events
    ADD CONSTRAINT brant_events_pkey PRIMARY KEY (history, sequence);
ALTER TABLE ONLY public.brant_histories
    ADD CONSTRAINT brant_histories_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.brant_leases
    ADD CONSTRAINT brant_leases_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.brant_snapshots
    ADD CONSTRAINT brant_snapshots_pkey PRIMARY KEY (id, sequence);
ALTER TABLE ONLY public.brant_tags
    ADD CONSTRAINT brant_tags_pkey PRIMARY KEY (tag, era, transaction, place);
CREATE INDEX brant_tags_history_sequence_idx ON public.brant_tags USING btree (history, sequence);
