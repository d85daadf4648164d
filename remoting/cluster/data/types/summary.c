/* Repair in proportion to what differs: one replica sums itself up, and another answers. */
#include "remoting/cluster/data/types/store.h"

/* A run of seen dots, laid out as a span; then the hashes of its entries' dots and contents. */
#define RUN_BYTES (SPAN_BYTES + 16)
#define RUNS_MAX 256

struct survey {
	uint64_t last;
	uint64_t dots_hash;
	uint64_t contents_hash;
};

/* The run ends early, at its last entry, if it has @p entries_max. */
static struct survey survey_run(const struct crdt *crdt, struct crdt_dot first, uint64_t last,
				size_t entries_max)
{
	const struct treap *entries = &crdt->by_dot;
	struct treap_key end = { .dot = { first.node, last } };
	struct treap_sums before =
		treap_sum_before(entries, &(struct treap_key){ .dot = first }, false);
	struct treap_sums through = treap_sum_before(entries, &end, true);

	if (through.count - before.count >= entries_max) {
		end.dot = dot_of(treap_at_rank(entries, before.count + entries_max - 1));
		through = treap_sum_before(entries, &end, true);
	}
	return (struct survey){ end.dot.sequence, through.dots_hash - before.dots_hash,
				through.contents_hash - before.contents_hash };
}

struct summarizer {
	const struct crdt *crdt;
	size_t entries_per_run;
	uint8_t *bytes;
	size_t runs;
	size_t runs_max;
};

static int summarize_span(struct crdt_record *span, void *argument)
{
	struct summarizer *summarizer = argument;
	struct crdt_dot first = dot_of(span);

	while (summarizer->runs < summarizer->runs_max) {
		uint8_t *run = summarizer->bytes + summarizer->runs++ * RUN_BYTES;
		struct survey survey = survey_run(summarizer->crdt, first, span_last(span),
						  summarizer->entries_per_run);

		dot_store(run, first);
		store64(run + DOT_BYTES, survey.last);
		store64(run + SPAN_BYTES, survey.dots_hash);
		store64(run + SPAN_BYTES + 8, survey.contents_hash);
		if (survey.last == span_last(span))
			return 0;
		first.sequence = survey.last + 1;
	}
	return 1;
}

size_t crdt_summarize(const struct crdt *crdt, void *bytes, size_t capacity)
{
	size_t runs_max = MIN(capacity / RUN_BYTES, RUNS_MAX);
	size_t cuts = runs_max - MIN(crdt->totals.spans, runs_max);
	struct summarizer summarizer = { crdt, crdt->totals.entries / (cuts + 1) + 1, bytes,
					 .runs_max = runs_max };

	treap_each(&crdt->spans, NULL, summarize_span, &summarizer);
	return summarizer.runs * RUN_BYTES;
}

/** A run that the other replica has seen. */
struct run {
	struct crdt_dot first;
	uint64_t last;
	bool needs_gaps;
	bool needs_entries; /* Only if a faulty node gave two entries one dot. */
};

struct comparison {
	struct crdt_edit edit;
	struct run runs[RUNS_MAX];
	size_t count;
	size_t next;
	const struct crdt_dot *until; /* Where the stretch at hand ends, or NULL. */
};

static bool ends_before(const struct run *run, struct crdt_dot dot)
{
	return run->first.node == dot.node ? run->last < dot.sequence : run->first.node < dot.node;
}

static bool compare_runs(struct comparison *comparison, const struct crdt *crdt,
			 const uint8_t *summary)
{
	for (size_t i = 0; i < comparison->count; i++, summary += RUN_BYTES) {
		struct run *run = &comparison->runs[i];
		struct survey ours;

		run->first = dot_load(summary);
		run->last = load64(summary + DOT_BYTES);
		if (run->last < run->first.sequence || (i && !ends_before(run - 1, run->first)))
			return false;
		ours = survey_run(crdt, run->first, run->last, SIZE_MAX);
		run->needs_gaps = ours.dots_hash != load64(summary + SPAN_BYTES);
		run->needs_entries =
			!run->needs_gaps && ours.contents_hash != load64(summary + SPAN_BYTES + 8);
	}
	return true;
}

/** The run that holds all of these dots, or NULL. Calls come in the order of their dots. */
static const struct run *run_holding(struct comparison *comparison, struct crdt_dot first,
				     uint64_t last)
{
	for (; comparison->next < comparison->count; comparison->next++) {
		const struct run *run = &comparison->runs[comparison->next];

		if (ends_before(run, first))
			continue;
		if (run->first.node == first.node && run->first.sequence <= first.sequence &&
		    last <= run->last)
			return run;
		break;
	}
	return NULL;
}

static int offer_entry(struct crdt_record *entry, void *argument)
{
	struct comparison *comparison = argument;
	const struct run *run;

	if (comparison->until && !dot_is_before(dot_of(entry), *comparison->until))
		return 1;
	run = run_holding(comparison, dot_of(entry), dot_of(entry).sequence);
	return !run || run->needs_entries ? edit_learn_entry(&comparison->edit, entry) : 0;
}

static int offer_gap(struct crdt_dot first, uint64_t last, void *argument)
{
	struct comparison *comparison = argument;
	const struct run *run = run_holding(comparison, first, last);

	return !run || run->needs_gaps ? edit_learn_gap(&comparison->edit, first, last) : 0;
}

static int offer_stretch(struct comparison *comparison, const struct crdt *crdt,
			 struct crdt_dot from, const struct crdt_dot *until)
{
	size_t next = comparison->next;
	int rc;

	comparison->until = until;
	rc = treap_each(&crdt->by_dot, &(struct treap_key){ .dot = from }, offer_entry, comparison);
	comparison->next = next;
	if (rc >= 0)
		rc = store_each_gap(crdt, from, until, offer_gap, comparison);
	return MIN(rc, 0);
}

/* Only the stretches between the runs that match are visited. */
static int offer_all(struct comparison *comparison, const struct crdt *crdt)
{
	struct crdt_dot from = { 0 };

	for (size_t i = 0; i < comparison->count; i++) {
		const struct run *run = &comparison->runs[i];
		int rc;

		if (run->needs_gaps || run->needs_entries)
			continue;
		rc = dot_is_before(from, run->first)
			     ? offer_stretch(comparison, crdt, from, &run->first)
			     : 0;
		if (rc < 0 || (run->first.node == UINT64_MAX && run->last == UINT64_MAX))
			return rc;
		from = (struct crdt_dot){ run->first.node + (run->last == UINT64_MAX),
					  run->last + 1 };
		comparison->next = i + 1;
	}
	return offer_stretch(comparison, crdt, from, NULL);
}

struct crdt *crdt_difference(const struct crdt *crdt, const void *summary, size_t size)
{
	struct comparison comparison = { .count = MIN(size / RUN_BYTES, RUNS_MAX) };
	struct crdt *delta;

	if (!size || size % RUN_BYTES || !compare_runs(&comparison, crdt, summary))
		return crdt_copy(crdt);
	delta = crdt_create(crdt->type, crdt->seed);
	if (!delta)
		return NULL;
	edit_begin(&comparison.edit, delta);
	if (edit_end(&comparison.edit, offer_all(&comparison, crdt)) >= 0)
		return delta;
	crdt_destroy(delta);
	return NULL;
}
