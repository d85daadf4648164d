/* Buffers and conflation against a plain queue, with a source and a sink that keep a timetable. */
#include "tests/actors/streams/trial.h"

#define TICKS 40
#define ELEMENTS_MAX (TICKS * 8)
#define CONFLATE (BRANT_OVERFLOW_FAIL + 1)

struct queue {
	unsigned strategy;
	size_t capacity;
	size_t waiting[ELEMENTS_MAX];
	size_t count;
	size_t out[ELEMENTS_MAX];
	size_t out_count;
	bool has_failed;
};

static void pull(struct queue *queue, size_t wants)
{
	while (queue->count && queue->out_count < wants && !queue->has_failed) {
		queue->out[queue->out_count++] = queue->waiting[0];
		memmove(queue->waiting, queue->waiting + 1, --queue->count * sizeof(size_t));
	}
}

static void push(struct queue *queue, size_t element, size_t wants)
{
	bool is_full = queue->count >= queue->capacity;

	if (is_full && queue->strategy == BRANT_OVERFLOW_DROP_HEAD)
		memmove(queue->waiting, queue->waiting + 1, --queue->count * sizeof(size_t));
	else if (is_full && queue->strategy == BRANT_OVERFLOW_DROP_TAIL)
		queue->count--;
	else if (is_full &&
		 (queue->strategy == BRANT_OVERFLOW_DROP_BUFFER || queue->strategy == CONFLATE))
		queue->count = 0;
	queue->has_failed |= is_full && queue->strategy == BRANT_OVERFLOW_FAIL;
	queue->waiting[queue->count++] = element;
	pull(queue, wants);
}

static int keep_latest(brant_stage *stage, void *state, const void *element, void *result)
{
	const struct sequence *input = state;

	(void)stage;
	give(input->size, result, bytes_of(input->size, element));
	return 0;
}

/* In each millisecond only one of the two moves. In the last the sink takes all. */
static void draw_timetable(struct queue *queue, size_t *offers, size_t *wants)
{
	for (unsigned tick = 1; tick < TICKS; tick++) {
		bool pushes = below(2);

		offers[tick] = offers[tick - 1] + (pushes ? below(8) : 0);
		wants[tick] = wants[tick - 1] + (pushes ? 0 : below(6));
		pull(queue, wants[tick]);
		for (size_t i = offers[tick - 1]; i < offers[tick]; i++)
			push(queue, i, wants[tick]);
	}
	offers[TICKS] = offers[TICKS - 1] + 1;
	wants[TICKS] = wants[TICKS - 1];
	offers[TICKS + 1] = offers[TICKS];
	wants[TICKS + 1] = ELEMENTS_MAX;
	pull(queue, ELEMENTS_MAX);
}

static void try_strategy(unsigned strategy)
{
	struct queue queue = { .strategy = strategy,
			       .capacity = strategy == CONFLATE ? 1 : 1 + below(12) };
	size_t offers[TICKS + 2] = { 0 };
	size_t wants[TICKS + 2] = { 0 };
	struct source *source;
	struct sink *sink;
	brant_flow flow;

	trial_begin();
	trial_tell(" strategy %u, capacity %zu", strategy, queue.capacity);
	draw_timetable(&queue, offers, wants);
	source = source_create(any_size(), offers[TICKS - 1], below(4) ? 0 : -EIO);
	source->offers = offers;
	flow = source_add(source);
	flow = strategy == CONFLATE
		       ? brant_flow_conflate(flow, keep_latest, .context = &source->sequence)
		       : brant_flow_buffer(flow, queue.capacity, strategy);
	sink = sink_create();
	sink->wants = wants;
	trial.timetable_ms = ARRAY_COUNT(wants);
	sink_add(sink, flow);
	trial_run();
	HOLDS(trial.ended.error == (queue.has_failed ? -EOVERFLOW : source->sequence.error));
	HOLDS(sink->got.count == queue.out_count);
	for (size_t i = 0; i < queue.out_count; i++) {
		const struct element *element = &source->sequence.elements[queue.out[i]];

		HOLDS(are_same(sink->got.elements[i].bytes, element->bytes));
		HOLDS(sink->got.elements[i].moment < element->moment);
	}
	HOLDS(source->confirmed == (queue.has_failed ? queue.out_count : source->sequence.count));
}

static void try_strategies(void)
{
	for (unsigned strategy = 0; strategy <= CONFLATE; strategy++)
		try_strategy(strategy);
}

TEST(an_overflow_drops_what_a_plain_queue_would)
{
	trial_for_seeds(100, try_strategies);
}
