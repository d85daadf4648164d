#include "tests/actors/puppet.h"

#include <inttypes.h>
#include <stdio.h>

static struct puppet puppets[256];
static unsigned cast_count;
static _Atomic unsigned stop_count;
static pthread_mutex_t trace_lock = PTHREAD_MUTEX_INITIALIZER;

void puppet_note(struct puppet *puppet, const char *format, ...)
{
	char word[256];
	va_list arguments;
	size_t size;

	va_start(arguments, format);
	vsnprintf(word, sizeof(word), format, arguments);
	va_end(arguments);
	pthread_mutex_lock(&trace_lock);
	size = strlen(puppet->trace);
	if (size + 1 + strlen(word) < sizeof(puppet->trace))
		sprintf(puppet->trace + size, "%s%s", size ? " " : "", word);
	pthread_mutex_unlock(&trace_lock);
}

const char *puppet_take_trace(struct rig *rig, struct puppet *puppet)
{
	static char taken[sizeof(puppet->trace)];

	rig_settle(rig);
	pthread_mutex_lock(&trace_lock);
	memcpy(taken, puppet->trace, sizeof(taken));
	puppet->trace[0] = '\0';
	pthread_mutex_unlock(&trace_lock);
	return taken;
}

static const char *name_of(brant_ref ref)
{
	for (unsigned i = 0; i < ARRAY_COUNT(puppets); i++)
		if (brant_ref_equal(puppets[i].ref, ref))
			return puppets[i].role.name;
	return "?";
}

static void note_event(struct puppet *puppet, const brant_msg *msg)
{
	static const char *const steps[] = { "",        "started",   "failed",
					     "resumed", "restarted", "stopped" };
	const struct brant_dead_letter *dead = BRANT_AS(msg, brant_dead_letter);
	const struct brant_life_cycle *life = BRANT_AS(msg, brant_life_cycle);

	if (dead)
		puppet_note(puppet, "%s:%.*s", brant_reason_name(dead->reason),
			    (int)BRANT_TAIL_COUNT(msg, brant_dead_letter), dead->path);
	else if (life)
		puppet_note(puppet, "%s:%.*s", steps[life->step],
			    (int)BRANT_TAIL_COUNT(msg, brant_life_cycle), life->path);
	else
		puppet_note(puppet, "%" PRIu32 "B", msg->size);
}

static void note_message(brant_ctx *ctx, struct puppet *puppet, const brant_msg *msg)
{
	const struct brant_terminated *terminated = BRANT_AS(msg, brant_terminated);
	const struct brant_ask_failed *failed = BRANT_AS(msg, brant_ask_failed);
	const struct brant_identity *identity = BRANT_AS(msg, brant_identity);
	const struct number *number = BRANT_AS(msg, number);
	char tag[32] = "";

	if (brant_tag(ctx))
		snprintf(tag, sizeof(tag), "#%" PRIu64, brant_tag(ctx));
	if (number)
		puppet_note(puppet, "%" PRIu64 "%s", number->value, tag);
	else if (terminated)
		puppet_note(puppet, "terminated:%s%s", name_of(terminated->actor), tag);
	else if (failed)
		puppet_note(puppet, "%s%s", brant_reason_name(failed->reason), tag);
	else if (identity)
		puppet_note(puppet, "identity:%s%s", name_of(identity->actor), tag);
	else if (msg->type == BRANT_ID(brant_receive_timeout))
		puppet_note(puppet, "idle");
	else
		note_event(puppet, msg);
}

void puppet_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	struct puppet_state *self = state;
	struct puppet *puppet = self->puppet;
	const struct number *number = BRANT_AS(msg, number);
	const struct cue *cue = BRANT_AS(msg, cue);

	if (cue) {
		puppet->result = cue->deed(ctx, self, cue);
		return;
	}
	puppet->sender = msg->sender;
	puppet->payload = brant_msg_data(msg);
	self->sum += number ? number->value : 0;
	note_message(ctx, puppet, msg);
	if (number && puppet->role.answers)
		BRANT_REPLY(ctx, number, number->value);
	if (msg->type == BRANT_ID(go) ||
	    (msg->type == BRANT_ID(brant_terminated) && puppet->role.ignores_deaths))
		brant_unhandled(ctx);
}

static struct puppet *puppet_of(void *state)
{
	return ((struct puppet_state *)state)->puppet;
}

static int start_as(struct puppet *puppet, const char *hook)
{
	puppet_note(puppet, "%s", hook);
	if (!puppet->role.failing_starts)
		return 0;
	puppet->role.failing_starts--;
	return -EIO;
}

static int pre_start(__attribute__((unused)) brant_ctx *ctx, void *state)
{
	return start_as(puppet_of(state), "start");
}

static void post_stop(__attribute__((unused)) brant_ctx *ctx, void *state)
{
	puppet_of(state)->stop_order = ++stop_count;
	puppet_note(puppet_of(state), "stop");
}

static void pre_restart(__attribute__((unused)) brant_ctx *ctx, void *state,
			const brant_failure *cause)
{
	puppet_note(puppet_of(state), "pre_restart:%d", cause->code);
}

static int post_restart(__attribute__((unused)) brant_ctx *ctx, void *state,
			const brant_failure *cause)
{
	puppet_of(state)->cause = *cause;
	return start_as(puppet_of(state), "post_restart");
}

static int spawn(brant_ctx *ctx, struct puppet *puppet)
{
	brant_spawn_options options = puppet->role.options;

	options.name = puppet->role.name;
	options.state = &(struct puppet_state){ puppet, 0 };
	options.placement = options.placement ?: BRANT_PLACE_WORKER;
	options.worker = puppet->role.worker;
	return brant_spawn(ctx, &puppet->type, &options, &puppet->ref);
}

static DEED(spawns)
{
	return spawn(ctx, cue->other);
}

struct puppet *puppet_cast(struct rig *rig, const struct role *role)
{
	struct puppet *puppet = &puppets[cast_count++ % ARRAY_COUNT(puppets)];

	*puppet = (struct puppet){
		.role = *role,
		.type = { .name = "puppet",
			  .state_size = sizeof(struct puppet_state),
			  .receive = puppet_receive,
			  .pre_start = pre_start,
			  .post_stop = post_stop,
			  .pre_restart = role->has_restart_hooks ? pre_restart : NULL,
			  .post_restart = role->has_restart_hooks ? post_restart : NULL,
			  .keeps_children = role->keeps_children,
			  .supervision = role->supervision,
			  .priority = role->priority },
	};
	REQUIRE((role->parent ? ACT(rig, role->parent, spawns, .other = puppet)
			      : spawn(rig->ctx, puppet)) == 0);
	if (!role->failing_starts)
		CHECK_TRACE(rig, puppet, "start");
	return puppet;
}

int puppet_act(struct rig *rig, struct puppet *puppet, const struct cue *cue)
{
	REQUIRE(brant_tell(rig->ctx, puppet->ref, BRANT_ID(cue), cue, sizeof(*cue)) == 0);
	rig_settle(rig);
	return puppet->result;
}

void tell_number(struct rig *rig, const struct puppet *puppet, uint64_t value)
{
	REQUIRE(BRANT_TELL(rig->ctx, puppet->ref, number, value) == 0);
}

DEED(sends)
{
	return brant_send(ctx, &cue->letter);
}

DEED(asks)
{
	return brant_ask(ctx, &cue->letter);
}

DEED(schedules)
{
	return brant_schedule(ctx, &cue->letter);
}

DEED(stops_gracefully)
{
	return brant_stop_gracefully(ctx, &cue->letter);
}

DEED(cancels)
{
	return brant_cancel(ctx, cue->n);
}

DEED(watches)
{
	return brant_watch(ctx, cue->ref);
}

DEED(unwatches)
{
	return brant_unwatch(ctx, cue->ref);
}

DEED(subscribes)
{
	return brant_subscribe(ctx, cue->n);
}

DEED(fails)
{
	return brant_fail(ctx, (int)cue->n, "told to, with %d", (int)cue->n);
}

DEED(fails_fatally)
{
	return brant_fail_fatally(ctx, (int)cue->n, "told to");
}

DEED(sums)
{
	return (int)state->sum;
}

DEED(counts_children)
{
	return brant_children(ctx, NULL, 0);
}

RECEIVE(stash_numbers)
{
	if (msg->type == BRANT_ID(cue))
		puppet_receive(ctx, state, msg);
	else
		puppet_of(state)->result = brant_stash(ctx);
}

DEED(starts_stashing)
{
	return brant_become(ctx, stash_numbers);
}

DEED(unstashes)
{
	brant_unbecome(ctx);
	return brant_unstash(ctx, cue->n);
}

DEED(bursts)
{
	int rc = 0;

	for (uint64_t i = 1; rc == 0 && i <= cue->n; i++)
		rc = BRANT_TELL(ctx, cue->ref, number, i);
	return rc;
}
