/* Two channels face to face, with numbered segments in place of actors. */
#include "remoting/channel/channel.h"
#include "tests/remoting/dice.h"
#include "tests/remoting/ether.h"
#include "tests/support/suite.h"

#define DATAGRAM_BYTES 600
#define RECORD_BYTES 496

struct end {
	struct channel channel;
	struct counts counts;
	uint16_t index;
	uint64_t to_send;
	uint64_t sent;
	uint64_t confirmed;
	uint64_t delivered;
	uint64_t wrong;
	uint64_t odd_sizes; /* Datagrams that were not full. */
	struct flight *reserved;
};

static struct end ends[2];
static struct ether ether;
static struct budget budget;
static struct pool pool;
static struct aead *aead;
static uint64_t now_ns;
static unsigned blocked_percent;

static struct filling fill(struct channel *channel, uint8_t *records, size_t capacity)
{
	struct end *end = (struct end *)channel;

	(void)capacity;
	pattern_write(records, RECORD_BYTES, end->sent++);
	return (struct filling){ RECORD_BYTES, 1, --end->to_send > 0 };
}

static bool deliver(struct channel *channel, uint8_t *records, size_t size)
{
	struct end *end = (struct end *)channel;

	end->wrong += size != RECORD_BYTES || !pattern_matches(records, size, end->delivered);
	end->delivered++;
	return true;
}

static void launch(struct end *end)
{
	if (end->reserved)
		ether_send(&ether, end->reserved, now_ns);
	end->reserved = NULL;
}

static uint8_t *reserve(struct channel *channel, size_t size)
{
	struct end *end = (struct end *)channel;

	launch(end);
	if (chance(&ether.seed, blocked_percent))
		return NULL;
	end->odd_sizes += size != DATAGRAM_BYTES;
	end->reserved = flight_create((struct net_address){ 0 },
				      (struct net_address){ 0, !end->index }, size);
	return end->reserved->bytes;
}

static void confirm(struct channel *channel, uint64_t messages)
{
	((struct end *)channel)->confirmed += messages;
}

static void begin(unsigned seed, struct weather weather)
{
	static const struct channel_effects effects = { fill, deliver, reserve, confirm };
	static const struct session session = { .id = 1, .secret = "for the tests" };

	aead = aead_create();
	budget_open(&budget, MIB(16));
	pool_open(&pool, &budget);
	ether_open(&ether, seed);
	ether.weather = weather;
	blocked_percent = 0;
	for (uint16_t i = 0; i < 2; i++) {
		ends[i] = (struct end){ .index = i };
		channel_open(&ends[i].channel,
			     &(struct channel_config){
				     &effects, aead, &session, &pool, &ends[i].counts,
				     place_make(1 + i, 0), place_make(2 - i, 0), DATAGRAM_BYTES,
				     CHANNEL_DEFAULT_CREDIT, CHANNEL_DEFAULT_CREDIT });
	}
}

static void finish(void)
{
	for (unsigned i = 0; i < 2; i++)
		CHECK_EQUAL(channel_close(&ends[i].channel), ends[i].sent - ends[i].confirmed);
	ether_close(&ether);
	pool_close(&pool);
	CHECK_EQUAL(budget.used_bytes, 0);
	budget_close(&budget);
	free(aead);
}

static void offer(unsigned index, uint64_t segments)
{
	ends[index].to_send += segments;
	ends[index].channel.has_backlog = true;
}

static void land(struct flight *flight)
{
	static struct channel_scratch scratch;
	struct datagram datagram = { flight->bytes, flight->size, flight->from };
	struct end *end = &ends[flight->to.port];
	struct packet_header header;

	REQUIRE(packet_read_header(datagram.data, datagram.size, &header) == ACCEPTED);
	counts_add(&end->counts,
		   channel_receive(&end->channel, &header, &datagram, &scratch, now_ns));
	free(flight);
}

static void run(uint64_t duration_ns)
{
	for (uint64_t end_ns = now_ns + duration_ns; now_ns < end_ns;) {
		uint64_t next_ns = end_ns;
		struct flight *flight;

		while ((flight = ether_take(&ether, now_ns)))
			land(flight);
		for (unsigned i = 0; i < 2; i++) {
			bool is_done = channel_flush(&ends[i].channel, now_ns) == CHANNEL_DONE;

			launch(&ends[i]);
			next_ns = MIN(next_ns,
				      is_done ? channel_due_ns(&ends[i].channel) : now_ns + 1);
		}
		now_ns = MIN(next_ns, ether_next_ns(&ether));
	}
}

static uint64_t counted(unsigned index, enum remoting_counter counter)
{
	return counter_read(&ends[index].counts.counters[counter]);
}

static void check_delivered(unsigned from, uint64_t segments)
{
	CHECK_EQUAL(ends[!from].delivered, segments);
	CHECK_EQUAL(ends[!from].wrong, 0);
	CHECK_EQUAL(ends[from].confirmed, segments);
	CHECK_EQUAL(channel_due_ns(&ends[from].channel), TIME_NEVER);
}

TEST(a_clean_stream_is_all_one_size_and_is_never_resent)
{
	begin(1, (struct weather){ 0 });
	offer(0, 5000);
	run(BRANT_MS(10));
	check_delivered(0, 5000);
	CHECK_EQUAL(counted(0, REMOTING_DATAGRAMS_SENT), 5000);
	CHECK_EQUAL(ends[0].odd_sizes, 1); /* The last. */
	CU_ASSERT(counted(1, REMOTING_DATAGRAMS_SENT) <= 5000 / 16);
	finish();
}

TEST(segments_arrive_once_and_in_order_in_any_weather)
{
	for (unsigned seed = 0; seed < 40; seed++) {
		begin(seed, (struct weather){ seed, seed % 4 * 10, seed % 3 * BRANT_US(300) });
		blocked_percent = seed % 5 * 10;
		offer(0, 600);
		offer(1, 1 + seed % 2 * 600);
		run(BRANT_SECONDS(60));
		check_delivered(0, 600);
		check_delivered(1, 1 + seed % 2 * 600);
		finish();
	}
}

TEST(only_what_was_lost_is_sent_again)
{
	begin(2, (struct weather){ .loss_percent = 5 });
	offer(0, 10000);
	run(BRANT_SECONDS(1));
	check_delivered(0, 10000);
	CU_ASSERT(counted(0, REMOTING_RESENDS) > 400 && counted(0, REMOTING_RESENDS) < 700);
	finish();
}

TEST(a_silent_peer_gets_one_window_and_then_ever_fewer_probes)
{
	begin(3, (struct weather){ .loss_percent = 100 });
	offer(0, 1000);
	run(BRANT_SECONDS(10));
	CHECK_EQUAL(ends[0].sent, CONGESTION_FIRST_WINDOW);
	CU_ASSERT(counted(0, REMOTING_RESENDS) > 10 && counted(0, REMOTING_RESENDS) < 30);
	ether.weather.loss_percent = 0;
	run(BRANT_MS(600));
	check_delivered(0, 1000);
	finish();
}

TEST(an_acknowledgement_passes_a_full_window)
{
	begin(4, (struct weather){ .loss_percent = 100 });
	offer(1, 1000);
	run(BRANT_US(1));
	ether.weather.loss_percent = 0;
	offer(0, 1);
	run(BRANT_MS(1));
	CHECK_EQUAL(ends[0].confirmed, 1);
	CHECK_EQUAL(ends[1].confirmed, 0);
	finish();
}

TEST(a_sender_that_ignores_its_credit_is_not_buffered)
{
	const unsigned segments = RECEIVER_CREDIT_STRETCH * CHANNEL_DEFAULT_CREDIT + 44;

	begin(5, (struct weather){ .loss_percent = 100 });
	offer(0, 1);
	run(BRANT_US(1));
	ether.weather.loss_percent = 0;
	ends[0].channel.sender.credit = segments;
	ends[0].channel.sender.congestion.window = segments;
	offer(0, segments - 1);
	run(BRANT_US(1));
	ends[0].channel.sender.congestion.window = CHANNEL_DEFAULT_CREDIT;
	run(BRANT_SECONDS(1));
	CHECK_EQUAL(counted(1, REMOTING_NO_CREDIT), 44);
	check_delivered(0, segments);
	finish();
}

TEST(keys_change_and_numbers_wrap_in_mid_stream)
{
	begin(6, (struct weather){ 5, 5, BRANT_US(20) });
	ends[0].channel.sender.oldest = ends[0].channel.sender.next = UINT32_MAX - 700;
	ends[1].channel.receiver.next = UINT32_MAX - 700;
	for (uint64_t epoch = 511; epoch <= 513; epoch++) {
		uint64_t number = (epoch << PACKET_EPOCH_SHIFT) - 200;

		ends[0].channel.guard.sent = ends[1].channel.guard.highest = number;
		ends[1].channel.receiver.echo = number;
		memset(ends[1].channel.guard.seen, 0, sizeof(ends[1].channel.guard.seen));
		offer(0, 500);
		run(BRANT_SECONDS(1));
	}
	check_delivered(0, 1500);
	CHECK_EQUAL(counted(0, REMOTING_REKEYS), 3);
	CHECK_EQUAL(counted(1, REMOTING_UNAUTHENTIC), 0);
	finish();
}

TEST(a_datagram_is_taken_once_and_only_in_its_own_direction)
{
	struct flight *first;
	struct flight *reflected;

	begin(7, (struct weather){ 0 });
	offer(0, 1);
	run(1);
	first = flight_copy(TAILQ_FIRST(&ether.air));
	reflected = flight_copy(first);
	reflected->to.port = 0;
	land(reflected);
	CHECK_EQUAL(counted(0, REMOTING_UNAUTHENTIC), 1);
	for (unsigned i = 1; i <= 20; i++) {
		offer(0, 100);
		run(BRANT_MS(1));
		land(flight_copy(first));
		CHECK_EQUAL(counted(1, REMOTING_REPLAYED), i);
	}
	check_delivered(0, 2001);
	free(first);
	finish();
}
