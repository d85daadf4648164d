/* Seeded histories of every type on three nodes, against the laws of merging and a plain model. */
#include "tests/remoting/data_types/replicas.h"
#include "tests/remoting/dice.h"
#include "tests/support/seeds.h"

#define NODES 3
#define STEPS 60 /* So that a set of writes fits in a word. */
#define SEEDS 25
#define KEYS 3
#define ELEMENTS 4
#define BIT(n) (UINT64_C(1) << (n))

static const char *const words[ELEMENTS] = { "a", "ab", "b", "c" };

/* The model keeps every write for ever, and knows which of them each node has seen and removed. */
struct write {
	unsigned node;
	unsigned key;
	unsigned element;
	brant_data_type type; /* Of the counter, set, register or flag. */
	int64_t total;        /* Of the node's increments, since it last saw them removed. */
	uint64_t stamp;
};

struct history {
	brant_data_type type;
	unsigned seed;
	struct crdt *replicas[NODES];
	struct crdt *deltas[STEPS];
	struct crdt *twins[NODES];    /* Never copied, so that they can change in place. */
	struct crdt *gathered[NODES]; /* One delta that took all of a twin's updates. */
	unsigned count;
	struct write writes[STEPS];
	uint64_t seen[NODES];
	uint64_t removed[NODES];
	brant_data_type key_types[KEYS];
};

static bool is_map(brant_data_type type)
{
	return type >= BRANT_ORMAP && type <= BRANT_PNCOUNTERMAP;
}

/** The writes that count for @p node at a key and an element; -1 stands for any. */
static uint64_t live(const struct history *history, unsigned node, int key, int element)
{
	uint64_t found = 0;

	for (unsigned i = 0; i < history->count; i++)
		if ((key < 0 || (int)history->writes[i].key == key) &&
		    (element < 0 || (int)history->writes[i].element == element))
			found |= BIT(i);
	return found & history->seen[node] & ~history->removed[node];
}

static const struct write *winner(const struct history *history, uint64_t writes)
{
	const struct write *best = NULL;

	for (; writes; writes &= writes - 1) {
		const struct write *write = &history->writes[__builtin_ctzll(writes)];

		if (!best || write->stamp > best->stamp ||
		    (write->stamp == best->stamp && write->node < best->node))
			best = write;
	}
	return best;
}

static void check_key(const struct history *history, unsigned node, unsigned key,
		      const brant_value *value)
{
	brant_data_type type = history->key_types[key];
	uint64_t writes = live(history, node, key, -1);
	int64_t sum = 0, number;

	if (type == BRANT_FLAG) {
		CHECK_EQUAL(brant_value_is_enabled(value), writes != 0);
	} else if (type == BRANT_LWWREGISTER) {
		CHECK_TEXT(writes ? value_text(value) : "",
			   writes ? words[winner(history, writes)->element] : "");
		CHECK_EQUAL(brant_value_bytes(value).data != NULL, writes != 0);
	} else if (type == BRANT_GSET || type == BRANT_ORSET) {
		for (unsigned i = 0; i < ELEMENTS; i++)
			CHECK_EQUAL(brant_value_contains(value, brant_text(words[i])),
				    live(history, node, key, i) != 0);
	} else {
		for (; writes; writes &= writes - 1)
			sum += history->writes[__builtin_ctzll(writes)].total;
		CHECK_EQUAL(brant_value_number(value, &number), 0);
		CHECK_EQUAL(number, sum);
	}
}

static void check_model(const struct history *history, unsigned node)
{
	brant_value value = crdt_value(history->replicas[node]);

	value_text(&value); /* Checks the counts. */
	if (!is_map(history->type)) {
		check_key(history, node, 0, &value);
		return;
	}
	for (unsigned key = 0; key < KEYS; key++) {
		brant_value inner = brant_value_at(&value, brant_text(words[key]));

		CHECK_EQUAL(brant_value_contains(&value, brant_text(words[key])),
			    live(history, node, key, -1) != 0);
		check_key(history, node, key, &inner);
	}
}

/** Choose a change for the write's key, and do it in the model. */
static brant_change model_change(struct history *history, struct write *write, uint64_t now_ns)
{
	uint64_t writes = live(history, write->node, write->key, -1);
	uint64_t *removed = &history->removed[write->node];
	const char *word = words[write->element];
	int64_t amount = 1 + roll(&history->seed, 9);

	if (write->type == BRANT_ORSET && chance(&history->seed, 40)) {
		*removed |= live(history, write->node, write->key, write->element);
		return REMOVE(word);
	}
	history->seen[write->node] |= BIT(history->count);
	if (write->type == BRANT_GSET || write->type == BRANT_ORSET)
		return ADD(word);
	if (write->type == BRANT_FLAG)
		return CHANGE(ENABLE, .amount = 0);
	if (write->type == BRANT_LWWREGISTER) {
		write->stamp = MAX(now_ns, writes ? winner(history, writes)->stamp + 1 : 1);
		*removed |= writes;
		return SET(word);
	}
	write->total = amount = write->type == BRANT_PNCOUNTER ? 2 * amount - 11 : amount;
	for (unsigned i = 0; i < history->count; i++)
		if (writes & BIT(i) && history->writes[i].node == write->node) {
			write->total += history->writes[i].total;
			*removed |= BIT(i);
		}
	return INCREMENT(amount);
}

static void write_something(struct history *history, unsigned node)
{
	unsigned *seed = &history->seed;
	unsigned key = is_map(history->type) ? roll(seed, KEYS) : 0;
	struct write *write = &history->writes[history->count];
	struct crdt_author author = { node + 1, roll(seed, 8) };
	struct crdt *before = replica_copy(history->replicas[node]);
	struct crdt *delta = replica(history->type);
	brant_change changes[2];
	size_t count = 0;

	*write = (struct write){ node, key, roll(seed, ELEMENTS), .type = history->key_types[key] };
	if ((is_map(history->type) || history->type == BRANT_ORSET) && chance(seed, 4)) {
		history->removed[node] |= history->seen[node];
		changes[count++] = CHANGE(CLEAR, .amount = 0);
	} else if (is_map(history->type) && chance(seed, 15)) {
		history->removed[node] |= live(history, node, key, -1);
		changes[count++] = REMOVE_KEY(words[key]);
	} else {
		if (history->type == BRANT_ORMAP)
			changes[count++] = AT(words[key], write->type);
		changes[count++] = model_change(history, write, author.now_ns);
		if (is_map(history->type))
			changes[0].key = brant_text(words[key]);
	}
	CHECK_EQUAL(crdt_update(history->replicas[node], changes, count, author, delta, NULL) >= 0,
		    true);
	crdt_update(history->twins[node], changes, count, author, history->gathered[node], NULL);
	REQUIRE(replicas_match(history->twins[node], history->replicas[node]));
	history->deltas[history->count++] = delta;
	send_to(before, delta);
	REQUIRE(replicas_match(before, history->replicas[node]));
}

static void repair(struct crdt *to, const struct crdt *from, size_t capacity)
{
	uint8_t summary[1024];
	size_t size = crdt_summarize(to, summary, capacity);

	send_to(to, replica_adopt(crdt_difference(from, summary, size)));
}

static struct crdt *join(const struct crdt *a, const struct crdt *b)
{
	struct crdt *both = replica_copy(a);

	REQUIRE(crdt_merge(both, b, NULL) >= 0);
	return both;
}

static void gossip(struct history *history, unsigned to, unsigned from)
{
	struct crdt *expected = join(history->replicas[to], history->replicas[from]);

	repair(history->replicas[to], history->replicas[from], roll(&history->seed, 1024));
	REQUIRE(replicas_match(history->replicas[to], expected));
	send_to(history->twins[to], history->replicas[from]);
	history->seen[to] |= history->seen[from];
	history->removed[to] |= history->removed[from];
}

static void play(struct history *history)
{
	static const brant_data_type leaves[] = { BRANT_GCOUNTER, BRANT_PNCOUNTER,   BRANT_GSET,
						  BRANT_ORSET,    BRANT_LWWREGISTER, BRANT_FLAG };
	static const brant_data_type values[BRANT_FLAG + 1] = {
		[BRANT_ORMULTIMAP] = BRANT_ORSET,
		[BRANT_LWWMAP] = BRANT_LWWREGISTER,
		[BRANT_PNCOUNTERMAP] = BRANT_PNCOUNTER,
	};
	unsigned *seed = &history->seed;

	for (unsigned key = 0; key < KEYS; key++)
		history->key_types[key] = history->type == BRANT_ORMAP ?
						  leaves[roll(seed, ARRAY_COUNT(leaves))] :
						  values[history->type] ?: history->type;
	for (unsigned node = 0; node < NODES; node++) {
		history->replicas[node] = replica(history->type);
		history->twins[node] = replica(history->type);
		history->gathered[node] = replica(history->type);
	}
	for (unsigned step = 0; step < STEPS; step++) {
		unsigned node = roll(seed, NODES);

		if (chance(seed, 25))
			gossip(history, node, roll(seed, NODES));
		else
			write_something(history, node);
		check_model(history, node);
	}
}

/** A node's replica, or a join of some deltas, which has holes. */
static struct crdt *any_state(struct history *history)
{
	struct crdt *state = replica(history->type);

	if (chance(&history->seed, 50))
		return history->replicas[roll(&history->seed, NODES)];
	for (unsigned i = 0; i < history->count; i++)
		if (chance(&history->seed, 40))
			send_to(state, history->deltas[i]);
	return state;
}

static void check_laws(struct history *history)
{
	struct crdt *a = any_state(history), *b = any_state(history), *c = any_state(history);
	struct crdt *repaired = replica_copy(a);

	REQUIRE(replicas_match(join(a, b), join(b, a)));
	REQUIRE(replicas_match(join(join(a, b), c), join(a, join(b, c))));
	CHECK_EQUAL(crdt_merge(replica_copy(a), a, NULL), 0);
	CHECK_EQUAL(crdt_merge(join(a, b), b, NULL), 0);
	repair(repaired, b, 1024);
	REQUIRE(replicas_match(repaired, join(a, b)));
}

static void check_deltas(struct history *history, const struct crdt *whole)
{
	struct crdt *built = replica(history->type);
	struct crdt **deltas = history->deltas;

	for (unsigned left = history->count; left; left--) {
		unsigned chosen = roll(&history->seed, left);
		struct crdt *delta = deltas[chosen];

		send_to(built, delta);
		send_to(built, deltas[roll(&history->seed, history->count)]);
		deltas[chosen] = deltas[left - 1];
		deltas[left - 1] = delta;
	}
	REQUIRE(replicas_match(built, whole));
	built = join(join(history->gathered[0], history->gathered[1]), history->gathered[2]);
	REQUIRE(replicas_match(built, whole));
}

/* Pieces this small hold a record or two, so that they end at every kind of place. */
static void check_pieces(struct history *history, const struct crdt *whole)
{
	struct crdt *built = replica_copy(any_state(history));
	uint8_t pieces[2 * STEPS][80];
	size_t sizes[2 * STEPS], count = 0;
	struct crdt_cursor cursor = { 0 };

	for (; !cursor.is_done; count++) {
		REQUIRE(count < ARRAY_COUNT(sizes));
		sizes[count] = crdt_encode(whole, &cursor, pieces[count], sizeof(pieces[0]));
		CHECK_EQUAL(
			crdt_merge_piece(replica_copy(whole), pieces[count], sizes[count], NULL),
			0);
	}
	for (; count; count--) {
		unsigned chosen = roll(&history->seed, count);

		REQUIRE(crdt_merge_piece(built, pieces[chosen], sizes[chosen], NULL) >= 0);
		memmove(pieces[chosen], pieces[count - 1], sizeof(pieces[0]));
		sizes[chosen] = sizes[count - 1];
	}
	REQUIRE(replicas_match(built, whole));
}

static void check_pruning(struct history *history, const struct crdt *whole)
{
	struct crdt *pruned = replica_copy(whole), *delta = replica(history->type);
	struct crdt_writer writer;
	char value[1024];

	snprintf(value, sizeof(value), "%s", text_of(whole));
	CHECK_EQUAL(crdt_prune(pruned, 1, 2, delta), 1);
	CHECK_EQUAL(crdt_prune(pruned, 1, 2, NULL), 0);
	CHECK_TEXT(text_of(pruned), value);
	REQUIRE(replicas_match(join(whole, delta), pruned));
	CHECK_EQUAL(crdt_merge(pruned, any_state(history), NULL), 0);

	REQUIRE(crdt_next_writer(pruned, 0, &writer) && writer.node == 1 && !writer.has_shares);
	CHECK_EQUAL(crdt_forget(pruned, 1), !writer.has_entries);
	CHECK_TEXT(text_of(pruned), value);
	REQUIRE(writer.has_entries || !crdt_next_writer(pruned, 0, &writer) || writer.node > 1);
}

/* The history at hand, which is still there at the end only if it failed. */
static brant_data_type running_type;

__attribute__((destructor)) static void name_the_failure(void)
{
	if (running_type)
		printf("%s fails\n", brant_data_type_name(running_type));
}

static void check_history(brant_data_type type, unsigned seed)
{
	struct history history = { .type = type, .seed = seed * 16 + type };
	unsigned failures = CU_get_number_of_failures();

	running_type = type;
	play(&history);
	for (unsigned i = 0; i < 3; i++)
		check_laws(&history);
	for (unsigned node = 1; node < NODES; node++)
		gossip(&history, 0, node);
	check_model(&history, 0);
	check_deltas(&history, history.replicas[0]);
	check_pieces(&history, history.replicas[0]);
	check_pruning(&history, history.replicas[0]);
	replicas_free();
	REQUIRE(CU_get_number_of_failures() == failures);
	running_type = 0;
}

TEST(every_type_obeys_the_laws_and_the_model)
{
	FOR_EACH_SEED(seed, .usual = SEEDS, .sanitized = SEEDS / 5)
		for (brant_data_type type = BRANT_GCOUNTER; type <= BRANT_FLAG; type++)
			check_history(type, seed);
}
