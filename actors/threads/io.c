/*
 * The epoll set is level-triggered, so a watch that is served at once costs no system call. One
 * that turns up again while its notice waits in a mailbox is muted until the notice is taken.
 */
#include "actors/threads/io.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <brant/io.h>

#include "actors/life/tie.h"
#include "actors/messaging/deliver.h"
#include "actors/messaging/signal.h"

#define READY_PER_PASS_MAX 256
#define LOOK_EVERY_NS BRANT_US(200)
#define CENSUS_NS BRANT_MS(2)
#define CROWD_MIN 32 /* Descriptors that were ready in one census. */
#define ALWAYS_REPORTED (EPOLLHUP | EPOLLERR)

/* The serial tells a watch from an earlier one of the same descriptor. */
union watch_id {
	struct {
		int32_t descriptor;
		uint32_t serial;
	};
	uint64_t word;
};

struct io_watch {
	struct tie tie;
	union watch_id id;
	uint32_t wanted; /* In epoll's bits, like the next. */
	uint32_t ready;  /* Not 0 while a notice waits. */
	bool is_muted;
	uint16_t census; /* The last that counted it. */
};

struct io_set {
	int epoll;
	uint32_t watches_made;
	uint64_t next_look_ns;
	uint64_t census_ends_ns;
	uint16_t census;
	unsigned active;
	bool was_crowded;
	size_t count;
	size_t capacity;
	struct io_watch **by_descriptor;
};

static uint32_t to_epoll(unsigned events)
{
	return (events & BRANT_READABLE ? EPOLLIN : 0) | (events & BRANT_WRITABLE ? EPOLLOUT : 0) |
	       (events & BRANT_HUNG_UP ? EPOLLRDHUP : 0) | ALWAYS_REPORTED;
}

static unsigned from_epoll(uint32_t bits)
{
	return (bits & EPOLLIN ? BRANT_READABLE : 0) | (bits & EPOLLOUT ? BRANT_WRITABLE : 0) |
	       (bits & (EPOLLRDHUP | EPOLLHUP) ? BRANT_HUNG_UP : 0) |
	       (bits & EPOLLERR ? BRANT_IO_FAILED : 0);
}

static int control(const struct io_set *set, int operation, union watch_id id, uint32_t bits)
{
	struct epoll_event event = { .events = bits, .data.u64 = id.word };

	return epoll_ctl(set->epoll, operation, id.descriptor, &event) < 0 ? -errno : 0;
}

static struct io_watch *watch_at(const struct io_set *set, int descriptor)
{
	return set && set->by_descriptor && (size_t)descriptor < set->capacity
		       ? set->by_descriptor[descriptor]
		       : NULL;
}

static struct io_watch *watch_named(const struct io_set *set, union watch_id id)
{
	struct io_watch *watch = watch_at(set, id.descriptor);

	return watch && watch->id.word == id.word ? watch : NULL;
}

static void watch_free(struct host *host, struct tie *tie)
{
	host->io->by_descriptor[((struct io_watch *)tie)->id.descriptor] = NULL;
	host->io->count--;
	tie_free(host, tie);
}

static void watch_end(struct host *host, struct tie *tie)
{
	control(host->io, EPOLL_CTL_DEL, ((struct io_watch *)tie)->id, 0);
	watch_free(host, tie);
}

static const struct tie_kind watch_kind = { true, watch_end, watch_free };

static int set_ensure(struct host *host)
{
	int epoll;

	if (host->io)
		return 0;
	epoll = epoll_create1(EPOLL_CLOEXEC);
	if (epoll < 0)
		return -errno;
	host->io = calloc(1, sizeof(*host->io));
	if (!host->io) {
		close(epoll);
		return -ENOBUFS;
	}
	host->io->epoll = host->stage.wake_fd = epoll;
	return 0;
}

static bool set_make_room(struct io_set *set, size_t descriptor)
{
	size_t capacity = 2 * descriptor + 1;
	struct io_watch **grown;

	if (descriptor < set->capacity)
		return true;
	grown = reallocarray(set->by_descriptor, capacity, sizeof(struct io_watch *));
	if (!grown)
		return false;
	while (set->capacity < capacity)
		grown[set->capacity++] = NULL;
	set->by_descriptor = grown;
	return true;
}

static int watch_begin(struct host *host, uint32_t slot, int descriptor, uint32_t wanted)
{
	struct io_set *set = host->io;
	union watch_id id = { .descriptor = descriptor, .serial = ++set->watches_made };
	struct io_watch *watch = watch_at(set, descriptor);
	int rc = control(set, EPOLL_CTL_ADD, id, wanted);

	if (rc < 0)
		return rc;
	/* The kernel took it, so this is the watch of an ending actor that has closed its own. */
	if (watch)
		watch_free(host, &watch->tie);
	watch = set_make_room(set, descriptor)
			? tie_create(host, slot, &watch_kind, (brant_ref){ id.word, 0 },
				     sizeof(*watch), NEED_ORDINARY)
			: NULL;
	if (!watch) {
		control(set, EPOLL_CTL_DEL, id, 0);
		return -ENOBUFS;
	}
	watch->id = id;
	watch->wanted = wanted;
	set->by_descriptor[descriptor] = watch;
	set->count++;
	return 0;
}

static int watch_change(const struct io_set *set, struct io_watch *watch, uint32_t wanted)
{
	int rc = wanted == watch->wanted || watch->is_muted
			 ? 0
			 : control(set, EPOLL_CTL_MOD, watch->id, wanted);

	if (rc == 0)
		watch->wanted = wanted;
	return rc;
}

int brant_watch_io(brant_ctx *ctx, int descriptor, unsigned events)
{
	struct host *host = host_of(ctx);
	uint32_t slot = host_caller(host);
	struct io_watch *watch;

	if (slot == SLOT_NONE || host->kind == HOST_LCORE)
		return -EPERM;
	if (host->worker.clock)
		return -ENOTSUP;
	if (events & ~from_epoll(UINT32_MAX))
		return -EINVAL;
	watch = watch_at(host->io, descriptor);
	if (!watch || watch->tie.slot != slot)
		return events ? set_ensure(host)
					?: watch_begin(host, slot, descriptor, to_epoll(events))
			      : 0;
	if (events)
		return watch_change(host->io, watch, to_epoll(events));
	watch_end(host, &watch->tie);
	return 0;
}

void io_deliver(struct host *host, uint32_t slot, const brant_msg *signal)
{
	struct io_watch *watch =
		watch_named(host->io, *(const union watch_id *)brant_msg_data(signal));
	struct brant_io_ready ready;

	if (!watch)
		return;
	ready = (struct brant_io_ready){ watch->id.descriptor,
					 from_epoll(watch->ready & watch->wanted) };
	watch->ready = 0;
	if (watch->is_muted)
		control(host->io, EPOLL_CTL_MOD, watch->id, watch->wanted);
	watch->is_muted = false;
	if (ready.events)
		deliver_notice(host, slot,
			       &(struct parcel){ .to = host_ref(host, slot),
						 .type = BRANT_ID(brant_io_ready),
						 .size = sizeof(ready),
						 .data = &ready },
			       0);
}

static void report(struct host *host, union watch_id id, uint32_t bits)
{
	struct io_watch *watch = watch_named(host->io, id);
	bool is_waiting;

	if (!watch)
		return;
	host->io->active += watch->census != host->io->census;
	watch->census = host->io->census;
	is_waiting = watch->ready;
	watch->ready |= bits;
	if (!is_waiting) {
		deliver_here(host,
			     &(struct parcel){ .to = host_ref(host, watch->tie.slot),
					       .is_signal = true,
					       .type = SIGNAL_IO,
					       .size = sizeof(id),
					       .data = &id },
			     0, NEED_PROMISED);
	} else if (!watch->is_muted) {
		/* A hang-up cannot be masked, but this way it comes only once more. */
		control(host->io, EPOLL_CTL_MOD, id, EPOLLONESHOT);
		watch->is_muted = true;
	}
}

/*
 * A wake costs as much as serving a message. So while many descriptors are active, a thread naps
 * and serves what has gathered. A few that take turns, as in a dialogue, still wake it at once.
 */
static bool is_crowded(struct io_set *set, uint64_t now_ns)
{
	if (now_ns >= set->census_ends_ns) {
		set->was_crowded =
			set->active >= CROWD_MIN && now_ns < set->census_ends_ns + CENSUS_NS;
		set->census_ends_ns = now_ns + CENSUS_NS;
		set->census++;
		set->active = 0;
	}
	return set->was_crowded;
}

/* A thread that sleeps when idle learns there of what is ready. A busy one looks by the clock. */
static bool is_look_due(struct host *host)
{
	uint64_t now_ns = host->worker.now_ns;

	if (is_crowded(host->io, now_ns)) {
		host->stage.wake_fd = -1;
		host->stage.nap_max_ns = LOOK_EVERY_NS;
	}
	if (!host->stage.is_readable && now_ns < host->io->next_look_ns)
		return false;
	host->stage.is_readable = false;
	host->io->next_look_ns = now_ns + LOOK_EVERY_NS;
	return true;
}

unsigned io_poll(struct host *host)
{
	struct epoll_event events[READY_PER_PASS_MAX];
	int count;

	host->stage.wake_fd = host->is_fenced ? -1 : host->io->epoll;
	host->stage.nap_max_ns = 0;
	if (host->is_fenced || !host->io->count ||
	    (host->kind == HOST_THREAD && !is_look_due(host)))
		return 0;
	count = epoll_wait(host->io->epoll, events, READY_PER_PASS_MAX, 0);
	for (int i = 0; i < count; i++)
		report(host, (union watch_id){ .word = events[i].data.u64 }, events[i].events);
	return count > 0;
}

void io_close(struct host *host)
{
	if (!host->io)
		return;
	close(host->io->epoll);
	free(host->io->by_descriptor);
	free(host->io);
}
