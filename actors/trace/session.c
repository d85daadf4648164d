#include "actors/trace/session.h"

#include <errno.h>
#include <stdlib.h>

/* Followed by the event's actor, text and payload, each padded to 8 bytes. */
struct entry {
	_Atomic size_t bytes; /* 0 until the rest is written. */
	struct trace_event event;
};

static bool read_target(struct trace_session *session, const char *target)
{
	size_t size = strlen(target);

	session->has_target = true;
	return size <= TRACE_TARGET_MAX &&
	       path_parse(memcpy(session->target_text, target, size), size, &session->target) &&
	       !session->target.has_incarnation;
}

static uint64_t read_epoch_ns(const struct host *host)
{
	if (host->worker.clock)
		return 0;
	return clock_date_ns() - host_clock_ns(host);
}

/* The system's session, unless its lease has run out. */
static struct trace_session *hold_if_leased(struct host *host)
{
	struct trace_session *session = trace_session_hold(host->system);

	if (!session || host_clock_ns(host) < session->expires_ns)
		return session;
	trace_session_end(host->system, session);
	trace_session_release(session);
	return NULL;
}

int trace_session_open(struct host *host, uint64_t id, const char *target)
{
	struct tracing *tracing = &host->system->tracing;
	struct trace_session *session = calloc(1, sizeof(*session)), *none = NULL;
	uint64_t seed = id ^ system_incarnation(host->system);
	int rc = 0;

	if (!session)
		return -ENOMEM;
	session->id = id;
	session->epoch_ns = read_epoch_ns(host);
	session->holders = 1;
	session->expires_ns = host_clock_ns(host) + TRACE_LEASE_NS;
	/* Each node numbers its marks from a random point, which keeps them apart. */
	session->next_serial = random_next(&seed);
	trace_session_release(hold_if_leased(host));
	pthread_mutex_lock(&tracing->lock);
	if (target && !read_target(session, target))
		rc = -EINVAL;
	else if (!atomic_compare_exchange_strong(&tracing->session, &none, session))
		rc = -EBUSY;
	pthread_mutex_unlock(&tracing->lock);
	if (rc < 0)
		free(session);
	return rc;
}

struct trace_session *trace_session_hold(brant_system *system)
{
	struct trace_session *session;

	pthread_mutex_lock(&system->tracing.lock);
	session = system->tracing.session;
	if (session)
		session->holders++;
	pthread_mutex_unlock(&system->tracing.lock);
	return session;
}

void trace_session_release(struct trace_session *session)
{
	if (session && --session->holders == 0)
		free(session);
}

struct trace_session *trace_session_find(struct host *host, uint64_t id)
{
	struct trace_session *session = hold_if_leased(host);

	if (!session || session->id != id) {
		trace_session_release(session);
		return NULL;
	}
	session->expires_ns = host_clock_ns(host) + TRACE_LEASE_NS;
	return session;
}

void trace_session_end(brant_system *system, struct trace_session *session)
{
	pthread_mutex_lock(&system->tracing.lock);
	if (system->tracing.session == session) {
		system->tracing.session = NULL;
		session->holders--; /* The caller has another hold. */
	}
	pthread_mutex_unlock(&system->tracing.lock);
}

void trace_session_start(struct trace_session *session, unsigned count, uint32_t type,
			 const brant_ref *refs, unsigned ref_count)
{
	if (session->has_started)
		return;
	session->has_started = true;
	session->type = type;
	for (; session->ref_count < MIN(ref_count, TRACE_REFS_MAX); session->ref_count++)
		session->refs[session->ref_count] = refs[session->ref_count];
	/* Publishes those. Pairs with the load in trace_follow_session(). */
	session->wanted = (int)MIN(count, TRACE_COUNT_MAX);
}

void trace_session_stop_hunting(struct trace_session *session)
{
	session->wanted = 0;
}

bool trace_session_is_crowded(const struct trace_session *session)
{
	return session->used_bytes > TRACE_LOG_BYTES / 4 * 3;
}

/* Copy @p bytes to `*at`, and step past them. */
static brant_bytes keep(char **at, brant_bytes bytes)
{
	if (bytes.data)
		bytes.data = memcpy(*at, bytes.data, bytes.size);
	*at += align_up(bytes.size, 8);
	return bytes;
}

bool trace_session_append(struct trace_session *session, const struct trace_event *event)
{
	size_t bytes = sizeof(struct entry) + align_up(event->actor.size, 8) +
		       align_up(event->text.size, 8) + align_up(event->payload.size, 8);
	size_t offset = atomic_fetch_add(&session->used_bytes, bytes);
	struct entry *entry;
	char *at;

	if (offset + bytes > TRACE_LOG_BYTES) {
		session->dropped++;
		return false;
	}
	entry = (struct entry *)(session->log + offset);
	at = (char *)(entry + 1);
	entry->event = *event;
	entry->event.actor = keep(&at, event->actor);
	entry->event.text = keep(&at, event->text);
	entry->event.payload = keep(&at, event->payload);
	/* Publishes the entry. Pairs with the acquire load in trace_session_read(). */
	atomic_store_explicit(&entry->bytes, bytes, memory_order_release);
	return true;
}

bool trace_session_read(const struct trace_session *session, size_t *cursor,
			struct trace_event *event)
{
	const struct entry *entry = (const struct entry *)(session->log + *cursor);
	size_t bytes = *cursor + sizeof(*entry) <= TRACE_LOG_BYTES
			       ? atomic_load_explicit(&entry->bytes, memory_order_acquire)
			       : 0;

	if (bytes)
		*event = entry->event;
	*cursor += bytes;
	return bytes;
}
