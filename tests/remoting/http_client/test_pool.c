/* Actors that ask at once: connections, the queue and cancellation. */
#include <stdlib.h>

#include "tests/remoting/http_client/scene.h"

#define TAGS_MAX 200

/* Read a tag's entries once `arrived` has been posted for it. */
static struct {
	sem_t arrived;
	_Atomic unsigned count;
	int errors[TAGS_MAX];
	long numbers[TAGS_MAX];
} outcomes;

struct order {
	brant_ref client;
	uint64_t tag;
	char url[80]; /* With none, it cancels. */
};
BRANT_MESSAGE(order, 0x7200);

RECEIVE(asker_receive)
{
	const struct brant_fetched *fetched = BRANT_AS(msg, brant_fetched);
	const struct order *order = BRANT_AS(msg, order);

	if (!order) {
		outcomes.errors[brant_tag(ctx)] = fetched ? fetched->error : -ECOMM;
		outcomes.numbers[brant_tag(ctx)] = fetched ? strtol(fetched->body, NULL, 10) : -1;
		outcomes.count++;
		sem_post(&outcomes.arrived);
	} else if (*order->url) {
		BRANT_REPLY(
			ctx, number,
			brant_fetch(ctx, order->client,
				    &(brant_fetch_options){ .url = order->url, .tag = order->tag },
				    NULL));
	} else {
		BRANT_REPLY(ctx, number, brant_fetch_cancel(ctx, order->client, order->tag));
	}
}

static const brant_actor_type asker_type = { .name = "asker", .receive = asker_receive };

static void give(struct scene *scene, brant_ref asker, uint64_t tag, const char *url)
{
	struct order order = { scene->client, tag, "" };
	const brant_msg *reply;

	memccpy(order.url, url, '\0', sizeof(order.url));
	REQUIRE(brant_ask_wait(scene->rig.ctx,
			       &(brant_letter){ asker, .type = BRANT_ID(order), .data = &order,
						.size = sizeof(order),
						.timeout_ns = BRANT_SECONDS(60) },
			       &reply) == 0);
	CHECK_EQUAL(BRANT_AS(reply, number)->value, 0);
}

static brant_ref open_with_asker(struct scene *scene, brant_http_client_options options)
{
	sem_init(&outcomes.arrived, 0, 0);
	outcomes.count = 0;
	scene_open(scene, NULL, options);
	return rig_spawn(&scene->rig, &asker_type, 0, NULL);
}

static void await_outcomes(unsigned count)
{
	while (count--)
		sem_wait(&outcomes.arrived);
}

static const char *at_port(const struct scene *scene, unsigned port, const char *route)
{
	return text_of("http://127.0.0.1:%u/%s", scene->ports[port], route);
}

TEST(many_requests_share_a_few_connections_and_have_one_outcome_each)
{
	struct scene scene;
	brant_ref askers[2] = { open_with_asker(
		&scene, (brant_http_client_options){ .host_connections_max = 3 }) };

	askers[1] = rig_spawn(&scene.rig, &asker_type, 1, NULL);
	memset(outcomes.errors, 1, sizeof(outcomes.errors));
	for (unsigned tag = 0; tag < TAGS_MAX; tag++)
		give(&scene, askers[tag % 2], tag, at_port(&scene, 0, "connection"));
	await_outcomes(TAGS_MAX);
	for (unsigned tag = 0; tag < TAGS_MAX; tag++)
		CU_ASSERT(outcomes.errors[tag] == 0 && outcomes.numbers[tag] < 3);
	scene_close(&scene);
	CHECK_EQUAL(outcomes.count, TAGS_MAX);
}

TEST(the_queue_is_bounded_and_cancelling_or_stopping_frees_its_places)
{
	struct scene scene;
	brant_ref asker = open_with_asker(
		&scene, (brant_http_client_options){
				.connections_max = 3, .host_connections_max = 2, .queue_max = 2 });
	brant_ref other = rig_spawn(&scene.rig, &asker_type, 1, NULL);

	for (unsigned tag = 1; tag <= 5; tag++)
		give(&scene, asker, MAX(tag, 2), at_port(&scene, 0, "hold"));
	await_outcomes(1);
	CHECK_EQUAL(outcomes.errors[5], -EBUSY);
	scene_await_held(&scene, 2);
	CHECK_TEXT(BODY(&scene, .url = at_port(&scene, 1, "echo")), "GET /echo ");

	give(&scene, other, 3, "");
	give(&scene, asker, 4, "");
	await_outcomes(1);
	CHECK_EQUAL(outcomes.errors[4], -ECANCELED);
	give(&scene, other, 6, at_port(&scene, 1, "hold"));
	scene_await_held(&scene, 3);
	CHECK_EQUAL(FETCH(&scene, .url = at_port(&scene, 1, "echo"), .timeout_ns = BRANT_MS(30)),
		    -ETIMEDOUT);
	CU_ASSERT_PTR_NOT_NULL(strstr(scene.error.text, "waited for a connection"));

	give(&scene, asker, 2, "");
	await_outcomes(2);
	scene_await_held(&scene, 2);
	brant_stop(scene.rig.ctx, asker);
	scene_await_held(&scene, 1);
	brant_stop(scene.rig.ctx, scene.client);
	await_outcomes(1);
	CHECK_EQUAL(outcomes.errors[6], -ECANCELED);
	scene_await_held(&scene, 0);
	CHECK_EQUAL(FETCH(&scene, AT("echo")), -ECOMM);
	scene_close(&scene);
	CHECK_EQUAL(outcomes.count, 5);
}

TEST(a_stuck_look_up_holds_up_nothing_even_when_it_is_cancelled)
{
	struct scene scene;
	brant_ref asker = open_with_asker(&scene, (brant_http_client_options){ 0 });

	sem_init(&scene_lookup_began, 0, 0);
	sem_init(&scene_lookup_may_end, 0, 0);
	CHECK_EQUAL(FETCH(&scene, .url = "http://none.invalid"), -ENXIO);
	give(&scene, asker, 1, "http://slow.invalid");
	sem_wait(&scene_lookup_began);
	CHECK_TEXT(BODY(&scene, .url = text_of("http://here.invalid:%u", scene.ports[0])),
		   "GET / ");
	give(&scene, asker, 1, "");
	await_outcomes(1);
	CHECK_EQUAL(outcomes.errors[1], -ECANCELED);
	CHECK_TEXT(BODY(&scene, AT("echo")), "GET /echo ");
	sem_post(&scene_lookup_may_end);
	scene_close(&scene);
}

TEST(only_an_idempotent_request_is_sent_again_when_a_reused_connection_closes)
{
	struct scene scene;

	scene_open(&scene, NULL, (brant_http_client_options){ 0 });
	CHECK_TEXT(BODY(&scene, AT("drop"), .method = "POST"), "fresh");
	CHECK_TEXT(BODY(&scene, AT("drop")), "fresh");
	CHECK_TEXT(BODY(&scene, AT("drop"), .method = "PUT"), "fresh");
	CHECK_EQUAL(FETCH(&scene, AT("drop"), .body = "pay", .body_size = 3), -ECONNRESET);
	CHECK_TEXT(BODY(&scene, AT("drop"), .method = "POST"), "fresh");
	scene_close(&scene);
}
