/* The stages of <brant/flows.h>, each with its model. */
#include "tests/actors/streams/chain.h"

/* Results are made from hashes, so that any wrong byte, order or repeated call shows. */
struct plan {
	size_t in_size;
	size_t out_size;
	size_t calls;
	size_t fails_at;
	uint64_t memory; /* Of a stateful map. */
};

static struct plan plan_for(struct chain *chain, bool may_resize)
{
	if (may_resize && below(2))
		chain->out.size = any_size();
	return (struct plan){ .in_size = chain->in.size,
			      .out_size = chain->out.size,
			      .fails_at = below(8) ? NEVER : below(chain->in.count + 1) };
}

#define MAYBE_INLINED(callback) callback, .loop_ = below(2) ? callback##_loop_ : NULL
#define WITH(plan) .state = &(plan), .state_size = sizeof(plan)

static uint64_t input_hash(const struct plan *plan, const void *element)
{
	return hash_of(bytes_of(plan->in_size, element));
}

static int give_for(const struct plan *plan, void *result, uint64_t key)
{
	give(plan->out_size, result, bytes_for(plan->out_size, key));
	return 1;
}

static bool fails_now(struct plan *plan)
{
	return plan->calls++ == plan->fails_at;
}

static uint64_t hash_at(const struct chain *chain, size_t index)
{
	return hash_of(chain->in.elements[index].bytes);
}

static void expect(struct chain *chain, uint64_t key, size_t origin)
{
	sequence_add(&chain->out, bytes_for(chain->out.size, key), origin);
}

static void expect_as_it_is(struct chain *chain, size_t index)
{
	sequence_add(&chain->out, chain->in.elements[index].bytes, model_origin(chain, index, 1));
}

/* Whether the loop of a model gets to the element at @p index. */
static bool reaches(struct chain *chain, const struct plan *plan, size_t index)
{
	if (index < chain->in.count && index == plan->fails_at)
		model_end(chain, index, -EDOM);
	return index < MIN(chain->in.count, plan->fails_at);
}

static int remember(brant_stage *stage, void *state, const void *element, void *result)
{
	struct plan *plan = state;

	(void)stage;
	plan->memory = plan->memory * 3 + input_hash(plan, element);
	return fails_now(plan) ? -EDOM : give_for(plan, result, plan->memory);
}
BRANT_INLINE(remember)

static int last_word(brant_stage *stage, void *state, void *result)
{
	const struct plan *plan = state;

	(void)stage;
	return plan->memory % 4 == 1 ? 0 : give_for(plan, result, ~plan->memory);
}

ROW(map)
{
	struct plan plan = plan_for(chain, true);
	brant_produce_fn *last = below(2) ? last_word : NULL;
	uint64_t memory = 0;

	chain->flow = brant_flow_map(chain->flow, MAYBE_INLINED(remember), WITH(plan),
				     .size = plan.out_size, .last = last);
	for (size_t i = 0; reaches(chain, &plan, i); i++) {
		memory = memory * 3 + hash_at(chain, i);
		expect(chain, memory, model_origin(chain, i, 1));
	}
	if (last && !chain->out.error && memory % 4 != 1)
		expect(chain, ~memory, NEVER);
}

static int keeps(brant_stage *stage, void *state, const void *element)
{
	(void)stage;
	return fails_now(state) ? -EDOM : (int)(input_hash(state, element) % 3);
}
BRANT_INLINE(keeps)

ROW(filter)
{
	struct plan plan = plan_for(chain, false);

	chain->flow = brant_flow_filter(chain->flow, MAYBE_INLINED(keeps), WITH(plan));
	for (size_t i = 0; reaches(chain, &plan, i); i++)
		if (hash_at(chain, i) % 3)
			expect_as_it_is(chain, i);
}

static uint64_t expansion_of(uint64_t hash, size_t position)
{
	return position == 2 ? hash % 100 : (hash + position) % 3;
}

static int expand(brant_stage *stage, void *state, const void *element, uint64_t index,
		  void *result)
{
	struct plan *plan = state;
	uint64_t hash = input_hash(plan, element);

	(void)stage;
	if (index < expansion_of(hash, plan->calls))
		return give_for(plan, result, hash + index);
	return fails_now(plan) ? -EDOM : 0;
}

ROW(map_concat)
{
	struct plan plan = plan_for(chain, true);

	chain->flow = brant_flow_map_concat(chain->flow, expand, WITH(plan), .size = plan.out_size);
	for (size_t i = 0; i < chain->in.count; i++) {
		for (size_t k = 0; k < expansion_of(hash_at(chain, i), i); k++)
			expect(chain, hash_at(chain, i) + k, model_origin(chain, i, 1));
		if (!reaches(chain, &plan, i))
			break;
	}
}

static int mix(brant_stage *stage, void *state, const void *element, void *result)
{
	struct plan *plan = state;
	uint64_t before = hash_of(bytes_of(plan->out_size, result));

	(void)stage;
	return fails_now(plan) ? -EDOM : give_for(plan, result, before + input_hash(plan, element));
}
BRANT_INLINE(mix)

static void fold_or_scan(struct chain *chain, bool scans)
{
	struct plan plan = plan_for(chain, true);
	bool has_items = plan.out_size == BRANT_ITEMS;
	brant_item result = { scratch(64), has_items ? 0 : plan.out_size, 0, NULL };
	const void *initial = NULL;

	if (below(2)) {
		result = bytes_for(plan.out_size, below(100));
		initial = has_items ? &result : result.data;
	}
	chain->flow = (scans ? brant_flow_scan_sized : brant_flow_fold_sized)(
		chain->flow, BRANT_OPERATOR_(.map = MAYBE_INLINED(mix), WITH(plan),
					     .size = plan.out_size, .initial = initial));
	if (scans)
		sequence_add(&chain->out, result, NEVER);
	for (size_t i = 0; reaches(chain, &plan, i); i++) {
		result = bytes_for(plan.out_size, hash_of(result) + hash_at(chain, i));
		if (scans)
			sequence_add(&chain->out, result, model_origin(chain, i, 1));
	}
	if (!scans && chain->out.error)
		model_end(chain, 0, chain->out.error);
	else if (!scans)
		sequence_add(&chain->out, result, model_origin(chain, 0, chain->in.count));
}

ROW(fold)
{
	fold_or_scan(chain, false);
}

ROW(scan)
{
	fold_or_scan(chain, true);
}

ROW(take)
{
	size_t count = below(chain->in.count * 3 / 2 + 2);

	chain->flow = brant_flow_take(chain->flow, count);
	for (size_t i = 0; i < MIN(count, chain->in.count); i++)
		expect_as_it_is(chain, i);
	if (count <= chain->in.count)
		model_end(chain, count, 0);
}

ROW(drop)
{
	size_t count = below(chain->in.count + 2);

	chain->flow = brant_flow_drop(chain->flow, count);
	for (size_t i = count; i < chain->in.count; i++)
		expect_as_it_is(chain, i);
}

/* Makes a group one plain run of bytes, whose members' types and sizes count too. */
static int flatten(brant_stage *stage, void *state, const void *element, void *result)
{
	uint64_t *hash = brant_stage_item(stage, result, 0, sizeof(*hash));
	brant_item member;

	(void)state;
	*hash = 0;
	for (size_t cursor = 0; brant_group_next(element, &cursor, &member);)
		*hash = (*hash * 3 + hash_of(member)) & 0x7f7f7f7f7f7f7f7f;
	return 0;
}

static brant_item group_of(const struct chain *chain, size_t first, size_t count)
{
	size_t size = chain->in.size == BRANT_ITEMS ? sizeof(uint64_t) : count * chain->in.size;
	uint64_t *bytes = scratch(size);

	for (size_t i = 0; i < count; i++)
		if (chain->in.size == BRANT_ITEMS)
			*bytes = (*bytes * 3 + hash_at(chain, first + i)) & 0x7f7f7f7f7f7f7f7f;
		else
			memcpy((char *)bytes + i * chain->in.size,
			       chain->in.elements[first + i].bytes.data, chain->in.size);
	return (brant_item){ .data = bytes, .size = size };
}

ROW(grouped)
{
	size_t capacity = 1 + below(below(4) ? 4 : 100);

	/* A group that is cut short by time has a test of its own. */
	chain->flow =
		below(3) ? brant_flow_grouped(chain->flow, capacity)
			 : brant_flow_grouped_within(chain->flow, capacity, BRANT_SECONDS(999));
	if (chain->in.size == BRANT_ITEMS)
		chain->flow = brant_flow_map(chain->flow, flatten);
	chain->out.size = BRANT_ITEMS;
	for (size_t i = 0; i < chain->in.count; i += capacity) {
		size_t count = MIN(capacity, chain->in.count - i);

		if (count < capacity && chain->in.error)
			model_end(chain, i, chain->in.error);
		else
			sequence_add(&chain->out, group_of(chain, i, count),
				     model_origin(chain, i, count));
	}
}

/* What a full one drops depends on timing, and has a test of its own. */
ROW(buffer)
{
	brant_overflow overflow = below(2) ? 0 : below(BRANT_OVERFLOW_FAIL + 1);

	chain->flow = brant_flow_buffer(chain->flow, 1 + (overflow ? chain->in.count : below(30)),
					overflow);
	model_pass(chain);
}

static int add_hash(brant_stage *stage, void *state, const void *element, void *result)
{
	(void)stage;
	*(uint32_t *)result += input_hash(state, element) & 0xff;
	return 0;
}

static int add(brant_stage *stage, void *state, const void *element, void *result)
{
	(void)stage, (void)state;
	*(uint32_t *)result += *(const uint32_t *)element;
	return 0;
}

static int spell(brant_stage *stage, void *state, const void *element, void *result)
{
	(void)stage;
	return give_for(state, result, *(const uint32_t *)element);
}

/* However the elements were conflated, the sum is the same. */
ROW(conflate)
{
	struct plan plan = plan_for(chain, true);
	uint32_t sum = 0;

	chain->flow = brant_flow_conflate(chain->flow, add_hash, WITH(plan), .size = sizeof(sum),
					  .initial = &sum);
	chain->flow = brant_flow_boundary(chain->flow, &(brant_boundary_options){ .window = 1 });
	chain->flow = brant_flow_fold(brant_flow_conflate(chain->flow, add), add);
	chain->flow = brant_flow_map(chain->flow, spell, WITH(plan), .size = plan.out_size);
	for (size_t i = 0; i < chain->in.count; i++)
		sum += hash_at(chain, i) & 0xff;
	if (chain->in.error)
		model_end(chain, 0, chain->in.error);
	else
		expect(chain, sum, model_origin(chain, 0, chain->in.count));
}

enum answer {
	WITH_RESULT,
	WITHOUT_RESULT,
	SAME_FAILURE,
	OTHER_FAILURE,
	ANSWERS
};

static int answer(brant_stage *stage, void *state, const brant_stream_fault *fault, void *result)
{
	const struct plan *plan = state;

	(void)stage;
	if (plan->memory == WITH_RESULT)
		return give_for(plan, result, fault->error);
	return plan->memory == SAME_FAILURE    ? fault->error
	       : plan->memory == OTHER_FAILURE ? -EL2HLT
					       : 0;
}

ROW(recover)
{
	struct plan plan = plan_for(chain, false);

	plan.memory = below(ANSWERS);
	chain->flow = brant_flow_recover(chain->flow, answer, WITH(plan));
	for (size_t i = 0; i < chain->in.count; i++)
		expect_as_it_is(chain, i);
	if (!chain->in.error || plan.memory == SAME_FAILURE)
		return;
	model_end(chain, chain->in.count, plan.memory == OTHER_FAILURE ? -EL2HLT : 0);
	if (plan.memory == WITH_RESULT)
		expect(chain, chain->in.error, NEVER);
}

static int next_in_turn(brant_stage *stage, void *state, void *result)
{
	struct plan *plan = state;

	(void)stage;
	return fails_now(plan) ? -(int)plan->memory : give_for(plan, result, plan->calls);
}
BRANT_INLINE(next_in_turn)

/* One of the three plain sources, of what bytes_for() makes of 1 to @p count. */
static brant_flow plain_source(size_t size, size_t count, int error)
{
	struct plan plan = { .out_size = size, .fails_at = count, .memory = -error };
	size_t stride = size == BRANT_ITEMS ? sizeof(brant_item) : size;
	char *array = scratch(count * stride);
	brant_flow flow;

	if (error || !below(3))
		return brant_source_generate(trial.graph, MAYBE_INLINED(next_in_turn), WITH(plan),
					     .size = size);
	for (size_t i = 0; i < count; i++)
		give_for(&plan, array + i * stride, i + 1);
	if (below(2))
		return brant_source_array(trial.graph, array, count, size);
	flow = brant_source_copy(trial.graph, array, count, size);
	for (size_t i = 0; size == BRANT_ITEMS && i < count; i++)
		memset((void *)((brant_item *)array)[i].data, 0, ((brant_item *)array)[i].size);
	memset(array, 0, count * stride);
	return flow;
}

ROW(concat_with_sources)
{
	size_t before = below(2) * below(40);
	size_t after = below(2) * below(40);
	int error = below(6) ? 0 : -ENOLINK;
	brant_flow first = plain_source(chain->in.size, before, 0);
	brant_flow last = plain_source(chain->in.size, after, error);

	chain->flow = brant_flow_concat(trial.graph, BRANT_FLOWS(first, chain->flow, last));
	for (size_t i = 0; i < before; i++)
		expect(chain, i + 1, NEVER);
	for (size_t i = 0; i < chain->in.count; i++)
		expect_as_it_is(chain, i);
	for (size_t i = 0; !chain->in.error && i < after; i++)
		expect(chain, i + 1, NEVER);
	chain->out.error = chain->in.error ?: error;
}

static int combine(brant_stage *stage, void *state, const void *const *elements, void *result)
{
	struct plan *plan = state;
	uint64_t other = hash_of(bytes_of(plan->memory, elements[1]));

	(void)stage;
	return fails_now(plan) ? -EDOM
			       : give_for(plan, result, input_hash(plan, elements[0]) - other);
}

ROW(zip_with_a_source)
{
	struct plan plan = plan_for(chain, true);
	size_t count = below(2) ? chain->in.count + 1 : below(chain->in.count + 1);
	brant_flow other;

	/* If both ended at once, either end could come first. */
	count += count == chain->in.count;
	plan.memory = any_size();
	other = plain_source(plan.memory, count, 0);
	chain->flow = brant_flow_zip(trial.graph, BRANT_FLOWS(chain->flow, other), combine,
				     WITH(plan), .size = plan.out_size);
	for (size_t i = 0; i < count && reaches(chain, &plan, i); i++)
		expect(chain, hash_at(chain, i) - hash_of(bytes_for(plan.memory, i + 1)),
		       model_origin(chain, i, 1));
	if (count < chain->in.count && count <= plan.fails_at)
		model_end(chain, count, 0);
}
