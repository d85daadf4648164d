/* A TCP connection's bytes, from each step of its greetings on, in pieces of any size. */
#include "dataplane/link/tcp/framing.h"
#include "tests/fuzz/fuzz.h"

#define CALLER_PORT 0x4141
#define ANSWERER_PORT 0x4242

static const struct tcp_keys keys = { { { 1 }, { 2 } } };

/* Play honest greetings between two ends, until one of them awaits @p step. */
static struct framing advance_to(enum framing_step step)
{
	struct framing ends[2];
	struct greeting greeting;

	framing_await(&ends[0], &keys, CALLER_PORT);
	framing_await(&ends[1], &keys, ANSWERER_PORT);
	framing_call(&ends[0], ANSWERER_PORT, &greeting);
	for (unsigned at = STEP_CALL; at < step; at++) {
		struct framing_input input = { .next = (const uint8_t *)&greeting,
					       .end = (const uint8_t *)(&greeting + 1) };

		FUZZ_CHECK(framing_read(&ends[at % 2], &input) < FRAMING_GARBAGE);
		FUZZ_CHECK(!ends[at % 2].has_wrong_key);
		greeting = input.reply;
	}
	return ends[step % 2];
}

struct reading {
	enum framing_event last;
	size_t taken_bytes;
	unsigned datagrams;
};

/* Each piece has a buffer of its exact size, so that a read past what has arrived is seen. */
static void read_piece(struct framing *framing, struct fuzz_input piece, struct reading *reading)
{
	uint8_t *copy = memcpy(malloc(piece.size), piece.data, piece.size);
	struct framing_input input = { .next = copy, .end = copy + piece.size };

	do {
		const uint8_t *start = input.next;

		reading->last = framing_read(framing, &input);
		FUZZ_CHECK(input.next <= input.end);
		if (reading->last == FRAMING_DATAGRAM) {
			FUZZ_CHECK(input.datagram.size - 1 < TCP_DATAGRAM_MAX_BYTES);
			FUZZ_CHECK(input.datagram.data == start + FRAMING_LENGTH_BYTES);
			FUZZ_CHECK(input.datagram.data + input.datagram.size == input.next);
			reading->datagrams++;
		} else if (reading->last == FRAMING_INCOMPLETE) {
			FUZZ_CHECK(input.end - input.next < FRAMING_FRAME_MAX_BYTES);
		} else if (reading->last < FRAMING_GARBAGE) {
			FUZZ_CHECK(framing->has_wrong_key);
		}
	} while (reading->last != FRAMING_INCOMPLETE && reading->last < FRAMING_GARBAGE);
	reading->taken_bytes += input.next - copy;
	free(copy);
}

static struct reading read_all(struct framing framing, struct fuzz_input stream, size_t piece_bytes)
{
	struct reading reading = { 0 };
	size_t arrived = 0;

	while (arrived < stream.size && reading.last == FRAMING_INCOMPLETE) {
		arrived = MIN(arrived + piece_bytes, stream.size);
		read_piece(&framing,
			   (struct fuzz_input){ stream.data + reading.taken_bytes,
						arrived - reading.taken_bytes },
			   &reading);
	}
	return reading;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct framing starts[STEP_DATAGRAMS];
	struct fuzz_input stream = { data, size };
	unsigned index = fuzz_number(&stream, 1) % STEP_DATAGRAMS;
	size_t piece_bytes = fuzz_number(&stream, 1) + 1;
	struct reading whole, cut;

	if (!starts[index].keys)
		starts[index] = advance_to(STEP_CALL + index);
	whole = read_all(starts[index], stream, stream.size);
	cut = read_all(starts[index], stream, piece_bytes);
	FUZZ_CHECK(whole.last == cut.last && whole.taken_bytes == cut.taken_bytes &&
		   whole.datagrams == cut.datagrams);
	return 0;
}
