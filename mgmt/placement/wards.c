/* The agent's work for its own node: from the coordinator's tables to the lcores, and back. */
#include "actors/persistence/journal.h"
#include "actors/threads/dispatcher.h"
#include "mgmt/placement/agent.h"

struct ward *wards_find(struct agent *agent, const char name[TYPE_NAME_BYTES])
{
	for (unsigned i = 0; i < agent->ward_count; i++)
		if (strncmp(agent->wards[i].kind->name, name, TYPE_NAME_BYTES) == 0)
			return &agent->wards[i];
	return NULL;
}

/* A founder whose seeds name others is only the first of its cluster. */
static bool is_alone(brant_ctx *ctx, const struct agent *agent)
{
	return agent->view->count <= 1 && !brant_system_of(ctx)->config.sharding.expects_others;
}

static bool may_host(const struct agent *agent, const brant_entity_type *type)
{
	return !type->is_proxy && brant_member_has_role(agent->self, type->role);
}

static brant_reason find_refusal(brant_ctx *ctx, const struct agent *agent, const struct ward *ward)
{
	struct journal_status journal;

	if (ward->other_shards)
		return BRANT_REASON_OTHER_SHARDS;
	journal_read_status(brant_system_of(ctx), &journal);
	if (kind_is_persistent(ward->kind) && agent->self && may_host(agent, &ward->kind->type) &&
	    !is_alone(ctx, agent) && !(journal.backend && journal.backend->is_shared))
		return BRANT_REASON_LOCAL_JOURNAL;
	return BRANT_REASON_NONE;
}

static void note_refusal(brant_ctx *ctx, struct ward *ward, brant_reason refusal)
{
	if (refusal == ward->refusal)
		return;
	ward->refusal = refusal;
	if (refusal == BRANT_REASON_OTHER_SHARDS)
		brant_log(
			ctx, BRANT_ERROR,
			"the cluster has %u shards of %s and this node has %u, so it serves none; "
			"give it the same number, or stop every node with that type",
			ward->other_shards, ward->kind->name, ward->kind->type.shards);
	if (refusal == BRANT_REASON_LOCAL_JOURNAL)
		brant_log(
			ctx, BRANT_ERROR,
			"%s is persistent, and no other member could read this node's journal "
			"after a move or a crash, so it is refused; give every node one --journal "
			"postgresql:// URL, or run one node with no other seed",
			ward->kind->name);
}

static struct seat own_seat(const struct agent *agent, struct seat seat)
{
	const brant_member *owner = agent_member(agent, place_incarnation(seat.owner));

	seat.is_held = seat.owner &&
		       (!owner || !owner->is_reachable || owner->status >= BRANT_MEMBER_EXITING);
	seat.owner = owner ? seat.owner : 0;
	return seat;
}

static void publish(brant_ctx *ctx, struct agent *agent, struct ward *ward)
{
	brant_system *system = brant_system_of(ctx);
	uint32_t count = ward->table->version ? ward->table->shards : 0;
	struct seating *seating = brant_alloc(ctx, seating_bytes(count));

	note_refusal(ctx, ward, find_refusal(ctx, agent, ward));
	agent->has_news = ward->is_unpublished = true;
	if (!seating)
		return;
	*seating = (struct seating){ system_incarnation(system), ++ward->edition, ward->refusal,
				     count };
	for (uint32_t i = 0; i < count; i++)
		seating->seats[i] = own_seat(agent, ward->table->seats[i]);
	ward->is_unpublished = !seating_publish(host_of(ctx), ward->kind, seating);
	ward->unsettled = every_lcore(ctx);
	ward->has_waiting = false;
	brant_free(ctx, seating);
}

static void add_ward(brant_ctx *ctx, struct agent *agent, struct kind *kind)
{
	uint32_t shards = kind->type.shards;
	size_t table_bytes = sizeof(struct brant_placement_table) + shards * sizeof(struct seat);
	size_t bytes = table_bytes + shards * (sizeof(uint64_t) + sizeof(struct gauge));
	char *memory = brant_alloc(ctx, bytes);
	struct ward *ward = &agent->wards[agent->ward_count];

	if (!memory)
		return;
	memset(memory, 0, bytes);
	*ward = (struct ward){ kind, (void *)memory, .arrived = (void *)(memory + table_bytes),
			       .is_unpublished = true, .rated_ns = brant_now(ctx) };
	ward->gauges = (void *)(ward->arrived + shards);
	ward->table->shards = shards;
	agent->ward_count++;
}

void wards_review(brant_ctx *ctx, struct agent *agent)
{
	unsigned index = 0;

	for (struct kind *kind; (kind = kinds_next(brant_system_of(ctx), &index));)
		if (!wards_find(agent, kind->name))
			add_ward(ctx, agent, kind);
	/* An lcore that had no memory for its region has not answered. */
	for (struct ward *ward = agent->wards; ward < agent->wards + agent->ward_count; ward++)
		if (ward->is_unpublished ||
		    (ward->unsettled && ward->edition == ward->reviewed_edition))
			publish(ctx, agent, ward);
		else
			ward->reviewed_edition = ward->edition;
}

void wards_follow_view(brant_ctx *ctx, struct agent *agent, bool has_left)
{
	for (struct ward *ward = agent->wards; ward < agent->wards + agent->ward_count; ward++) {
		if (has_left) {
			ward->table->version = ward->settled = ward->other_shards = 0;
			memset(ward->arrived, 0, ward->table->shards * sizeof(uint64_t));
		}
		publish(ctx, agent, ward);
	}
}

static void take_table(brant_ctx *ctx, struct agent *agent,
		       const struct brant_placement_table *table, size_t seat_count)
{
	struct ward *ward = wards_find(agent, table->type);

	if (!ward)
		return;
	if (table->shards != ward->table->shards) {
		if (ward->other_shards == table->shards)
			return;
		ward->other_shards = table->shards;
	} else if (seat_count == table->shards && table->version > ward->table->version &&
		   table->version <= VERSION_MAX && seats_are_sound(table->seats, seat_count)) {
		ward->other_shards = 0;
		memcpy(ward->table, table, sizeof(*table) + seat_count * sizeof(struct seat));
	} else {
		agent->has_news = true; /* The coordinator has missed a report. */
		return;
	}
	publish(ctx, agent, ward);
}

static void take_settled(struct agent *agent, const struct brant_region_settled *settled,
			 uint64_t place)
{
	struct ward *ward = wards_find(agent, settled->type);

	if (!ward || settled->edition != ward->edition || ward->is_unpublished)
		return;
	ward->unsettled &= ~lcore_bit(place);
	ward->has_waiting |= settled->waiting != 0;
	if (ward->unsettled)
		return;
	agent->has_news |= ward->settled != ward->table->version;
	ward->settled = ward->table->version;
}

bool wards_receive(brant_ctx *ctx, struct agent *agent, const brant_msg *msg)
{
	const struct brant_placement_table *table = BRANT_AS(msg, brant_placement_table);
	const struct brant_region_settled *settled = BRANT_AS(msg, brant_region_settled);
	const struct brant_shard_arrived *arrived = BRANT_AS(msg, brant_shard_arrived);
	struct ward *ward = arrived ? wards_find(agent, arrived->type) : NULL;

	if (table) {
		take_table(ctx, agent, table, BRANT_TAIL_COUNT(msg, brant_placement_table));
	} else if (!host_is_local(host_of(ctx), msg->sender.place)) {
		return false;
	} else if (settled) {
		take_settled(agent, settled, msg->sender.place);
	} else if (ward && arrived->shard < ward->table->shards) {
		ward->arrived[arrived->shard] = arrived->since;
		agent->has_news = true;
	}
	return table || settled || arrived;
}

static bool awaits_opening(const struct ward *ward, uint32_t shard)
{
	const struct seat *seat = &ward->table->seats[shard];

	return seat->phase != SEAT_OPEN && !seat_is_closing(seat) &&
	       ward->arrived[shard] == seat->since;
}

static uint64_t hosting_lcores(brant_ctx *ctx, const struct agent *agent, const struct ward *ward)
{
	if (ward->refusal || !may_host(agent, &ward->kind->type))
		return 0;
	return dispatcher_default_lcores(brant_system_of(ctx));
}

static bool keeps_state(const struct kind *kind)
{
	return kind->type.is_flat || kind->type.save || kind_is_persistent(kind) ||
	       !kind->type.actor->state_size;
}

static uint8_t *write_section(brant_ctx *ctx, const struct agent *agent, const struct ward *ward,
			      bool with_table, uint8_t *to)
{
	const struct brant_placement_table *table = ward->table;
	struct report_section *section = (void *)to;
	struct arrival *arrivals = (void *)(section + 1);
	uint8_t *end;

	*section =
		(struct report_section){ .shards = table->shards,
					 .lcores = hosting_lcores(ctx, agent, ward),
					 .version = table->version,
					 .settled = ward->settled,
					 .flags = keeps_state(ward->kind) ? SECTION_KEEPS_STATE : 0,
					 .seat_count =
						 with_table && table->version ? table->shards : 0 };
	memcpy(section->type, ward->kind->name, TYPE_NAME_BYTES);
	for (uint32_t i = 0; table->version && i < table->shards; i++)
		if (awaits_opening(ward, i))
			arrivals[section->arrival_count++] =
				(struct arrival){ ward->arrived[i], i };
	end = mempcpy(arrivals + section->arrival_count, table->seats,
		      section->seat_count * sizeof(struct seat));
	section->size = end - to;
	return end;
}

void wards_report(brant_ctx *ctx, struct agent *agent, bool with_tables)
{
	size_t most = sizeof(struct brant_placement_report);
	struct brant_placement_report *report;
	uint8_t *end;

	for (unsigned i = 0; i < agent->ward_count; i++)
		most += sizeof(struct report_section) +
			agent->wards[i].table->shards *
				(sizeof(struct arrival) + (with_tables ? sizeof(struct seat) : 0));
	report = brant_alloc(ctx, most);
	if (!report)
		return;
	*report = (struct brant_placement_report){
		.app_version = brant_system_of(ctx)->config.sharding.app_version,
		.flags = (with_tables ? REPORT_HAS_TABLES : 0) |
			 (agent->is_draining || agent->is_leaving ? REPORT_IS_DRAINING : 0) |
			 (agent->is_leaving ? REPORT_IS_LEAVING : 0),
	};
	memcpy(report->busy_percent, agent->busy_percent, sizeof(report->busy_percent));
	end = report->sections;
	for (unsigned i = 0; i < agent->ward_count; i++)
		end = write_section(ctx, agent, &agent->wards[i], with_tables, end);
	agent_send(ctx, agent->view->members,
		   (brant_letter){ .type = BRANT_ID(brant_placement_report),
				   .data = report,
				   .size = end - (uint8_t *)report });
	brant_free(ctx, report);
	agent->has_news = false;
	agent->reported_to = agent->view->members[0].incarnation;
}

static bool is_own(const struct agent *agent, const struct seat *seat)
{
	return place_incarnation(seat->owner) == agent->self->incarnation ||
	       place_incarnation(seat->target) == agent->self->incarnation;
}

uint32_t ward_count_shards(const struct agent *agent, const struct ward *ward)
{
	const struct brant_placement_table *table = ward->table;
	uint32_t count = 0;

	for (uint32_t i = 0; agent->self && table->version && i < table->shards; i++)
		count += is_own(agent, &table->seats[i]);
	return count;
}

static bool is_empty(const struct agent *agent, const struct ward *ward)
{
	const struct brant_placement_table *table = ward->table;
	bool may_open = !(table->flags & TABLE_HAS_NO_HEIR), has_closed = false;

	if (!table->version || ward->refusal)
		return true;
	for (uint32_t i = 0; i < table->shards; i++) {
		const struct seat *seat = &table->seats[i];

		if (is_own(agent, seat) &&
		    (!seat_is_closing(seat) || ward->arrived[i] != seat->since))
			return false;
		has_closed |= is_own(agent, seat);
		may_open |= seat->phase != SEAT_OPEN && !seat_is_closing(seat);
	}
	/* What waits for a closed shard would wait for this very node to go. */
	return !ward->unsettled && !(ward->has_waiting && may_open && !has_closed);
}

bool wards_are_empty(const struct agent *agent)
{
	for (unsigned i = 0; agent->self && i < agent->ward_count; i++)
		if (!is_empty(agent, &agent->wards[i]))
			return false;
	return true;
}
