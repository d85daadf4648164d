/* tcp.hex: each end takes the other's greetings, and writes its own. */
#include "dataplane/link/tcp/framing.h"
#include "tests/remoting/samples/sample.h"

#define CALLER_PORT 7002
#define ANSWERER_PORT 7103

static const struct sample *greeting_in_hand;

/* The link draws its nonces with this, and here gets those of the samples. */
void __wrap_arc4random_buf(void *bytes, size_t size);
void __wrap_arc4random_buf(void *bytes, size_t size)
{
	REQUIRE(greeting_in_hand && size == 16);
	memcpy(bytes, greeting_in_hand->bytes + 8, size);
}

static struct tcp_keys keys_of(const char *first, const char *second)
{
	struct tcp_keys keys;

	memcpy(keys.keys[0], sample(first)->bytes, TCP_KEY_BYTES);
	memcpy(keys.keys[1], sample(second)->bytes, TCP_KEY_BYTES);
	return keys;
}

static struct framing_input take(struct framing *framing, const char *name,
				 enum framing_event event)
{
	struct framing_input input = { .next = sample(name)->bytes,
				       .end = sample(name)->bytes + sample(name)->size };

	CHECK_EQUAL(framing_read(framing, &input), event);
	CU_ASSERT(input.next == input.end && !framing->has_wrong_key);
	return input;
}

TEST(a_tcp_connection_keeps_its_bytes)
{
	struct tcp_keys both = keys_of("key", "newer_key"), one = keys_of("key", "key");
	uint8_t frame[FRAMING_FRAME_MAX_BYTES];
	struct framing caller, answerer;
	struct framing_input input;
	struct greeting call;

	framing_await(&caller, &both, CALLER_PORT);
	framing_await(&answerer, &one, ANSWERER_PORT);
	greeting_in_hand = sample("tcp_call");
	framing_call(&caller, ANSWERER_PORT, &call);
	check_sample(sample("tcp_call"), &call, sizeof(call));

	greeting_in_hand = sample("tcp_answer");
	input = take(&answerer, "tcp_call", FRAMING_CALLED);
	check_sample(sample("tcp_answer"), &input.reply, sizeof(input.reply));
	CHECK_EQUAL(answerer.peer_port, CALLER_PORT);
	input = take(&caller, "tcp_answer", FRAMING_ANSWERED);
	check_sample(sample("tcp_confirmation"), &input.reply, sizeof(input.reply));
	take(&answerer, "tcp_confirmation", FRAMING_CONFIRMED);

	input = take(&answerer, "tcp_frame", FRAMING_DATAGRAM);
	check_sample(sample("sounding"), input.datagram.data, input.datagram.size);
	memcpy(framing_write_length(frame, input.datagram.size), input.datagram.data,
	       input.datagram.size);
	check_sample(sample("tcp_frame"), frame, FRAMING_LENGTH_BYTES + input.datagram.size);
}
