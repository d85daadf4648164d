/* A question for all the owners of a type's shards, whose answers make one list. */
#include <errno.h>
#include <stdlib.h>

#include "mgmt/placement/agent.h"

#define SHARDS_PATIENCE_NS BRANT_SECONDS(2)
#define IDS_PATIENCE_NS BRANT_SECONDS(3)

_Static_assert(OPERATOR_TOP_MAX <= RANKING_MAX, "one lcore may have all the hottest ids");

struct survey {
	brant_ref asker;
	uint32_t top;
	unsigned unheard;
	uint64_t silent;
	size_t count;
	struct brant_shard_row *shards; /* One of these two is behind the survey. */
	struct hot_row *ids;            /* With room for one more ranking. */
};

static int compare_shards(const void *a, const void *b)
{
	const struct brant_shard_row *left = a, *right = b;

	return COMPARE(right->load, left->load)             ?:
		       COMPARE(right->entities, left->entities) ?:
								  COMPARE(left->shard, right->shard);
}

static int compare_ids(const void *a, const void *b)
{
	const struct hot_row *left = a, *right = b;

	return COMPARE(right->load, left->load) ?: strcmp(left->id, right->id);
}

static void finish(brant_ctx *ctx, struct survey **slot)
{
	struct survey *survey = *slot;
	brant_letter letter = { .to = survey->asker,
				.type = BRANT_ID(brant_hot_list),
				.data = &survey->silent,
				.size = sizeof(survey->silent),
				.tail = survey + 1,
				.tail_size = survey->count * sizeof(*survey->ids) };
	int rc;

	if (survey->shards) {
		if (survey->top)
			qsort(survey->shards, survey->count, sizeof(*survey->shards),
			      compare_shards);
		letter.type = BRANT_ID(brant_shard_list);
		letter.tail_size =
			MIN(survey->top ?: survey->count, survey->count) * sizeof(*survey->shards);
	}
	rc = brant_send(ctx, &letter);
	if (rc < 0)
		desk_refuse(ctx, survey->asker, -ENOBUFS, "the list cannot be sent: %s",
			    strerror(-rc));
	brant_free(ctx, survey);
	*slot = NULL;
}

static bool owns_any(const struct ward *ward, const brant_member *member)
{
	for (uint32_t i = 0; ward->table->version && i < ward->table->shards; i++)
		if (place_incarnation(ward->table->seats[i].owner) == member->incarnation)
			return true;
	return false;
}

static void probe_owners(brant_ctx *ctx, struct agent *agent, const struct ward *ward,
			 unsigned slot)
{
	struct survey *survey = agent->surveys[slot];
	struct brant_placement_probe probe = { .is_for_ids = survey->ids != NULL };
	brant_letter letter = { .type = BRANT_ID(brant_placement_probe),
				.data = &probe,
				.size = sizeof(probe),
				.timeout_ns = survey->ids ? IDS_PATIENCE_NS : SHARDS_PATIENCE_NS,
				.tag = TAG_FIRST_SURVEY + slot };

	memcpy(probe.type, ward->kind->name, TYPE_NAME_BYTES);
	for (unsigned i = 0; i < agent->view->count; i++) {
		if (!owns_any(ward, &agent->view->members[i]))
			continue;
		if (agent_send(ctx, &agent->view->members[i], letter) == 0)
			survey->unheard++;
		else
			survey->silent++;
	}
}

void survey_begin(brant_ctx *ctx, struct agent *agent, const struct ward *ward, brant_ref asker,
		  uint32_t top, bool is_for_ids)
{
	size_t row_bytes = is_for_ids ? (top + RANKING_MAX) * sizeof(struct hot_row)
				      : ward->table->shards * sizeof(struct brant_shard_row);
	struct survey *survey;
	unsigned slot = 0;

	while (slot < SURVEYS_MAX && agent->surveys[slot])
		slot++;
	survey = slot < SURVEYS_MAX ? brant_alloc(ctx, sizeof(*survey) + row_bytes) : NULL;
	if (!survey) {
		desk_refuse(ctx, asker, -EAGAIN, "the node has no room for another list now");
		return;
	}
	*survey = (struct survey){ asker, top, .shards = is_for_ids ? NULL : (void *)(survey + 1),
				   .ids = is_for_ids ? (void *)(survey + 1) : NULL };
	for (; !is_for_ids && survey->count < ward->table->shards; survey->count++)
		survey->shards[survey->count] = desk_row(agent, ward->table, survey->count);
	agent->surveys[slot] = survey;
	probe_owners(ctx, agent, ward, slot);
	if (!survey->unheard)
		finish(ctx, &agent->surveys[slot]);
}

static void take_figures(struct survey *survey, const struct shard_figure *figures, size_t count)
{
	for (const struct shard_figure *at = figures; at < figures + count; at++) {
		if (at->shard >= survey->count)
			continue;
		survey->shards[at->shard].entities = at->entities;
		survey->shards[at->shard].load = at->messages;
	}
}

static void take_ranking(struct survey *survey, const brant_member *from,
			 const struct id_figure *figures, size_t count)
{
	for (const struct id_figure *at = figures; at < figures + MIN(count, RANKING_MAX); at++) {
		struct hot_row *row = &survey->ids[survey->count++];

		*row = (struct hot_row){ .shard = at->shard,
					 .lcore = at->lcore,
					 .load = at->messages };
		memcpy(row->node, from->name, sizeof(row->node));
		memcpy(row->id, at->id, MIN(at->id_size, sizeof(at->id)));
	}
	qsort(survey->ids, survey->count, sizeof(*survey->ids), compare_ids);
	survey->count = MIN(survey->count, survey->top);
}

void survey_take_answer(brant_ctx *ctx, struct agent *agent, unsigned slot, const brant_msg *msg)
{
	const struct brant_placement_figures *sheet = BRANT_AS(msg, brant_placement_figures);
	const struct brant_placement_ranking *ranking = BRANT_AS(msg, brant_placement_ranking);
	const brant_member *from = agent_member(agent, place_incarnation(msg->sender.place));
	struct survey *survey = agent->surveys[slot];

	if (sheet && survey->shards)
		take_figures(survey, sheet->figures,
			     BRANT_TAIL_COUNT(msg, brant_placement_figures));
	else if (ranking && from && survey->ids)
		take_ranking(survey, from, ranking->figures,
			     BRANT_TAIL_COUNT(msg, brant_placement_ranking));
	else
		survey->silent++;
	if (!--survey->unheard)
		finish(ctx, &agent->surveys[slot]);
}
