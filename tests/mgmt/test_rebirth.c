/* Starting again as a new incarnation, with real threads. */
#include <errno.h>
#include <semaphore.h>
#include <unistd.h>

#include "dataplane/clock.h"
#include "dataplane/link/udp.h"
#include "mgmt/node/node.h"
#include "tests/support/suite.h"

#define ROUNDS 40

BRANT_EMPTY_MESSAGE(ping, 0x7310);
BRANT_EMPTY_MESSAGE(hang, 0x7311);

static sem_t outcomes, hanging, release;
static _Atomic int outcome;
static _Atomic unsigned lives, late_messages;
static _Atomic bool has_stopped, is_over;

static int desk_begin(brant_ctx *ctx, void *state)
{
	(void)ctx;
	(void)state;
	lives++;
	return 0;
}

static void desk_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	(void)state;
	late_messages += has_stopped;
	if (msg->type == BRANT_ID(hang)) {
		sem_post(&hanging);
		sem_wait(&release);
	} else if (!brant_is_nobody(msg->sender)) {
		BRANT_REPLY(ctx, ping, 0);
	}
}

static void desk_end(brant_ctx *ctx, void *state)
{
	(void)ctx;
	(void)state;
	lives--;
}

static const brant_actor_type desk = {
	.name = "desk", .pre_start = desk_begin, .receive = desk_receive, .post_stop = desk_end
};

static int desk_start(brant_ctx *ctx)
{
	return brant_spawn(ctx, &desk, &(brant_spawn_options){ .name = "desk" }, NULL)
		       ?: brant_spawn(ctx, &desk,
				      &(brant_spawn_options){ .name = "slow",
							      .dispatcher = BRANT_BLOCKING },
				      NULL);
}

BRANT_MODULE(desk, desk_start);

static void on_stopped(void *argument)
{
	(void)argument;
	has_stopped = true;
}

static void on_renewed(void *argument)
{
	(void)argument;
	has_stopped = false;
}

static void on_started(void *argument, int rc, const brant_error *error)
{
	(void)argument;
	(void)error;
	outcome = rc;
	sem_post(&outcomes);
}

static brant_node *start(bool listens, const char *timeout, brant_ctx **ctx)
{
	struct udp_config udp = { .address.ip = 0x7F000001, .queue_count = 3 };
	const char *keys[][2] = { { "lcores", "2" },
				  { "cpus", "none" },
				  { "log.level", "error" },
				  { "shutdown.timeout", timeout } };
	brant_config *config = brant_config_create();
	char address[NET_ADDRESS_TEXT_BYTES];
	struct link *link;
	brant_node *node;

	REQUIRE(udp_link_open(&udp, &link, NULL) == 0);
	net_address_format(link->address, address);
	link->close(link);
	REQUIRE(brant_config_set(config, "listen", listens ? address : "", NULL) == 0);
	for (size_t i = 0; i < ARRAY_COUNT(keys); i++)
		REQUIRE(brant_config_set(config, keys[i][0], keys[i][1], NULL) == 0);
	REQUIRE(brant_node_start(config, &node, NULL) == 0);
	brant_config_destroy(config);
	sem_init(&outcomes, 0, 0);
	pthread_mutex_lock(&node->rebirth.lock);
	node->rebirth.hooks = (struct rebirth_hooks){ on_stopped, on_renewed, on_started, NULL };
	pthread_mutex_unlock(&node->rebirth.lock);
	REQUIRE(brant_attach(node->system, ctx) == 0);
	REQUIRE(brant_module_start(*ctx, &desk_module, NULL) == 0);
	return node;
}

static void end_lease(brant_node *node)
{
	REQUIRE(node_set_lease(node, clock_now_ns(NULL), clock_now_ns(NULL)));
}

static int await_outcome(void)
{
	sem_wait(&outcomes);
	return outcome;
}

static brant_reason ask(brant_ctx *ctx, const char *path, brant_ref *ref)
{
	brant_letter letter = { .to = path ? BRANT_NOBODY : *ref,
				.path = path,
				.timeout_ns = BRANT_SECONDS(60),
				BRANT_BODY(ping, 0) };
	const brant_msg *reply;

	if (brant_ask_wait(ctx, &letter, &reply) < 0)
		return reply ? BRANT_AS(reply, brant_ask_failed)->reason : BRANT_REASON_CONGESTED;
	*ref = reply->sender;
	return BRANT_REASON_NONE;
}

/* Uses one context throughout. @return Non-NULL if an ask was left to time out. */
static void *pester(void *system)
{
	brant_ref ref = BRANT_NOBODY;
	brant_ctx *ctx;
	void *fault = NULL;

	if (brant_attach(system, &ctx) < 0)
		return system;
	while (!is_over) {
		brant_ref child;

		if (ask(ctx, "/user/desk", &ref) == BRANT_REASON_TIMEOUT)
			fault = system;
		for (int i = 0; i < 20; i++)
			BRANT_TELL(ctx, ref, ping, 0);
		brant_send(ctx, &(brant_letter){ .path = "/user/s*", BRANT_BODY(ping, 0) });
		if (brant_spawn(ctx, &desk, NULL, &child) == 0)
			brant_stop(ctx, child);
	}
	brant_detach(ctx);
	return fault;
}

static void await_balance(brant_ctx *ctx)
{
	uint64_t deadline_ns = clock_now_ns(NULL) + BRANT_SECONDS(30);
	brant_ledger ledger;

	do {
		brant_poll(ctx, BRANT_MS(1));
		brant_ledger_read(brant_system_of(ctx), &ledger);
	} while ((ledger.in_flight || !brant_ledger_balances(&ledger)) &&
		 clock_now_ns(NULL) < deadline_ns);
	CU_ASSERT(!ledger.in_flight && brant_ledger_balances(&ledger));
}

static void check_rounds(bool listens)
{
	brant_ctx *ctx;
	brant_node *node = start(listens, "60s", &ctx);
	pthread_t thread;
	void *fault;

	is_over = false;
	REQUIRE(pthread_create(&thread, NULL, pester, node->system) == 0);
	for (int round = 0; round < ROUNDS; round++) {
		brant_ref old = BRANT_NOBODY;

		CHECK_EQUAL(ask(ctx, round % 2 ? "/user/desk" : "/user/slow", &old),
			    BRANT_REASON_NONE);
		end_lease(node);
		CHECK_EQUAL(await_outcome(), 0);
		CHECK_EQUAL(ask(ctx, NULL, &old), BRANT_REASON_STALE_INCARNATION);
	}
	is_over = true;
	pthread_join(thread, &fault);
	CU_ASSERT(!fault);
	await_balance(ctx);
	brant_detach(ctx);
	CHECK_EQUAL(brant_node_stop(node), 0);
	CHECK_EQUAL(lives, 0);
	CHECK_EQUAL(late_messages, 0);
}

TEST(attached_threads_carry_on_through_many_incarnations)
{
	check_rounds(false);
	check_rounds(true);
}

TEST(a_stuck_handler_is_reported_and_only_delays_the_new_start)
{
	brant_ctx *ctx;
	brant_node *node = start(false, "1s", &ctx);
	brant_ref ref;

	sem_init(&hanging, 0, 0);
	sem_init(&release, 0, 0);
	REQUIRE(brant_send(ctx, &(brant_letter){ .path = "/user/slow", BRANT_BODY(hang, 0) }) == 0);
	sem_wait(&hanging);
	end_lease(node);
	CHECK_EQUAL(await_outcome(), -ETIMEDOUT);
	CU_ASSERT(!has_stopped);
	CHECK_EQUAL(node->phase, NODE_STARTING_AGAIN);
	sem_post(&release);
	while (await_outcome() == -ETIMEDOUT)
		;
	CHECK_EQUAL(ask(ctx, "/user/slow", &ref), BRANT_REASON_NONE);
	brant_detach(ctx);
	CHECK_EQUAL(brant_node_stop(node), 0);
}

TEST(a_thread_that_hosts_an_actor_is_waited_for)
{
	brant_ctx *ctx;
	brant_node *node = start(false, "1s", &ctx);
	brant_ref ref;

	REQUIRE(brant_spawn(ctx, &desk,
			    &(brant_spawn_options){ .dispatcher = BRANT_CALLING_THREAD },
			    &ref) == 0);
	end_lease(node);
	CHECK_EQUAL(await_outcome(), -ETIMEDOUT);
	while (outcome == -ETIMEDOUT)
		brant_poll(ctx, BRANT_MS(1));
	CHECK_EQUAL(ask(ctx, NULL, &ref), BRANT_REASON_STALE_INCARNATION);
	brant_detach(ctx);
	CHECK_EQUAL(brant_node_stop(node), 0);
	CHECK_EQUAL(lives, 0);
}

TEST(a_node_may_stop_while_it_starts_again)
{
	for (unsigned delay_us = 0; delay_us < 8000; delay_us += 500) {
		brant_ctx *ctx;
		brant_node *node = start(true, "60s", &ctx);

		brant_detach(ctx);
		end_lease(node);
		usleep(delay_us);
		CHECK_EQUAL(brant_node_stop(node), 0);
		CHECK_EQUAL(lives, 0);
	}
}
