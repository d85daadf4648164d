#include "actors/cluster/editions.h"

#include <stdlib.h>

#include "actors/host.h"
#include "dataplane/table.h"

/* The view follows it. */
struct edition {
	struct edition *next;
	unsigned holders;
	bool is_kept; /* Otherwise it is out of the list, and lasts only for its holders. */
};

const struct member_view *edition_view(const struct edition *held)
{
	return (const void *)(held + 1);
}

static void drop_oldest(struct editions *editions)
{
	struct edition *oldest = editions->oldest;

	editions->oldest = oldest->next;
	if (!oldest->next)
		editions->newest = NULL;
	editions->count--;
	editions->bytes -= member_view_bytes(edition_view(oldest)->count);
	oldest->is_kept = false;
	if (!oldest->holders)
		free(oldest);
}

static bool needs_oldest(const struct editions *editions)
{
	if (editions->count == 1)
		return editions->readers != 0;
	return editions->oldest->holders && editions->count <= EDITIONS_MAX &&
	       editions->bytes <= EDITIONS_MAX_BYTES;
}

static void trim(struct editions *editions)
{
	while (editions->oldest && !needs_oldest(editions))
		drop_oldest(editions);
}

static bool add(struct editions *editions, const struct member_view *view)
{
	size_t bytes = member_view_bytes(view->count);
	struct edition *edition = malloc(sizeof(*edition) + bytes);

	if (!edition)
		return false;
	*edition = (struct edition){ .is_kept = true };
	memcpy(edition + 1, view, bytes);
	*(editions->newest ? &editions->newest->next : &editions->oldest) = edition;
	editions->newest = edition;
	editions->count++;
	editions->bytes += bytes;
	return true;
}

bool editions_append(struct editions *editions, const struct member_view *view)
{
	if (editions->readers && !add(editions, view))
		return false;
	trim(editions);
	return true;
}

struct edition *editions_enter(brant_system *system)
{
	struct editions *editions = &system->editions;
	bool entered = rcu_enter();
	struct edition *held;

	pthread_mutex_lock(&system->lock);
	if (editions->readers++ == 0 && !add(editions, members_view(system)))
		editions->readers--;
	held = editions->newest;
	if (held)
		held->holders++;
	pthread_mutex_unlock(&system->lock);
	rcu_leave(entered);
	return held;
}

static void release(brant_system *system, struct edition *held, bool is_last)
{
	pthread_mutex_lock(&system->lock);
	system->editions.readers -= is_last;
	if (--held->holders == 0 && !held->is_kept)
		free(held);
	trim(&system->editions);
	pthread_mutex_unlock(&system->lock);
}

void editions_leave(brant_system *system, struct edition *held)
{
	release(system, held, true);
}

void edition_release(brant_system *system, struct edition *held)
{
	if (held)
		release(system, held, false);
}

struct edition *edition_hold_next(brant_system *system, const struct edition *held)
{
	struct edition *next;

	pthread_mutex_lock(&system->lock);
	next = held->is_kept ? held->next : system->editions.oldest;
	if (next)
		next->holders++;
	pthread_mutex_unlock(&system->lock);
	return next;
}
