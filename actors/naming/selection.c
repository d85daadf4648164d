#include "actors/naming/selection.h"

#include "actors/life/family.h"
#include "actors/memory/letter.h"
#include "actors/messaging/dead_letter.h"
#include "actors/messaging/post.h"
#include "actors/naming/names.h"
#include "actors/trace/trace.h"

struct selection {
	_Atomic size_t holders;
	_Atomic bool has_matched;
	struct letter *letter;
	size_t pattern_size;
	char pattern[];
};

/* SIGNAL_SELECT: try the pattern's name at `offset` on the receiver's children, or on itself. */
struct visit {
	struct selection *selection;
	uint32_t offset;
	bool is_candidate;
};

/* The first copy is the message itself, and each other is one more that was sent. */
static struct parcel make_copy(struct host *host, struct selection *selection, brant_ref to)
{
	if (atomic_exchange_explicit(&selection->has_matched, true, memory_order_relaxed))
		counter_add(&host->tally.sent, 1);
	else
		counter_subtract(&host->tally.queued, 1);
	return letter_parcel(selection->letter, to);
}

static void lose_copy(struct host *host, struct selection *selection, brant_reason reason)
{
	struct parcel copy = make_copy(host, selection, BRANT_NOBODY);

	copy.path = selection->pattern;
	copy.path_size = selection->pattern_size;
	dead_letter(host, &copy, reason);
}

static void release(struct host *host, struct selection *selection, bool is_discarded)
{
	/* Every holder's use comes before the free. Pairs with itself on the other workers. */
	if (atomic_fetch_sub_explicit(&selection->holders, 1, memory_order_acq_rel) != 1)
		return;
	if (!is_discarded && !atomic_load_explicit(&selection->has_matched, memory_order_relaxed))
		lose_copy(host, selection, BRANT_REASON_NO_SUCH_PATH);
	letter_free(host_pool(host), selection->letter);
	pool_free(host_pool(host), selection, sizeof(*selection) + selection->pattern_size);
}

static void send_visit(struct host *host, brant_ref to, struct visit visit)
{
	if (!host_knows_worker(host, to.place))
		return;
	atomic_fetch_add_explicit(&visit.selection->holders, 1, memory_order_relaxed);
	if (signal_send(host, to, SIGNAL_SELECT, &visit, sizeof(visit), NEED_ORDINARY))
		return;
	atomic_fetch_sub_explicit(&visit.selection->holders, 1, memory_order_relaxed);
	lose_copy(host, visit.selection, BRANT_REASON_OVER_BUDGET);
}

/* An attached thread with no actors may never look at its lanes. */
static void visit_guardians(struct host *host, uint64_t word, struct visit visit)
{
	for (unsigned i = 0; i < system_host_count(host->system); i++) {
		const struct host *other = host->system->hosts[i];

		if (other->kind != HOST_GUEST || counter_read(&other->actors))
			send_visit(host, (brant_ref){ host_worker_ref(host, i).place, word },
				   visit);
	}
}

/* Go on from @p actor, whose path matches the pattern up to @p offset. */
static void descend(struct host *host, struct selection *selection, brant_ref actor, size_t offset)
{
	uint64_t first_free_word = (uint64_t)SLOT_FIRST_FREE << CELL_SLOT_SHIFT;
	struct visit visit = { selection, offset, false };
	struct parcel copy;

	if (offset == selection->pattern_size) {
		copy = make_copy(host, selection, actor);
		trace_copy(host, &copy);
		post_onward(host, &copy, NEED_ORDINARY);
	} else if (actor.cell < first_free_word &&
		   actor.cell >> CELL_SLOT_SHIFT != SLOT_ROOT_GUARDIAN) {
		visit_guardians(host, actor.cell, visit);
	} else {
		send_visit(host, actor, visit);
	}
}

static void try_name(struct host *host, uint32_t slot, const struct visit *visit)
{
	struct selection *selection = visit->selection;
	struct path rest = { .local = selection->pattern + visit->offset,
			     .local_size = selection->pattern_size - visit->offset };
	char made_up[MADE_UP_NAME_MAX + 1];
	const char *pattern;
	size_t pattern_size;
	const char *name;
	size_t size = names_name(host, slot, made_up, &name);

	if (path_next_name(&rest, &pattern, &pattern_size) &&
	    path_matches(pattern, pattern_size, name, size))
		descend(host, selection, names_public_ref(host, slot),
			rest.local - selection->pattern);
}

static void try_children(struct host *host, uint32_t parent, struct visit visit)
{
	visit.is_candidate = true;
	if (parent == SLOT_ROOT_GUARDIAN) {
		try_name(host, SLOT_USER_GUARDIAN, &visit);
		try_name(host, SLOT_SYSTEM_GUARDIAN, &visit);
	}
	FAMILY_FOREACH(child, host, parent) {
		enum phase phase = cell_phase(&host->cells, child);

		if (phase == PHASE_STUB)
			send_visit(host, family_child_ref(host, child), visit);
		else if (phase == PHASE_STARTING || phase_takes_mail(phase))
			try_name(host, child, &visit);
	}
}

void selection_visit(struct host *host, const struct parcel *signal)
{
	const struct visit *visit = signal->data;
	uint32_t slot = slot_of(&host->cells, signal->to.cell);

	if (phase_takes_mail(word_phase(&host->cells, signal->to.cell))) {
		if (visit->is_candidate)
			try_name(host, slot, visit);
		else
			try_children(host, slot, *visit);
	}
	release(host, visit->selection, false);
}

void selection_discard(struct host *host, const struct parcel *signal)
{
	release(host, ((const struct visit *)signal->data)->selection, true);
}

static struct selection *selection_create(struct pool *pool, const struct parcel *parcel,
					  const struct path *path)
{
	struct letter *letter = letter_create(pool, parcel, 0, NEED_ORDINARY);
	struct selection *selection =
		letter ? pool_alloc(pool, sizeof(*selection) + path->local_size, NEED_ORDINARY)
		       : NULL;

	if (!selection) {
		letter_free(pool, letter);
		return NULL;
	}
	*selection = (struct selection){ .holders = 1,
					 .letter = letter,
					 .pattern_size = path->local_size };
	memcpy(selection->pattern, path->local, path->local_size);
	return selection;
}

void selection_start(struct host *host, const struct parcel *parcel)
{
	struct selection *selection;
	struct path literal;
	struct path path;
	brant_ref start;

	if (parcel->is_signal)
		return;
	path_parse(parcel->path, parcel->path_size, &path);
	selection = selection_create(host_pool(host), parcel, &path);
	if (!selection) {
		dead_letter(host, parcel, BRANT_REASON_OVER_BUDGET);
		return;
	}
	counter_add(&host->tally.queued, 1);
	literal = path_literal_start(&path);
	if (names_resolve(host->system, &literal, &start) == BRANT_REASON_NONE)
		descend(host, selection, start, literal.local_size);
	release(host, selection, false);
}
