/* What a node measures of its own shards, for the coordinator and for surveys. */
#include "mgmt/placement/agent.h"

#define RANKING_WINDOW_NS BRANT_SECONDS(1)
#define RANKING_PATIENCE_NS BRANT_SECONDS(3)

/* A count of the messages for each id, which all who ask meanwhile share. */
struct ranking {
	struct askers askers;
	uint64_t begun_ns;
	uint64_t unheard; /* A bit for each lcore. */
	unsigned count;
	struct id_figure figures[RANKING_MAX];
};

static void askers_add(brant_ctx *ctx, struct askers *askers, const brant_msg *msg)
{
	if (askers->count == ASKERS_MAX)
		brant_unhandled(ctx);
	else
		askers->refs[askers->count++] = msg->sender;
}

static void askers_answer(brant_ctx *ctx, struct askers *askers, brant_letter letter)
{
	while (askers->count) {
		letter.to = askers->refs[--askers->count];
		brant_send(ctx, &letter);
	}
}

static void call_census(brant_ctx *ctx, struct ward *ward)
{
	ward->uncounted = every_lcore(ctx);
	census_of_shards(host_of(ctx), ward->kind);
}

static void end_ranking(brant_ctx *ctx, struct ward *ward)
{
	brant_free(ctx, ward->ranking);
	ward->ranking = NULL;
}

static void measure_busy_time(brant_ctx *ctx, struct agent *agent)
{
	brant_system *system = brant_system_of(ctx);
	uint64_t span_ns = MAX(brant_now(ctx) - agent->ticked_ns, 1);

	agent->ticked_ns = brant_now(ctx);
	for (unsigned i = 0; i < brant_system_lcores(system); i++) {
		uint64_t busy_ns = counter_read(&ctx_worker(system_lcore(system, i))->busy_ns);

		agent->busy_percent[i] = MIN(busy_ns - agent->busy_ns[i], span_ns) * 100 / span_ns;
		agent->busy_ns[i] = busy_ns;
	}
}

void gauges_tick(brant_ctx *ctx, struct agent *agent)
{
	measure_busy_time(ctx, agent);
	for (struct ward *ward = agent->wards; ward < agent->wards + agent->ward_count; ward++) {
		if (ward->ranking && brant_now(ctx) - ward->ranking->begun_ns > RANKING_PATIENCE_NS)
			end_ranking(ctx, ward);
		ward->is_rate_due = true;
		call_census(ctx, ward);
	}
}

/* @return Whether there was any load. */
static bool work_out_rates(brant_ctx *ctx, struct ward *ward)
{
	uint64_t span_ms = MAX((brant_now(ctx) - ward->rated_ns) / BRANT_MS(1), 1), sum = 0;

	for (struct gauge *at = ward->gauges; at < ward->gauges + ward->table->shards; at++) {
		at->rate = (at->messages * 1000 + span_ms / 2) / span_ms;
		at->messages = 0;
		sum += at->rate;
	}
	ward->rated_ns = brant_now(ctx);
	ward->is_rate_due = false;
	return sum;
}

static void send_figures(brant_ctx *ctx, struct agent *agent, struct ward *ward, bool has_load)
{
	const struct brant_placement_table *table = ward->table;
	struct brant_placement_figures *sheet =
		brant_alloc(ctx, sizeof(*sheet) + table->shards * sizeof(*sheet->figures));
	brant_letter letter = { .type = BRANT_ID(brant_placement_figures), .data = sheet };
	size_t count = 0;

	if (!sheet)
		return;
	memcpy(sheet->type, ward->kind->name, TYPE_NAME_BYTES);
	for (uint32_t i = 0; agent->self && table->version && i < table->shards; i++)
		if (place_incarnation(table->seats[i].owner) == agent->self->incarnation)
			sheet->figures[count++] =
				(struct shard_figure){ i, ward->gauges[i].entities,
						       ward->gauges[i].rate };
	letter.size = sizeof(*sheet) + count * sizeof(*sheet->figures);
	askers_answer(ctx, &ward->askers, letter);
	if (has_load && agent->self)
		agent_send(ctx, agent->view->members, letter);
	brant_free(ctx, sheet);
}

static void take_census(brant_ctx *ctx, struct agent *agent, struct ward *ward,
			const brant_msg *msg)
{
	const struct brant_region_census *census = brant_msg_data(msg);
	bool has_load;

	for (size_t i = 0; i < BRANT_TAIL_COUNT(msg, brant_region_census); i++) {
		struct gauge *gauge = &ward->gauges[census->figures[i].shard % ward->table->shards];

		gauge->entities = census->figures[i].entities;
		gauge->messages += census->figures[i].messages;
	}
	ward->uncounted &= ~lcore_bit(msg->sender.place);
	if (ward->uncounted)
		return;
	has_load = ward->is_rate_due && work_out_rates(ctx, ward);
	if (has_load || ward->askers.count)
		send_figures(ctx, agent, ward, has_load);
}

static void take_ranking(brant_ctx *ctx, struct ward *ward, const brant_msg *msg)
{
	const struct brant_region_ranking *part = brant_msg_data(msg);
	struct ranking *ranking = ward->ranking;

	if (!ranking || !(ranking->unheard & lcore_bit(msg->sender.place)))
		return;
	for (size_t i = 0; i < BRANT_TAIL_COUNT(msg, brant_region_ranking); i++) {
		struct id_figure *figure = ranking_insert(ranking->figures, &ranking->count,
							  part->figures[i].messages);

		if (figure)
			*figure = part->figures[i];
	}
	ranking->unheard &= ~lcore_bit(msg->sender.place);
	if (ranking->unheard)
		return;
	askers_answer(ctx, &ranking->askers,
		      (brant_letter){ .type = BRANT_ID(brant_placement_ranking),
				      .data = part->type,
				      .size = TYPE_NAME_BYTES,
				      .tail = ranking->figures,
				      .tail_size = ranking->count * sizeof(*ranking->figures) });
	end_ranking(ctx, ward);
}

static void begin_ranking(brant_ctx *ctx, const struct agent *agent, struct ward *ward)
{
	ward->ranking = brant_alloc(ctx, sizeof(*ward->ranking));
	if (!ward->ranking)
		return;
	*ward->ranking = (struct ranking){ .begun_ns = brant_now(ctx) };
	census_clear_ids(host_of(ctx), ward->kind);
	if (brant_schedule(ctx, &(brant_letter){ BRANT_BODY(brant_placement_review, 0),
						 .tag = TAG_FIRST_RANKING + (ward - agent->wards),
						 .delay_ns = RANKING_WINDOW_NS }) < 0)
		end_ranking(ctx, ward);
}

void gauges_close_ranking(brant_ctx *ctx, struct ward *ward)
{
	if (!ward->ranking)
		return;
	ward->ranking->unheard = every_lcore(ctx);
	census_of_ids(host_of(ctx), ward->kind);
}

static void take_probe(brant_ctx *ctx, const struct agent *agent, struct ward *ward,
		       const brant_msg *msg)
{
	const struct brant_placement_probe *probe = brant_msg_data(msg);

	if (!probe->is_for_ids) {
		askers_add(ctx, &ward->askers, msg);
		call_census(ctx, ward);
		return;
	}
	if (!ward->ranking)
		begin_ranking(ctx, agent, ward);
	if (ward->ranking)
		askers_add(ctx, &ward->ranking->askers, msg);
	else
		brant_unhandled(ctx);
}

bool gauges_receive(brant_ctx *ctx, struct agent *agent, const brant_msg *msg)
{
	bool is_local = host_is_local(host_of(ctx), msg->sender.place);
	bool is_probe = BRANT_AS(msg, brant_placement_probe);
	bool is_census = is_local && BRANT_AS(msg, brant_region_census);
	bool is_ranking = is_local && BRANT_AS(msg, brant_region_ranking);
	/* Each begins with its type. */
	struct ward *ward =
		is_probe || is_census || is_ranking ? wards_find(agent, brant_msg_data(msg)) : NULL;

	if (!ward)
		return false;
	if (is_probe)
		take_probe(ctx, agent, ward, msg);
	else if (is_census)
		take_census(ctx, agent, ward, msg);
	else
		take_ranking(ctx, ward, msg);
	return true;
}
