/* A data datagram's header, and its body as it is behind the seal. */
#include "remoting/wire/packet.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct packet_header header;
	struct packet_body body;
	uint32_t end = 0;

	if (packet_read_header(data, size, &header) == ACCEPTED)
		FUZZ_CHECK(size >= PACKET_OVERHEAD_BYTES && size <= PACKET_MAX_BYTES);
	if (size < PACKET_PREAMBLE_BYTES || size > PACKET_MAX_BYTES ||
	    !packet_read_body(data, size, &body))
		return 0;
	FUZZ_CHECK(body.record_bytes % 8 == 0 && body.record_bytes <= size - PACKET_PREAMBLE_BYTES);
	FUZZ_CHECK(body.ack.credit > 0 && body.ack.range_count <= PACKET_RANGES_MAX);
	for (unsigned i = 0; i < body.ack.range_count; i++) {
		FUZZ_CHECK(body.ack.ranges[i].offset > end && body.ack.ranges[i].count > 0);
		end = body.ack.ranges[i].offset + body.ack.ranges[i].count;
	}
	return 0;
}
