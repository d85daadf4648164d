/* Every row alone, and chains of them with boundaries between, against their models. */
#include "tests/actors/streams/chain.h"

#define ROWS_MAX 64
#define CHAIN_MAX 6

static struct row {
	const char *name;
	row_fn *add;
} rows[ROWS_MAX];
static unsigned row_count;

void chain_add_row(const char *name, row_fn *row)
{
	rows[row_count++] = (struct row){ name, row };
}

void model_pass(struct chain *chain)
{
	chain->out = chain->in;
}

size_t model_origin(const struct chain *chain, size_t index, size_t count)
{
	size_t origin = NEVER;

	for (size_t i = index; i < index + count; i++)
		origin = MIN(origin, chain->in.elements[i].origin);
	return origin;
}

void model_end(struct chain *chain, size_t index, int error)
{
	chain->first_lost =
		MIN(chain->first_lost, model_origin(chain, index, chain->in.count - index));
	chain->out.error = error;
	chain->is_cut = true;
}

static void extend(struct chain *chain, const struct row *row)
{
	trial_tell(" %s", row->name);
	chain->out = (struct sequence){ .size = chain->in.size, .error = chain->in.error };
	row->add(chain);
	chain->in = chain->out;
}

static void check_confirmation(const struct chain *chain, const struct source *source,
			       const struct sink *sink)
{
	HOLDS(source->confirmed <= chain->first_lost);
	for (size_t i = 0; i < chain->in.count; i++) {
		size_t origin = chain->in.elements[i].origin;

		if (origin < source->confirmed)
			HOLDS(i < sink->got.count &&
			      sink->got.elements[i].moment <
				      source->sequence.elements[origin].moment);
	}
	if (!chain->is_cut && !chain->in.error && sink->quits_at > chain->in.count)
		HOLDS(source->confirmed == source->sequence.count);
}

static void check(const struct chain *chain, const struct source *source, const struct sink *sink)
{
	const struct sequence *model = &chain->in;
	bool quits = sink->quits_at <= model->count;

	for (size_t i = 0; i < MIN(sink->got.count, model->count); i++)
		HOLDS(are_same(sink->got.elements[i].bytes, model->elements[i].bytes));
	HOLDS(sink->got.count == MIN(model->count, sink->quits_at));
	/* A sink that wants nothing may find a failure there first. */
	if (sink->quits_at || !model->error || model->count)
		HOLDS(sink->got.error == (quits ? sink->quit_error : model->error));
	HOLDS(trial.ended.error == sink->got.error);
	HOLDS(source->stops == 1 && sink->stops == 1);
	HOLDS(source->has_closed || source->was_cancelled);
	if (source->was_cancelled && !chain->is_cut)
		HOLDS(quits && source->cause == sink->quit_error);
	check_confirmation(chain, source, sink);
}

/* @p only is NULL for rows at random. */
static void try_chain(const struct row *only, unsigned length)
{
	struct chain chain = { .first_lost = NEVER };
	struct source *source;
	struct sink *sink;

	trial_begin();
	source = source_create(any_size(), below(below(40) ? below(4) ? 60 : 4 : 3000),
			       below(4) ? 0 : -EIO);
	chain.in = source->sequence;
	chain.flow = source_add(source);
	for (unsigned i = 0; i < length; i++) {
		chain.flow = maybe_cross(chain.flow);
		extend(&chain, only ?: &rows[below(row_count)]);
	}
	chain.flow = maybe_cross(chain.flow);
	sink = sink_create();
	if (!below(4)) {
		sink->quits_at = below(chain.in.count + 1);
		sink->quit_error = below(2) ? -EPIPE : 0;
	}
	trial_tell("; %zu elements, %zu expected", source->sequence.count, chain.in.count);
	sink_add(sink, chain.flow);
	trial_run();
	check(&chain, source, sink);
}

static void try_each_row(void)
{
	for (unsigned i = 0; i < row_count; i++)
		try_chain(&rows[i], 1);
}

TEST(each_stage_matches_its_model)
{
	trial_for_seeds(300, try_each_row);
}

static void try_chains(void)
{
	for (unsigned i = 0; i < 20; i++)
		try_chain(NULL, 2 + below(CHAIN_MAX - 1));
}

TEST(chains_of_stages_match_their_models)
{
	trial_for_seeds(300, try_chains);
}
