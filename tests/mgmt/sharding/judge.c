/* What must hold for the entities of trail.h, as seen from outside every node. */
#include <inttypes.h>
#include <stdio.h>

#include "actors/persistence/record.h"
#include "actors/ref.h"
#include "tests/mgmt/sharding/trail.h"

#define LIVES_MAX 512
#define STEPS_MAX 4096 /* To one entity. */

#define CONDEMN(entity, format, ...)                                                             \
	fleet_condemn("%s/%u " format, trail_type_of(entity)->actor->name, (entity) % TRAIL_IDS, \
		      ##__VA_ARGS__)

static unsigned sender_count;
static struct sender {
	unsigned node;
	bool is_leaving;
	struct flow {
		uint32_t sent;
		uint32_t promised; /* Sent before its node began to leave. */
		uint32_t highest;  /* That has been handled. */
	} flows[TRAIL_ENTITIES];
} senders[TRAIL_SENDERS_MAX];

static struct dossier {
	unsigned instance_count;
	unsigned life_count;
	bool has_stopped;     /* Its last instance. */
	struct tally handled; /* By any instance. */
	uint64_t acknowledged_count;
} dossiers[TRAIL_ENTITIES];

/* Only as much of these counts as the dossier says. */
static struct {
	brant_ref instances[LIVES_MAX];
	uint64_t recovered_counts[LIVES_MAX];
	struct mark {
		uint32_t sender;
		uint32_t number;
	} steps[STEPS_MAX];
	uint64_t acknowledged[STEPS_MAX + 1]; /* A digest for each count, or 0. */
} lists[TRAIL_ENTITIES];

void judge_begin(void)
{
	sender_count = 0;
	memset(dossiers, 0, sizeof(dossiers));
}

static bool has_room(uint64_t count, uint64_t most)
{
	if (count >= most)
		fleet_condemn("the judge has no room for over %" PRIu64, most);
	return count < most;
}

unsigned judge_add_sender(unsigned node)
{
	if (!has_room(sender_count, TRAIL_SENDERS_MAX))
		return 0;
	senders[sender_count] = (struct sender){ .node = node };
	return sender_count++;
}

uint32_t judge_next_number(unsigned sender, unsigned entity)
{
	return senders[sender].flows[entity].sent + 1;
}

void judge_note_sent(unsigned sender, unsigned entity)
{
	senders[sender].flows[entity].sent++;
	senders[sender].flows[entity].promised += !senders[sender].is_leaving;
}

void judge_note_leaving(unsigned node)
{
	for (unsigned i = 0; i < sender_count; i++)
		senders[i].is_leaving |= senders[i].node == node;
}

static void note_instance(brant_ctx *ctx, unsigned entity)
{
	struct dossier *dossier = &dossiers[entity];
	brant_ref *instances = lists[entity].instances, self = brant_self(ctx);
	unsigned count = dossier->instance_count;

	if ((count && brant_ref_equal(instances[count - 1], self)) || !has_room(count, LIVES_MAX))
		return;
	for (unsigned i = 0; i < count; i++)
		if (brant_ref_equal(instances[i], self))
			CONDEMN(entity, "runs at %" PRIx64 " after its successor at %" PRIx64,
				self.place, trail.places[entity]);
	if (count && entity < TRAIL_DIARIST && !dossier->has_stopped &&
	    (trail.is_gentle ||
	     place_incarnation(self.place) == place_incarnation(trail.places[entity])))
		CONDEMN(entity, "runs at %" PRIx64 " before it has stopped at %" PRIx64, self.place,
			trail.places[entity]);
	instances[dossier->instance_count++] = self;
	dossier->has_stopped = false;
	trail.moves += count && trail.places[entity] != self.place;
	trail.places[entity] = self.place;
}

void judge_stop(brant_ctx *ctx, unsigned entity)
{
	struct dossier *dossier = &dossiers[entity];

	dossier->has_stopped |=
		dossier->instance_count &&
		brant_ref_equal(lists[entity].instances[dossier->instance_count - 1],
				brant_self(ctx));
}

void judge_recovery(brant_ctx *ctx, unsigned entity, const struct tally *state)
{
	struct dossier *dossier = &dossiers[entity];

	note_instance(ctx, entity);
	if (has_room(dossier->life_count, LIVES_MAX))
		lists[entity].recovered_counts[dossier->life_count++] = state->count;
}

static void note_number(unsigned entity, const struct step *step)
{
	struct flow *flow = &senders[step->sender].flows[entity];
	struct dossier *dossier = &dossiers[entity];
	struct mark *steps = lists[entity].steps;

	if (trail.is_gentle && step->number != flow->highest + 1)
		CONDEMN(entity, "has step %u of sender %u on n%u after step %u", step->number,
			step->sender, senders[step->sender].node, flow->highest);
	for (uint64_t i = 0; step->number <= flow->highest && i < dossier->handled.count; i++)
		if (steps[i].sender == step->sender && steps[i].number == step->number)
			CONDEMN(entity, "has step %u of sender %u twice", step->number,
				step->sender);
	flow->highest = MAX(flow->highest, step->number);
	if (!has_room(dossier->handled.count, STEPS_MAX))
		return;
	steps[dossier->handled.count] = (struct mark){ step->sender, step->number };
	dossier->handled = tally_after(dossier->handled, step);
}

uint32_t judge_step(brant_ctx *ctx, unsigned entity, const struct tally *state,
		    const struct step *step)
{
	struct dossier *dossier = &dossiers[entity];

	note_instance(ctx, entity);
	if (step->id != entity % TRAIL_IDS)
		CONDEMN(entity, "has a step for %u", step->id);
	if (trail.is_gentle && memcmp(state, &dossier->handled, sizeof(*state)) != 0)
		CONDEMN(entity, "knows of %" PRIu64 " steps, and has had %" PRIu64, state->count,
			dossier->handled.count);
	if (step->number) {
		note_number(entity, step);
		trail.handled++;
		trail.longest_wait_ns = MAX(trail.longest_wait_ns, brant_now(ctx) - step->sent_ns);
	}
	return dossier->life_count;
}

void judge_acknowledgement(const struct milepost *milepost)
{
	unsigned entity = milepost->entity;
	struct dossier *dossier = &dossiers[entity];
	uint64_t *digests = lists[entity].acknowledged, count = milepost->tally.count;

	if (!has_room(count, STEPS_MAX))
		return;
	while (dossier->acknowledged_count < count)
		digests[++dossier->acknowledged_count] = 0;
	if (digests[count])
		CONDEMN(entity, "has acknowledged two writes as event %" PRIu64, count);
	digests[count] = milepost->tally.digest;
}

struct reading {
	unsigned entity;
	struct tally tally;
};

static bool read_event(void *argument, const brant_stored *stored)
{
	struct reading *reading = argument;
	unsigned entity = reading->entity;
	const struct dossier *dossier = &dossiers[entity];
	uint64_t count = reading->tally.count + 1;
	struct step step;

	memcpy(&step, (const char *)stored->bytes.data + sizeof(struct record), sizeof(step));
	reading->tally = tally_after(reading->tally, &step);
	if (stored->sequence != count)
		CONDEMN(entity, "has no event %" PRIu64, count);
	if (count <= dossier->acknowledged_count && lists[entity].acknowledged[count] &&
	    lists[entity].acknowledged[count] != reading->tally.digest)
		CONDEMN(entity, "acknowledged another history up to event %" PRIu64, count);
	for (unsigned later = step.life; later < dossier->life_count; later++)
		if (lists[entity].recovered_counts[later] < count)
			CONDEMN(entity, "committed event %" PRIu64 " after its successor's claim",
				count);
	return true;
}

static void judge_history(unsigned entity, struct tally answer)
{
	const struct store *store = &machine(A)->journal.faulty.inner;
	struct reading reading = { .entity = entity };
	brant_error error;
	char id[32];

	sprintf(id, "diarist/%u", entity % TRAIL_IDS);
	REQUIRE(store->backend->replay(store->self, (brant_bytes){ id, strlen(id) }, 1, UINT64_MAX,
				       UINT64_MAX, read_event, &reading, &error) == 0);
	if (reading.tally.count < dossiers[entity].acknowledged_count)
		CONDEMN(entity, "has lost the acknowledged event %" PRIu64,
			dossiers[entity].acknowledged_count);
	if (memcmp(&reading.tally, &answer, sizeof(answer)) != 0)
		CONDEMN(entity, "knows of %" PRIu64 " events, and the journal of %" PRIu64,
			answer.count, reading.tally.count);
}

void judge_outcome(unsigned entity, struct tally answer)
{
	for (unsigned i = 0; trail.is_gentle && i < sender_count; i++)
		if (senders[i].flows[entity].highest < senders[i].flows[entity].promised)
			CONDEMN(entity, "never had step %u of sender %u on n%u",
				senders[i].flows[entity].highest + 1, i, senders[i].node);
	if (entity >= TRAIL_DIARIST)
		judge_history(entity, answer);
}
