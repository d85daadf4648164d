/* Channels that never run dry, through one port of a switch with a drop-tail queue. */
#include <stdio.h>

#include "remoting/channel/channel.h"
#include "tests/remoting/dice.h"
#include "tests/remoting/ether.h"
#include "tests/support/sizes.h"
#include "tests/support/suite.h"

#define FLOWS_MAX 64
#define DATAGRAM_BYTES 512
#define SLOT_NS BRANT_US(1) /* For one datagram to leave the port. */

struct path {
	unsigned flows;
	unsigned rtt_slots;
	unsigned buffer_slots;
	unsigned loss_percent;  /* At random, in each direction. */
	unsigned stagger_slots; /* Between the flows' starts. */
	unsigned poll_slots;    /* A receiver is busy for up to this long between polls. */
};

struct outcome {
	double use;      /* Of the port, by segments that were delivered. */
	double drops;    /* Of the datagrams that reached it. */
	double fairness; /* Jain's index: 1 if all are equal. */
	double queue_slots;
};

struct end {
	struct channel channel;
	struct flight_list inbox;
	uint64_t poll_ns;
	uint64_t drained_ns;
	uint64_t delivered;
};

/* A flow's sender is even, and its receiver is the next. */
static struct end ends[2 * FLOWS_MAX];
static struct flight_list wires[2];
static struct path path;
static struct {
	uint64_t free_ns;
	uint64_t offered;
	uint64_t dropped;
	uint64_t waited_ns;
} port;
static struct flight *lost;
static uint64_t now_ns;
static unsigned seed;

static struct filling fill(struct channel *channel, uint8_t *records, size_t capacity)
{
	(void)channel;
	memset(records, 0, capacity);
	return (struct filling){ capacity, 1, true };
}

static bool deliver(struct channel *channel, uint8_t *records, size_t size)
{
	(void)records;
	((struct end *)channel)->delivered += size != 0;
	return true;
}

static bool port_takes(struct flight *flight)
{
	port.free_ns = MAX(port.free_ns, now_ns);
	port.offered++;
	if (port.free_ns - now_ns >= path.buffer_slots * SLOT_NS) {
		port.dropped++;
		return false;
	}
	port.waited_ns += port.free_ns - now_ns;
	port.free_ns += SLOT_NS;
	flight->arrives_ns += port.free_ns - now_ns;
	return true;
}

static uint8_t *reserve(struct channel *channel, size_t size)
{
	unsigned from = (struct end *)channel - ends;
	struct flight *flight =
		flight_create((struct net_address){ 0 }, (struct net_address){ 0, from ^ 1 }, size);

	flight->arrives_ns = now_ns + path.rtt_slots * SLOT_NS / 2;
	if (chance(&seed, path.loss_percent) || (from % 2 == 0 && !port_takes(flight))) {
		free(lost);
		lost = flight;
	} else {
		TAILQ_INSERT_TAIL(&wires[from % 2], flight, in_air);
	}
	return flight->bytes;
}

static void confirm(struct channel *channel, uint64_t messages)
{
	(void)channel;
	(void)messages;
}

static void poll_end(struct end *end)
{
	static struct channel_scratch scratch;
	bool has_mail = !TAILQ_EMPTY(&end->inbox);
	struct packet_header header;
	struct flight *flight;

	scratch.drained_ns = end->drained_ns;
	TAILQ_FOREACH(flight, &end->inbox, in_air) {
		packet_read_header(flight->bytes, flight->size, &header);
		channel_receive(&end->channel, &header,
				&(struct datagram){ flight->bytes, flight->size, flight->from },
				&scratch, now_ns);
	}
	flights_free(&end->inbox);
	end->drained_ns = now_ns;
	if (has_mail || end->channel.has_backlog || now_ns >= channel_due_ns(&end->channel))
		channel_flush(&end->channel, now_ns);
}

static void run(unsigned slots)
{
	for (; slots; slots--, now_ns += SLOT_NS) {
		unsigned first = roll(&seed, 2 * path.flows);
		struct flight *flight;

		for (unsigned i = 0; i < 2; i++) {
			while ((flight = TAILQ_FIRST(&wires[i])) && flight->arrives_ns <= now_ns) {
				TAILQ_REMOVE(&wires[i], flight, in_air);
				TAILQ_INSERT_TAIL(&ends[flight->to.port].inbox, flight, in_air);
			}
		}
		for (unsigned i = 0; i < 2 * path.flows; i++) {
			unsigned index = (first + i) % (2 * path.flows);

			if (now_ns < ends[index].poll_ns)
				continue;
			poll_end(&ends[index]);
			if (index % 2 && path.poll_slots)
				ends[index].poll_ns =
					now_ns + roll(&seed, path.poll_slots) * SLOT_NS;
		}
	}
}

static struct outcome measure(unsigned slots)
{
	double sum = 0;
	double squares = 0;

	port.offered = port.dropped = port.waited_ns = 0;
	for (unsigned i = 0; i < 2 * path.flows; i++)
		ends[i].delivered = 0;
	run(slots);
	for (unsigned i = 1; i < 2 * path.flows; i += 2) {
		sum += (double)ends[i].delivered;
		squares += (double)(ends[i].delivered * ends[i].delivered);
	}
	return (struct outcome){ sum / slots, (double)port.dropped / (double)port.offered,
				 sum * sum / (path.flows * squares),
				 (double)port.waited_ns / SLOT_NS / (double)port.offered };
}

static struct outcome stream(struct path given)
{
	static const struct channel_effects effects = { fill, deliver, reserve, confirm };
	static const struct session session = { .id = 1, .secret = "for the tests" };
	static struct counts counts;
	struct aead *aead = aead_create();
	/* A sanitizer gets a shorter run, but many flows or a deep buffer need all of it. */
	unsigned divisor = given.flows < 32 && given.buffer_slots < 400 ? BY_BUILD(1, 3, 3) : 1;
	struct outcome outcome;
	struct budget budget;
	struct pool pool;

	path = given;
	seed = 1;
	budget_open(&budget, MIB(256));
	pool_open(&pool, &budget);
	TAILQ_INIT(&wires[0]);
	TAILQ_INIT(&wires[1]);
	for (unsigned i = 0; i < 2 * path.flows; i++) {
		ends[i] = (struct end){ .poll_ns = now_ns + i / 2 * SLOT_NS * path.stagger_slots };
		TAILQ_INIT(&ends[i].inbox);
		channel_open(&ends[i].channel,
			     &(struct channel_config){
				     &effects, aead, &session, &pool, &counts, place_make(1 + i, 0),
				     place_make(1 + (i ^ 1), 0), DATAGRAM_BYTES,
				     CHANNEL_DEFAULT_CREDIT, CHANNEL_DEFAULT_CREDIT });
		ends[i].channel.has_backlog = i % 2 == 0;
	}
	run(path.flows * path.stagger_slots + 100000 / divisor);
	outcome = measure(150000 / divisor);
	printf("\n    %u flows, round trip %u, buffer %u, loss %u%%: use %.2f, drops %.3f, "
	       "fairness %.2f, queue %.0f ",
	       path.flows, path.rtt_slots, path.buffer_slots, path.loss_percent, outcome.use,
	       outcome.drops, outcome.fairness, outcome.queue_slots);
	for (unsigned i = 0; i < 2 * path.flows; i++) {
		channel_close(&ends[i].channel);
		flights_free(&ends[i].inbox);
	}
	flights_free(&wires[0]);
	flights_free(&wires[1]);
	pool_close(&pool);
	budget_close(&budget);
	free(aead);
	now_ns = MAX(now_ns, port.free_ns);
	return outcome;
}

static void check_shared(struct path shared)
{
	struct outcome outcome = stream(shared);

	CU_ASSERT(outcome.use > 0.9);
	CU_ASSERT(outcome.drops < 0.01);
	CU_ASSERT(outcome.fairness > 0.85);
}

TEST(a_shallow_buffer_is_shared_without_standing_loss)
{
	check_shared((struct path){ 1, 40, .buffer_slots = 16 });
	check_shared((struct path){ 4, 40, .buffer_slots = 16 });
	check_shared((struct path){ 4, 40, 16, .stagger_slots = 5000 });
	check_shared((struct path){ 8, 200, 32, .stagger_slots = 1000 });
}

TEST(a_deep_buffer_is_shared_and_not_filled)
{
	check_shared((struct path){ 4, 40, 400, .stagger_slots = 5000 });
	CU_ASSERT(stream((struct path){ 16, 40, .buffer_slots = 10000 }).queue_slots < 1000);
}

TEST(more_senders_than_the_path_holds_segments_do_not_collapse)
{
	for (unsigned flows = 32; flows <= 64; flows *= 2) {
		struct outcome outcome =
			stream((struct path){ flows, 20, .buffer_slots = flows == 32 ? 16 : 64 });

		CU_ASSERT(outcome.use > 0.95);
		CU_ASSERT(outcome.drops < 0.03);
		CU_ASSERT(outcome.fairness > 0.5);
	}
}

TEST(busy_receivers_are_not_taken_for_a_queue)
{
	struct path busy = { 1, 20, 1000, .poll_slots = 200 };
	double clean = stream(busy).use;

	CU_ASSERT(clean > 0.9);
	busy.loss_percent = 1;
	CU_ASSERT(stream(busy).use > 0.4 * clean);
	check_shared((struct path){ 4, 40, 64, .poll_slots = 20 });
}

TEST(random_loss_costs_little)
{
	static const unsigned rtts[] = { 20, 200, 1000 };

	for (size_t i = 0; i < ARRAY_COUNT(rtts); i++) {
		double clean = stream((struct path){ 1, rtts[i], .buffer_slots = 300 }).use;

		CU_ASSERT(stream((struct path){ 1, rtts[i], 300, .loss_percent = 1 }).use >
			  0.6 * clean);
	}
	CU_ASSERT(stream((struct path){ 1, 40, 300, .loss_percent = 10 }).use > 0.1);
}
