/* Watching descriptors. Most actors here are on the test's thread, whose passes it can count. */
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <brant/io.h>

#include "actors/host.h"
#include "actors/mailboxes/mailbox.h"
#include "tests/actors/puppet.h"

#define WATCHED_MAX 15000
#define CROWD 64

struct watch_order {
	int32_t descriptor;
	uint32_t events;
};
BRANT_MESSAGE(watch_order, 0x7300);

struct sightings {
	_Atomic unsigned count;
	struct brant_io_ready last;
	bool drains;
	int rival; /* A descriptor whose watch the first notice of another ends, or 0. */
};

RECEIVE(watcher_receive)
{
	const struct brant_io_ready *ready = BRANT_AS(msg, brant_io_ready);
	const struct watch_order *order = BRANT_AS(msg, watch_order);
	struct sightings *seen = *(struct sightings **)state;
	eventfd_t value;

	if (order)
		BRANT_REPLY(ctx, number, brant_watch_io(ctx, order->descriptor, order->events));
	if (!ready)
		return;
	if (seen->drains)
		eventfd_read(ready->descriptor, &value);
	if (seen->rival)
		brant_watch_io(ctx, seen->rival, 0);
	seen->last = *ready;
	seen->count++;
}

static brant_ref spawn_watcher(struct rig *rig, const char *dispatcher, struct sightings *seen)
{
	static const brant_actor_type type = { "watcher", sizeof(struct sightings *),
					       .receive = watcher_receive };
	brant_ref ref;

	REQUIRE(brant_spawn(rig->ctx, &type,
			    &(brant_spawn_options){ .dispatcher = dispatcher, .state = &seen },
			    &ref) == 0);
	return ref;
}

static int watch(struct rig *rig, brant_ref actor, int descriptor, unsigned events)
{
	const brant_msg *reply;

	REQUIRE(brant_ask_wait(rig->ctx,
			       &(brant_letter){ actor, BRANT_BODY(watch_order, descriptor, events),
						.timeout_ns = BRANT_SECONDS(60) },
			       &reply) == 0);
	return (int)BRANT_AS(reply, number)->value;
}

static unsigned pass(struct rig *rig)
{
	return worker_pass(&host_of(rig->ctx)->worker);
}

static bool comes_to_rest(struct rig *rig)
{
	for (unsigned i = 0; i < 8; i++)
		pass(rig);
	return !pass(rig);
}

static void set_paused(struct rig *rig, brant_ref actor, bool is_paused)
{
	struct host *host = host_of(rig->ctx);

	mailbox_set_paused(host, slot_of(&host->cells, actor.cell), is_paused);
}

TEST(the_io_thread_wakes_for_a_descriptor_and_refuses_what_it_cannot_watch)
{
	struct sightings seen = { .drains = true };
	int bell = eventfd(0, EFD_NONBLOCK);
	brant_ref first, second;
	struct rig rig;

	rig_open_threads(&rig, (struct system_config){ 0 });
	first = spawn_watcher(&rig, BRANT_IO, &seen);
	second = spawn_watcher(&rig, BRANT_IO, &seen);
	CHECK_EQUAL(first.place, second.place);
	CHECK_EQUAL(watch(&rig, first, bell, BRANT_READABLE), 0);
	CHECK_EQUAL(watch(&rig, second, bell, BRANT_READABLE), -EEXIST);
	CHECK_EQUAL(watch(&rig, second, bell, 0), 0);
	CHECK_EQUAL(watch(&rig, second, -1, BRANT_READABLE), -EBADF);
	CHECK_EQUAL(watch(&rig, first, bell, 16), -EINVAL);
	CHECK_EQUAL(watch(&rig, spawn_watcher(&rig, NULL, &seen), bell, BRANT_READABLE), -EPERM);
	CHECK_EQUAL(brant_watch_io(rig.ctx, bell, BRANT_READABLE), -EPERM);
	usleep(10000);
	eventfd_write(bell, 1);
	for (unsigned tries = 0; !seen.count; tries++)
		REQUIRE(tries < 60000 && usleep(1000) == 0);
	CHECK_EQUAL(seen.last.descriptor, bell);
	CHECK_EQUAL(seen.last.events, BRANT_READABLE);
	rig_close(&rig);
	CHECK_EQUAL(seen.count, 1);

	rig_open(&rig, (struct system_config){
			       .dispatchers = &(struct dispatcher_config){ BRANT_IO, .threads = 2 },
			       .dispatcher_count = 1 });
	first = spawn_watcher(&rig, BRANT_IO, &seen);
	CU_ASSERT(first.place != spawn_watcher(&rig, BRANT_IO, &seen).place);
	CHECK_EQUAL(watch(&rig, first, bell, BRANT_READABLE), -ENOTSUP);
	rig_close(&rig);
	close(bell);
}

static void await_count(const struct sightings *seen, unsigned count)
{
	for (unsigned tries = 0; seen->count < count; tries++)
		REQUIRE(tries < 600000 && usleep(100) == 0);
}

/* With a crowd the thread naps, deaf to its epoll set, and with a hog it never sleeps at all. */
TEST(the_io_thread_misses_no_descriptor_in_a_crowd_after_one_or_beside_a_hog)
{
	struct sightings seen = { .drains = true }, hogged = { 0 };
	int bells[CROWD], hog = eventfd(1, EFD_NONBLOCK);
	unsigned rung = 0;
	brant_ref actor;
	struct rig rig;

	rig_open_threads(&rig, (struct system_config){ 0 });
	actor = spawn_watcher(&rig, BRANT_IO, &seen);
	for (unsigned i = 0; i < CROWD; i++) {
		bells[i] = eventfd(0, EFD_NONBLOCK);
		REQUIRE(watch(&rig, actor, bells[i], BRANT_READABLE) == 0);
	}
	for (unsigned round = 1; round <= 100; round++) {
		for (unsigned i = 0; i < CROWD; i++, rung++)
			eventfd_write(bells[i], 1);
		await_count(&seen, rung);
		/* Pauses that end before, within and after the naps. */
		usleep(round % 10 ? 0 : round * 80);
		eventfd_write(bells[0], 1);
		await_count(&seen, ++rung);
	}
	REQUIRE(watch(&rig, spawn_watcher(&rig, BRANT_IO, &hogged), hog, BRANT_READABLE) == 0);
	await_count(&hogged, 10);
	eventfd_write(bells[0], 1);
	await_count(&seen, ++rung);
	rig_close(&rig);
	CHECK_EQUAL(seen.count, rung);
	for (unsigned i = 0; i < CROWD; i++)
		close(bells[i]);
	close(hog);
}

TEST(a_notice_repeats_but_does_not_spin_while_it_waits_nor_outlast_its_watch)
{
	struct sightings seen = { 0 };
	brant_ref actor;
	struct rig rig;
	int pair[2];

	REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
	rig_open_threads(&rig, (struct system_config){ 0 });
	actor = spawn_watcher(&rig, BRANT_CALLING_THREAD, &seen);
	CHECK_EQUAL(watch(&rig, actor, pair[0], BRANT_READABLE), 0);
	CU_ASSERT(comes_to_rest(&rig) && !seen.count);
	CHECK_EQUAL(watch(&rig, actor, pair[0], BRANT_WRITABLE), 0);
	CU_ASSERT(!comes_to_rest(&rig) && seen.count >= 9);
	CHECK_EQUAL(seen.last.events, BRANT_WRITABLE);

	close(pair[1]);
	seen.count = 0;
	set_paused(&rig, actor, true);
	CU_ASSERT(comes_to_rest(&rig) && !seen.count);
	set_paused(&rig, actor, false);
	CU_ASSERT(!comes_to_rest(&rig) && seen.count >= 9);
	CHECK_EQUAL(seen.last.events, BRANT_WRITABLE | BRANT_HUNG_UP);

	/* Only the notice that waits ahead of the order comes. */
	set_paused(&rig, actor, true);
	CU_ASSERT(comes_to_rest(&rig));
	BRANT_TELL(rig.ctx, actor, watch_order, pair[0], 0);
	CU_ASSERT(comes_to_rest(&rig));
	seen.count = 0;
	set_paused(&rig, actor, false);
	CU_ASSERT(comes_to_rest(&rig) && seen.count == 1);

	CHECK_EQUAL(watch(&rig, actor, pair[0], BRANT_READABLE), 0);
	BRANT_TELL(rig.ctx, actor, brant_poison_pill, 0);
	CU_ASSERT(comes_to_rest(&rig));
	CHECK_EQUAL(watch(&rig, spawn_watcher(&rig, BRANT_CALLING_THREAD, &seen), pair[0],
			  BRANT_HUNG_UP),
		    0);
	tenure_retreat(rig.system, RETREAT_FENCED);
	seen.count = 0;
	CU_ASSERT(comes_to_rest(&rig) && !seen.count);
	CHECK_EQUAL(host_of(rig.ctx)->stage.wake_fd, -1);
	tenure_retreat(rig.system, RETREAT_EMPTY);
	while (!tenure_has_reached(rig.system, RETREAT_EMPTY))
		brant_poll(rig.ctx, BRANT_MS(1));
	tenure_begin(rig.system, system_incarnation(rig.system) + 2);
	rig_close(&rig);
	close(pair[0]);
}

TEST(one_actor_watches_thousands_and_hears_a_batch_a_pass)
{
	static int bells[WATCHED_MAX];
	struct sightings seen = { .drains = true };
	struct rlimit limit;
	unsigned count, passes = 0;
	brant_ref actor;
	struct rig rig;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
	count = MIN(WATCHED_MAX, limit.rlim_max - 64);
	rig_open_threads(&rig, (struct system_config){ 0 });
	actor = spawn_watcher(&rig, BRANT_CALLING_THREAD, &seen);
	for (unsigned i = 0; i < count; i++) {
		bells[i] = eventfd(0, EFD_NONBLOCK);
		REQUIRE(watch(&rig, actor, bells[i], BRANT_READABLE) == 0);
	}
	for (unsigned i = 0; i < count; i++)
		eventfd_write(bells[i], 1);
	seen.rival = bells[1]; /* It is ready in the same batch as the first. */
	while (pass(&rig))
		passes++;
	CHECK_EQUAL(seen.count, count - 1);
	CU_ASSERT(passes <= count / 256 + 2);
	rig_close(&rig);
	for (unsigned i = 0; i < count; i++)
		close(bells[i]);
}
