#include "tests/remoting/data/model.h"

#include <inttypes.h>

#define DEEDS_MAX 2048
#define LIVES_MAX 64
#define CONVERGENCE_NS BRANT_SECONDS(40)

BRANT_EMPTY_MESSAGE(act, 0x7500);

enum key {
	KEY_COUNT,
	KEY_TALLY, /* A count for each incarnation, so that one's losses hide no other's excess. */
	KEY_LOG,
	KEY_BAG,
	KEY_CART,
	KEY_LAST,
	KEY_DOOMED,
	KEYS,
};

static const struct {
	const char *name;
	brant_data_type type;
} keys[KEYS] = { { "count", BRANT_GCOUNTER }, { "tally", BRANT_PNCOUNTERMAP },
		 { "log", BRANT_GSET },       { "bag", BRANT_ORSET },
		 { "cart", BRANT_ORMAP },     { "last", BRANT_LWWREGISTER },
		 { "doomed", BRANT_FLAG } };

/* Its index is its tag, and the element or the register's value that it writes. */
static struct deed {
	enum key key;
	brant_consistency level;
	bool is_read;
	bool is_undoing; /* It removes `other`, or deletes the key. */
	bool has_succeeded;
	bool was_refused;
	uint8_t life;
	uint16_t other; /* The deed that undoes it, or that it undoes. */
	uint32_t replicas;
	uint64_t members;      /* The lives that may have taken part. */
	uint64_t began, ended; /* On a clock that ticks at each of these. */
	uint64_t began_ns, ended_ns;
} deeds[DEEDS_MAX];

struct model model;
static uint16_t deed_count;
static uint64_t ticks;
static uint64_t lives[LIVES_MAX];
static uint8_t life_count;

static uint8_t life_of(uint64_t incarnation)
{
	for (uint8_t i = 0; i < life_count; i++)
		if (lives[i] == incarnation)
			return i;
	REQUIRE(life_count < LIVES_MAX);
	lives[life_count] = incarnation;
	return life_count++;
}

static uint64_t members_of(brant_ctx *ctx, brant_member_status last)
{
	brant_member members[LIVES_MAX];
	int count = brant_members(ctx, members, LIVES_MAX);
	uint64_t set = 0;

	for (int i = 0; i < count; i++)
		set |= (uint64_t)(members[i].status <= last) << life_of(members[i].incarnation);
	return set;
}

static uint64_t survivors(brant_ctx *ctx)
{
	uint64_t running = 0;

	for (unsigned node = 0; node < fleet.count; node++)
		running |= fleet_node(node) ? 1ULL << life_of(fleet_incarnation(node)) : 0;
	return running & members_of(ctx, BRANT_MEMBER_UP);
}

/* What a value is judged for: a read, or the end of the run if `read` is NULL. */
struct sight {
	const struct deed *read;
	uint64_t survivors;
};

/* A write is excused only if so many members have gone that they could be all of its holders. */
static bool must_show(const struct deed *write, const struct sight *sight)
{
	const struct deed *read = sight->read;
	unsigned gone = __builtin_popcountll(write->members & ~sight->survivors);

	if (!write->has_succeeded || (read && write->ended > read->began))
		return false;
	if (read && write->life == read->life)
		return true;
	if (read && (read->level < BRANT_MAJORITY || write->level < BRANT_MAJORITY))
		return false;
	model.proofs += read != NULL;
	if (model.is_gentle || gone < write->replicas)
		return true;
	return !read && model.is_durable && write->level >= BRANT_MAJORITY;
}

static void condemn(const char *what, const struct deed *write, const struct sight *sight)
{
	const struct deed *read = sight->read ?: deeds;

	fleet_condemn("%s %s write %td (%" PRIx64 " at %" PRIu64 " ms, level %d, %u replicas); "
		      "read %td (%" PRIx64 " at %" PRIu64 " ms, level %d, %u replicas)",
		      keys[write->key].name, what, write - deeds, lives[write->life],
		      write->began_ns / BRANT_MS(1), write->level, write->replicas, read - deeds,
		      lives[read->life], read->began_ns / BRANT_MS(1), read->level, read->replicas);
}

#define FOR_WRITES(write, of_key)                                                       \
	for (const struct deed *write = deeds + 1; write < deeds + deed_count; write++) \
		if (write->key == (of_key) && !write->is_read)

/* With a @p life of -1, it counts the writes of all. */
static void judge_counter(enum key key, int life, brant_value value, const struct sight *sight)
{
	int64_t number = value.type ? number_of(value) : 0;
	int64_t least = 0, most = 0;

	FOR_WRITES(write, key)
	{
		if (life >= 0 && write->life != life)
			continue;
		least += must_show(write, sight);
		most += !write->was_refused;
	}
	if (number < least || number > most)
		fleet_condemn("%s (%" PRIx64 ") is %" PRId64 ", not from %" PRId64 " to %" PRId64
			      ", for %" PRIx64,
			      keys[key].name, life < 0 ? 0 : lives[life], number, least, most,
			      sight->read ? lives[sight->read->life] : 0);
}

static void judge_set(enum key key, brant_value set, const struct sight *sight)
{
	size_t known = 0;

	FOR_WRITES(write, key)
	{
		uint16_t element = write->is_undoing ? write->other : write - deeds;
		bool is_there = brant_value_contains(&set, (brant_bytes){ &element, 2 });

		known += is_there && !write->is_undoing && !write->was_refused;
		if (write->is_undoing ? is_there : !is_there && !write->other)
			if (must_show(write, sight))
				condemn("lacks", write, sight);
	}
	if (known != brant_value_count(&set))
		fleet_condemn("%s has an element that nobody added", keys[key].name);
}

static void judge_register(brant_value value, const struct sight *sight)
{
	brant_bytes bytes = brant_value_bytes(&value);
	uint16_t shown = 0;

	if (bytes.size == sizeof(shown))
		memcpy(&shown, bytes.data, sizeof(shown));
	FOR_WRITES(write, KEY_LAST)
	{
		bool is_older = deeds[shown].ended && deeds[shown].ended_ns < write->began_ns;

		if ((!shown || (is_older && deeds[shown].has_succeeded)) && must_show(write, sight))
			condemn("is older than", write, sight);
	}
}

static void judge_deletion(bool is_deleted, const struct sight *sight)
{
	bool may_be = false;

	FOR_WRITES(write, KEY_DOOMED)
	{
		may_be |= write->is_undoing;
		if (write->is_undoing && !is_deleted && must_show(write, sight))
			condemn("outlives", write, sight);
	}
	if (is_deleted && !may_be)
		fleet_condemn("a key is deleted, and nobody asked for it");
}

static void judge(enum key key, const struct brant_data_reply *reply, const struct sight *sight)
{
	brant_value value = brant_data_value(reply);

	if (key == KEY_COUNT)
		judge_counter(key, -1, value, sight);
	else if (key == KEY_TALLY)
		for (uint8_t life = 0; life < life_count; life++)
			judge_counter(key, life, brant_value_at(&value, (brant_bytes){ &life, 1 }),
				      sight);
	else if (key == KEY_LAST)
		judge_register(value, sight);
	else if (key == KEY_DOOMED)
		judge_deletion(reply->reason == BRANT_REASON_KEY_DELETED, sight);
	else
		judge_set(key,
			  key == KEY_CART ? brant_value_at(&value, brant_text("items")) : value,
			  sight);
}

/* A remove acts on what its node has seen, so each takes back an add of its own. */
static void choose_victim(struct deed *deed)
{
	for (struct deed *add = deed; --add > deeds;) {
		if (add->key != deed->key || add->life != deed->life || add->is_read ||
		    add->other || !add->has_succeeded || roll(2))
			continue;
		deed->is_undoing = true;
		deed->other = add - deeds;
		add->other = deed - deeds;
		return;
	}
}

static int send_write(brant_ctx *ctx, struct deed *deed, brant_data_request request)
{
	brant_change changes[] = { { BRANT_DATA_AT, brant_text("items"), .type = BRANT_ORSET },
				   { BRANT_DATA_ADD, .amount = 0 } };
	brant_change *change = &changes[1];
	uint16_t element = deed - deeds;

	if ((deed->key == KEY_BAG || deed->key == KEY_CART) && roll(3) == 0)
		choose_victim(deed);
	if (deed->key == KEY_DOOMED && roll(16) == 0) {
		deed->is_undoing = true;
		return brant_data_delete(ctx, &request);
	}
	change->value = (brant_bytes){ deed->is_undoing ? &deed->other : &element, 2 };
	if (deed->is_undoing)
		change->verb = BRANT_DATA_REMOVE;
	else if (deed->key == KEY_LAST)
		change->verb = BRANT_DATA_SET;
	else if (deed->key == KEY_DOOMED)
		*change = (brant_change){ .verb = BRANT_DATA_ENABLE };
	else if (deed->key <= KEY_TALLY)
		*change = (brant_change){ BRANT_DATA_INCREMENT, .amount = 1 };
	if (deed->key == KEY_TALLY)
		change->key = (brant_bytes){ &deed->life, 1 };
	request.type = keys[deed->key].type;
	request.changes = deed->key == KEY_CART ? changes : change;
	request.change_count = 1 + (deed->key == KEY_CART);
	return brant_data_update(ctx, &request);
}

static void begin_deed(brant_ctx *ctx)
{
	struct deed *deed = &deeds[deed_count];
	brant_data_request request = { .tag = deed_count++, .replicas = 0 };

	*deed = (struct deed){ .life = life_of(system_incarnation(brant_system_of(ctx))),
			       .began = ++ticks,
			       .began_ns = brant_now(ctx) };
	deed->key = roll(KEYS);
	deed->is_read = roll(2);
	deed->level = roll(2) ? BRANT_MAJORITY : roll(BRANT_ALL + 1);
	deed->members = 1ULL << deed->life | members_of(ctx, BRANT_MEMBER_DOWN);
	request.key = keys[deed->key].name;
	request.consistency = deed->level;
	request.replicas = deed->level == BRANT_N_REPLICAS ? 2 : 0;
	request.timeout_ns = BRANT_MS(100) << roll(7);
	if (deed->is_read ? brant_data_get(ctx, &request) : send_write(ctx, deed, request))
		deed->was_refused = true;
}

static void end_deed(brant_ctx *ctx, struct deed *deed, const struct brant_data_reply *reply)
{
	brant_reason reason = reply ? reply->reason : BRANT_REASON_TIMEOUT;

	if (deed->ended)
		fleet_condemn("request %td has a second outcome", deed - deeds);
	deed->ended = ++ticks;
	deed->ended_ns = brant_now(ctx);
	if (!reply)
		return;
	deed->replicas = reply->replicas;
	deed->members |= members_of(ctx, BRANT_MEMBER_DOWN);
	deed->has_succeeded = !reason;
	deed->was_refused = reason && !reply->is_applied;
	if (deed->is_read &&
	    (!reason || reason == BRANT_REASON_NO_SUCH_KEY || reason == BRANT_REASON_KEY_DELETED))
		judge(deed->key, reply, &(struct sight){ deed, survivors(ctx) });
}

static void scribe_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	(void)state;
	if (msg->type != BRANT_ID(act))
		end_deed(ctx, &deeds[brant_tag(ctx)], BRANT_AS(msg, brant_data_reply));
	else if (!model.is_quiet)
		for (unsigned left = roll(4); left && deed_count < DEEDS_MAX; left--)
			begin_deed(ctx);
}

static int scribe_begin(brant_ctx *ctx, void *state)
{
	(void)state;
	return brant_schedule(ctx, &(brant_letter){ .to = brant_self(ctx),
						    BRANT_BODY(act, 0),
						    .delay_ns = roll(model.pace_ns),
						    .period_ns = model.pace_ns });
}

static int scribes_start(brant_ctx *ctx)
{
	static const brant_actor_type scribe = { .name = "scribe",
						 .pre_start = scribe_begin,
						 .receive = scribe_receive };

	return brant_spawn(ctx, &scribe, &(brant_spawn_options){ .name = "scribe" }, NULL);
}

BRANT_MODULE(scribes, scribes_start);

void model_begin(void)
{
	model = (struct model){ 0 };
	deed_count = 1;
	life_count = 0;
}

void model_hurry(void)
{
	for (unsigned node = 0; node < fleet.count; node++)
		if (fleet_node(node) && on(node))
			brant_send(on(node),
				   &(brant_letter){ .path = "/user/scribe", BRANT_BODY(act, 0) });
}

void model_end(void)
{
	model.is_quiet = true;
	for (enum key key = 0; key < KEYS; key++) {
		if (!replicas_await(keys[key].name, BRANT_SECONDS(2)) &&
		    !replicas_await(keys[key].name, CONVERGENCE_NS))
			fleet_condemn("the replicas of %s stay apart", keys[key].name);
		GET(A, keys[key].name);
		REQUIRE(answer);
		judge(key, answer, &(struct sight){ NULL, survivors(on(A)) });
	}
	if (total_of(DATA_MALFORMED) || total_of(DATA_CONFLICTS))
		fleet_condemn("a replicator found fault with another's records");
	fleet_run(0);
}
