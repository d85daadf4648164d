/* Junctions between several sources or sinks, where the order depends on timing. */
#include "tests/actors/streams/trial.h"

#define PORTS_MAX 4

struct tag {
	uint32_t source;
	uint32_t index;
};

enum kind {
	BROADCAST,
	BALANCE,
	PARTITION
};

struct fan {
	enum kind kind;
	unsigned count;
	struct source *source;
	struct sink *sinks[PORTS_MAX];
	unsigned quitters;
	unsigned failures; /* Of sinks. */
};

static struct source *tagged_source(size_t size, uint32_t number)
{
	struct source *source = source_create(size, 0, below(6) ? 0 : -EIO);

	for (uint32_t i = 0, count = below(below(20) ? 60 : 2000); i < count; i++)
		sequence_add(&source->sequence,
			     bytes_of(sizeof(struct tag), &(struct tag){ number, i }), i);
	return source;
}

static struct tag tag_at(const struct sink *sink, size_t index)
{
	return *(const struct tag *)sink->got.elements[index].bytes.data;
}

static struct sink *any_sink(brant_flow flow)
{
	struct sink *sink = sink_create();

	if (!below(6)) {
		sink->quits_at = 1 + below(30);
		sink->quit_error = below(2) ? -EPIPE : 0;
	}
	sink_add(sink, maybe_cross(flow));
	return sink;
}

static bool has_quit(const struct sink *sink)
{
	return sink->got.count == sink->quits_at;
}

static void try_merge(void)
{
	size_t size = below(2) ? sizeof(struct tag) : BRANT_ITEMS;
	unsigned count = 1 + below(PORTS_MAX);
	struct source *sources[PORTS_MAX];
	brant_flow inputs[PORTS_MAX];
	size_t next[PORTS_MAX] = { 0 };
	bool has_failure = false;
	bool is_explained = false;
	struct sink *sink;

	trial_begin();
	trial_tell(" merge of %u", count);
	for (unsigned i = 0; i < count; i++) {
		sources[i] = tagged_source(size, i);
		inputs[i] = maybe_cross(source_add(sources[i]));
		has_failure |= sources[i]->sequence.error != 0;
	}
	sink = any_sink(brant_flow_merge(trial.graph, inputs, count));
	trial_run();
	for (size_t i = 0; i < sink->got.count; i++) {
		struct tag tag = tag_at(sink, i);

		HOLDS(tag.source < count && tag.index == next[tag.source]++);
		HOLDS(sink->got.elements[i].moment <
		      sources[tag.source]->sequence.elements[tag.index].moment);
	}
	for (unsigned i = 0; i < count; i++) {
		HOLDS(sources[i]->stops == 1 && sources[i]->confirmed <= next[i]);
		HOLDS(has_failure || has_quit(sink) ||
		      sources[i]->confirmed == sources[i]->sequence.count);
		is_explained |= sources[i]->sequence.error && next[i] == sources[i]->sequence.count;
	}
	HOLDS(trial.ended.error == (has_quit(sink) ? sink->quit_error : has_failure ? -EIO : 0));
	HOLDS(trial.ended.error != -EIO || is_explained);
}

static unsigned outlet_for(uint32_t index, unsigned count)
{
	return (index / 3 + index % 2) % count;
}

static int choose(brant_stage *stage, void *state, const void *element)
{
	const struct fan *fan = state;
	const struct tag *tag = bytes_of(fan->source->sequence.size, element).data;

	(void)stage;
	return outlet_for(tag->index, fan->count);
}

/* Each sink's elements are in order, and none that was meant for it is passed over. */
static void check_sink(const struct fan *fan, unsigned outlet, unsigned *copies)
{
	const struct sequence *input = &fan->source->sequence;
	const struct sink *sink = fan->sinks[outlet];
	size_t got = 0;

	for (uint32_t i = 0; i < input->count; i++) {
		bool is_due = fan->kind == BROADCAST ||
			      (fan->kind == PARTITION && outlet_for(i, fan->count) == outlet);

		if (got < sink->got.count && tag_at(sink, got).index == i) {
			HOLDS(is_due || fan->kind == BALANCE);
			HOLDS(sink->got.elements[got++].moment < input->elements[i].moment);
			copies[i]++;
		} else if (is_due) {
			HOLDS(got == sink->got.count && (has_quit(sink) || fan->failures));
			HOLDS(i >= fan->source->confirmed || (has_quit(sink) && !sink->quit_error));
		}
	}
	HOLDS(got == sink->got.count && sink->stops == 1);
	if (!has_quit(sink))
		HOLDS(sink->got.error == input->error ||
		      (fan->failures && sink->got.error == -EPIPE));
}

static void check_fan(struct fan *fan)
{
	const struct source *source = fan->source;
	unsigned *copies = scratch(source->sequence.count * sizeof(*copies));
	bool is_whole;

	for (unsigned i = 0; i < fan->count; i++) {
		fan->quitters += has_quit(fan->sinks[i]);
		fan->failures += has_quit(fan->sinks[i]) && fan->sinks[i]->quit_error;
	}
	is_whole = !fan->quitters ||
		   (fan->kind == BROADCAST && !fan->failures && fan->quitters < fan->count);
	for (unsigned i = 0; i < fan->count; i++)
		check_sink(fan, i, copies);
	for (size_t i = 0; i < source->sequence.count; i++) {
		HOLDS(copies[i] <= 1 || fan->kind == BROADCAST);
		HOLDS(copies[i] || (i >= source->confirmed && !is_whole));
	}
	HOLDS(source->stops == 1 &&
	      (source->has_closed || fan->failures || fan->quitters == fan->count));
	if (is_whole && !source->sequence.error)
		HOLDS(source->confirmed == source->sequence.count && !trial.ended.error);
	HOLDS(!fan->failures || trial.ended.error);
}

static void try_fan(enum kind kind)
{
	struct fan fan = { .kind = kind, .count = 1 + below(PORTS_MAX) };
	brant_flow outputs[PORTS_MAX];
	brant_flow flow;

	trial_begin();
	trial_tell(" fan %d of %u", kind, fan.count);
	fan.source = tagged_source(below(2) ? sizeof(struct tag) : BRANT_ITEMS, 0);
	flow = maybe_cross(source_add(fan.source));
	if (kind == PARTITION)
		brant_flow_partition(flow, outputs, fan.count, choose, .context = &fan);
	else
		(kind == BALANCE ? brant_flow_balance : brant_flow_broadcast)(flow, outputs,
									      fan.count);
	for (unsigned i = 0; i < fan.count; i++)
		fan.sinks[i] = any_sink(outputs[i]);
	trial_run();
	check_fan(&fan);
}

static void try_junctions(void)
{
	for (unsigned i = 0; i < 4; i++) {
		try_merge();
		for (enum kind kind = BROADCAST; kind <= PARTITION; kind++)
			try_fan(kind);
	}
}

TEST(junctions_lose_repeat_and_misorder_nothing)
{
	trial_for_seeds(200, try_junctions);
}
