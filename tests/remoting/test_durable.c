/* Durable keys, kept for an owner whose values are sets of numbers. A piece is some of them. */
#include "remoting/cluster/data/durable.h"

#include <stdio.h>
#include <stdlib.h>

#include "actors/host.h"
#include "dataplane/random.h"
#include "remoting/cluster/data/durable_format.h"
#include "tests/actors/persistence/office.h"

#define KEYS 1100 /* More than a page of a listing. */
#define NUMBERS 40000
#define NEWER_NUMBER 0xfffe /* Any above it is malformed. */

struct keeper {
	struct durable *durable;
	bool is_loaded;
	char cause[sizeof(brant_error)];
	uint8_t key_of[NUMBERS];   /* From 1, if it is held. */
	uint64_t tickets[NUMBERS]; /* While its write has no outcome. */
	uint16_t top;
};

static struct keeper keeper, rival;
static uint8_t acknowledged[NUMBERS];

static unsigned key_number(brant_bytes key)
{
	char text[16];

	snprintf(text, sizeof(text), "%.*s", (int)key.size, (const char *)key.data);
	return strtoul(text + strlen("k/"), NULL, 10);
}

static brant_bytes key_name(unsigned key)
{
	static char text[16];

	return (brant_bytes){ text, sprintf(text, "k/%u", key) };
}

static void hold(struct keeper *self, unsigned key, uint16_t number)
{
	self->key_of[number] = key;
	self->top = MAX(self->top, number);
}

static int merge(void *owner, brant_bytes key, brant_bytes piece)
{
	for (size_t at = 0; at < piece.size; at += sizeof(uint16_t)) {
		uint16_t number;

		memcpy(&number, (const char *)piece.data + at, sizeof(number));
		if (number >= NEWER_NUMBER)
			return number == NEWER_NUMBER ? -ENOTSUP : -EBADMSG;
		hold(owner, key_number(key), number);
	}
	return 0;
}

static void loaded(void *owner, const char *cause)
{
	struct keeper *self = owner;

	self->is_loaded = !cause;
	snprintf(self->cause, sizeof(self->cause), "%s", cause ?: "");
}

static void save(void *owner, brant_bytes key)
{
	static uint16_t numbers[NUMBERS];
	struct keeper *self = owner;
	unsigned wanted = key_number(key);
	size_t count = 0;

	for (unsigned number = 0; number <= self->top; number++)
		if (self->key_of[number] == wanted)
			numbers[count++] = number;
	durable_put_whole(self->durable, (brant_bytes){ numbers, count * sizeof(*numbers) });
}

static void stored(void *owner, brant_bytes key, uint64_t ticket, const char *cause)
{
	struct keeper *self = owner;
	unsigned wanted = key_number(key);

	snprintf(self->cause, sizeof(self->cause), "%s", cause ?: "");
	for (unsigned number = 0; number <= self->top; number++) {
		if (self->key_of[number] != wanted || !self->tickets[number] ||
		    self->tickets[number] > ticket)
			continue;
		self->tickets[number] = 0;
		acknowledged[number] = cause ? 0 : wanted;
	}
}

static void crash(struct keeper *self)
{
	durable_close(self->durable);
	self->durable = NULL;
}

static void start_in(struct keeper *self, const char *cluster)
{
	static const struct durable_hooks hooks = { merge, loaded, save, stored };

	crash(self);
	*self = (struct keeper){ 0 };
	self->durable = durable_open(office.rig.system->hosts[0], cluster, &hooks, self);
}

static void restart(struct keeper *self)
{
	start_in(self, "shop");
	AWAIT(self->is_loaded);
}

static void begin(void)
{
	memset(acknowledged, 0, sizeof(acknowledged));
	restart(&keeper);
}

static void end(void)
{
	crash(&keeper);
	crash(&rival);
	settle();
}

static void add(struct keeper *self, unsigned key, uint16_t number)
{
	hold(self, key, number);
	self->tickets[number] = durable_write(self->durable, key_name(key),
					      (brant_bytes){ &number, sizeof(number) });
}

static void add_and_wait(struct keeper *self, unsigned key, uint16_t number)
{
	add(self, key, number);
	AWAIT(!self->tickets[number]);
}

static void check_nothing_acknowledged_is_lost(const struct keeper *self)
{
	for (unsigned number = 0; number < NUMBERS; number++)
		if (acknowledged[number])
			REQUIRE(self->key_of[number] == acknowledged[number]);
}

static const char *id_of(unsigned key)
{
	static char id[128];

	snprintf(id, sizeof(id), "$data/shop/%s/k/%u", office.rig.system->config.name, key);
	return id;
}

/* Add a sealed record to a key's history. */
static void forge(unsigned key, struct record head, brant_bytes payload)
{
	struct record *record = malloc(sizeof(head) + payload.size);

	REQUIRE(record);
	*record = head;
	record->size = payload.size;
	memcpy(record->payload, payload.data, payload.size);
	record_seal(record, text_bytes(id_of(key)), history_of(id_of(key)).last + 1);
	store_record(id_of(key), (brant_entry){ .bytes = { record, record_bytes(record) } });
	free(record);
}

STORY(a_write_is_acknowledged_only_once_it_is_stored, .needs_clock = true)
{
	begin();
	stall(CALL(APPEND));
	add(&keeper, 1, 7);
	await_stall(CALL(APPEND));
	rig_sleep(&office.rig, BRANT_SECONDS(1));
	CU_ASSERT(!acknowledged[7] && durable_is_behind(keeper.durable));
	CHECK_EQUAL(durable_awaited(keeper.durable, key_name(1)), keeper.tickets[7]);
	stall(0);
	AWAIT(acknowledged[7]);
	CHECK_EQUAL(durable_awaited(keeper.durable, key_name(1)), 0);
	restart(&keeper);
	CHECK_EQUAL(keeper.key_of[7], 1);
	end();
}

STORY(updates_share_a_write_and_a_large_value_takes_several_records, .runs_once = true,
      .also_on_leveldb = true)
{
	begin();
	for (unsigned number = 0; number < NUMBERS; number++)
		add(&keeper, 1, number);
	AWAIT(acknowledged[NUMBERS - 1]);
	CHECK_EQUAL(journal_status().counters[JOURNAL_WRITES], 1);
	CHECK_EQUAL(history_of(id_of(1)).last, 2);
	restart(&keeper);
	check_nothing_acknowledged_is_lost(&keeper);
	end();
}

static bool add_size(void *sum, const brant_stored *record)
{
	*(size_t *)sum += record->bytes.size;
	return true;
}

static size_t bytes_stored_after(unsigned key, uint64_t sequence)
{
	size_t sum = 0;

	REQUIRE(office.backend->replay(office.store.inner.self, text_bytes(id_of(key)),
				       sequence + 1, UINT64_MAX, UINT64_MAX, add_size, &sum,
				       &last_error) == 0);
	return sum;
}

STORY(a_change_costs_its_own_size_and_the_history_stays_short, .runs_once = true)
{
	size_t written = 0;

	begin();
	for (unsigned number = 0; number < 2000; number++)
		add(&keeper, 1, number);
	AWAIT(acknowledged[1999]);
	for (unsigned number = 2000; number < 3000; number++) {
		uint64_t last = history_of(id_of(1)).last;

		add_and_wait(&keeper, 1, number);
		written += bytes_stored_after(1, last);
		if (number == 2500)
			restart(&keeper);
	}
	settle();
	CU_ASSERT(written < 1000 * 64);
	CU_ASSERT(history_of(id_of(1)).trimmed > 0);
	CU_ASSERT(bytes_stored_after(1, 0) < 2 * 6000 + KIB(8));
	restart(&keeper);
	check_nothing_acknowledged_is_lost(&keeper);
	end();
}

static int count_piece(void *count, brant_bytes key, brant_bytes piece)
{
	*(unsigned *)count += key.size && piece.size == sizeof(uint16_t);
	return 0;
}

static void stop_counting(void *count, const char *cause)
{
	CU_ASSERT(!cause);
	CHECK_EQUAL(*(unsigned *)count, KEYS);
	*(unsigned *)count = UINT_MAX;
}

STORY(every_page_of_keys_is_loaded, .runs_once = true)
{
	static const struct durable_hooks hooks = { count_piece, stop_counting, NULL, NULL };
	unsigned count = 0;

	for (unsigned key = 0; key < KEYS; key++)
		forge(key,
		      (struct record){ .kind = RECORD_DATA, .type = DURABLE_WHOLE, .version = 1 },
		      (brant_bytes){ "\2\0\0\0\7\0", 6 });
	store_record("purse/a", (brant_entry){ .bytes = text_bytes("an entity's") });
	keeper.durable = durable_open(office.rig.system->hosts[0], "shop", &hooks, &count);
	AWAIT(count == UINT_MAX);
	end();
}

STORY(a_store_that_fails_is_named_and_then_gets_everything, .needs_clock = true,
      .timeout_ns = BRANT_MS(100), .also_on_leveldb = true)
{
	office.unreachable = CALL(OTHER_READ);
	start_in(&keeper, "shop");
	AWAIT(*keeper.cause);
	CHECK_TEXT(keeper.cause, "the store is away");
	office.unreachable = 0;
	AWAIT(keeper.is_loaded);
	add_and_wait(&keeper, 1, 1);
	office.fails = CALL(APPEND);
	add_and_wait(&keeper, 1, 2);
	CHECK_TEXT(keeper.cause, "the disk is broken");
	CU_ASSERT(!acknowledged[2] && !durable_is_behind(keeper.durable));
	office.fails = 0;
	AWAIT(!durable_awaited(keeper.durable, key_name(1)));
	restart(&keeper);
	CU_ASSERT(keeper.key_of[1] && keeper.key_of[2]);
	end();
}

STORY(what_an_earlier_process_stores_late_is_merged_before_a_compaction, .needs_clock = true,
      .also_on_leveldb = true)
{
	begin();
	add_and_wait(&keeper, 1, 1);
	restart(&rival);
	add_and_wait(&keeper, 1, 2);
	add_and_wait(&rival, 1, 3);
	add_and_wait(&keeper, 1, 4);
	CHECK_TEXT(keeper.cause, "another node with this one's name uses the journal");
	CU_ASSERT(acknowledged[2] && acknowledged[3] && !acknowledged[4]);
	crash(&keeper);
	restart(&rival);
	check_nothing_acknowledged_is_lost(&rival);
	end();
}

STORY(a_store_of_its_own_is_found_under_another_name, .runs_once = true, .also_on_leveldb = true)
{
	begin();
	add_and_wait(&keeper, 1, 1);
	start_in(&keeper, "renamed");
	AWAIT(keeper.is_loaded);
	add_and_wait(&keeper, 1, 2);
	restart(&keeper);
	CU_ASSERT(keeper.key_of[1] && keeper.key_of[2]);
	end();
}

STORY(a_damaged_record_is_reported_and_set_aside, .runs_once = true, .also_on_leveldb = true)
{
	begin();
	add_and_wait(&keeper, 1, 1);
	store_record(id_of(1), (brant_entry){ .bytes = text_bytes("rubbish, and long enough") });
	forge(1, (struct record){ .kind = RECORD_DATA, .type = DURABLE_CONTINUED, .version = 1 },
	      (brant_bytes){ "\2\0\0\0\5\0", 6 });
	forge(1, (struct record){ .kind = RECORD_DATA, .type = DURABLE_CHANGES, .version = 1 },
	      (brant_bytes){ "\2\0\0\0\2\0", 6 });
	restart(&keeper);
	EXPECT_LOG("record 2 of '$data/shop/");
	CU_ASSERT(keeper.key_of[1] && keeper.key_of[2] && !keeper.key_of[5]);
	add_and_wait(&keeper, 1, 3);
	settle();
	CHECK_EQUAL(history_of(id_of(1)).trimmed, 4);
	CHECK_TEXT(snapshots_of(id_of(1)), "2");
	add_and_wait(&keeper, 1, 4);
	office.lost_event = 6;
	restart(&keeper);
	EXPECT_LOG("record 6 of '$data/shop/");
	end();
}

STORY(a_key_that_cannot_be_read_is_left_alone_and_the_others_work, .runs_once = true,
      .also_on_leveldb = true)
{
	struct record head = { .kind = RECORD_DATA, .type = DURABLE_WHOLE, .version = 1 };

	forge(1, head, (brant_bytes){ "\2\0\0\0\xff\xff", 6 });
	forge(2, head, (brant_bytes){ "\2\0\0\0\xfe\xff", 6 });
	head.version++;
	forge(3, head, (brant_bytes){ "\2\0\0\0\2\0", 6 });
	begin();
	for (unsigned key = 1; key <= 3; key++) {
		add_and_wait(&keeper, key, key);
		CU_ASSERT(!acknowledged[key] && strstr(keeper.cause, "a newer Brant"));
		CHECK_TEXT(durable_fault(keeper.durable, key_name(key)), keeper.cause);
		CHECK_EQUAL(history_of(id_of(key)).last, 1);
	}
	add_and_wait(&keeper, 4, 4);
	CU_ASSERT(acknowledged[4] && !durable_fault(keeper.durable, key_name(4)));
	end();
}

STORY(a_crash_at_any_point_loses_nothing_that_was_acknowledged, .needs_clock = true,
      .timeout_ns = BRANT_MS(100), .also_on_leveldb = true)
{
	static const unsigned calls[] = { CALL(CLAIM), CALL(APPEND), CALL(REPLAY), CALL(OTHER_READ),
					  CALL(OTHER_WRITE) };
	uint64_t dice = office.rig.system->config.seed;
	const unsigned numbers = *office.folder ? 800 : 4000; /* A disk syncs each write. */
	unsigned count = 0;

	begin();
	for (unsigned number = 0; number < numbers; number++) {
		unsigned call = calls[random_next(&dice) % ARRAY_COUNT(calls)];
		unsigned fate = random_next(&dice) % 100;

		if (fate < 20) {
			office.fails = fate == 0 ? call : 0;
			office.fails_after = fate == 1 ? call : 0;
			office.unreachable = fate == 2 ? call : 0;
		}
		if (keeper.is_loaded)
			add(&keeper, 1 + random_next(&dice) % 3, number);
		for (unsigned steps = random_next(&dice) % 8; steps; steps--)
			system_wait(office.rig.system, brant_now(tester) + BRANT_MS(20));
		if (fate < 98)
			continue;
		office.fails = office.fails_after = office.unreachable = 0;
		restart(&keeper);
		check_nothing_acknowledged_is_lost(&keeper);
	}
	for (unsigned number = 0; number < NUMBERS; number++)
		count += acknowledged[number] != 0;
	CU_ASSERT(count > numbers / 4);
	office.fails = office.fails_after = office.unreachable = 0;
	end();
}

/* Every later version must read these. */
STORY(the_first_format_is_still_read, .runs_once = true, .also_on_leveldb = true)
{
	static const char *const samples[] = {
		("e729195f057383530108000002000000010000000600000000c051521d9ef418"
		 "020000000900"),
		("9a229f928a120cff0108000002000000010000000500000000c051521d9ef418"
		 "0400000001"),
		("b94f4d0c75fa5f5f0108000003000000010000000300000000c051521d9ef418"
		 "000200"),
		("34704fc467ca22f20108000001000000010000000c00000000c051521d9ef418"
		 "020000000300020000000400"),
	};

	for (size_t i = 0; i < ARRAY_COUNT(samples); i++) {
		uint8_t bytes[64];
		size_t size = strlen(samples[i]) / 2;

		for (size_t at = 0; at < size; at++)
			bytes[at] =
				strtoul((char[]){ samples[i][2 * at], samples[i][2 * at + 1], 0 },
					NULL, 16);
		store_record("$data/shop/a/k/1", (brant_entry){ .bytes = { bytes, size } });
	}
	begin();
	CU_ASSERT(!keeper.key_of[9] && keeper.key_of[1] && keeper.key_of[2] && keeper.key_of[3] &&
		  keeper.key_of[4]);
	end();
}
