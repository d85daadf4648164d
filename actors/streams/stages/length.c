/* Length framing. Memory follows the bytes that have come, and not the length that was claimed. */
#include <errno.h>
#include <inttypes.h>

#include <brant/framing.h>

#include "actors/streams/stages/operator.h"
#include "actors/streams/stages/reader.h"
#include "dataplane/error.h"
#include "dataplane/util.h"

#define DEFAULT_LENGTH_BYTES 4

struct framing {
	struct reader reader;
	brant_length_options options;
	uint64_t frames;
	uint64_t length;
	unsigned length_read; /* How many of its bytes have come. */
};

static unsigned shift_of(const struct framing *self, unsigned index)
{
	return 8 *
	       (self->options.is_little_endian ? index : self->options.length_bytes - 1 - index);
}

static bool check_length(brant_stage *stage, const struct framing *self, uint64_t length)
{
	if (length > self->options.max_bytes)
		brant_stage_fail(stage, -EMSGSIZE,
				 "frame %" PRIu64 " has %" PRIu64 " bytes, and the limit is %u",
				 self->frames + 1, length, self->options.max_bytes);
	return length <= self->options.max_bytes;
}

static void end_frame(brant_stage *stage, struct framing *self, brant_item frame, size_t size)
{
	reader_emit(stage, &self->reader, frame, size);
	self->length = self->length_read = 0;
	self->frames++;
}

static void read_length(brant_stage *stage, struct framing *self, brant_item bytes)
{
	size_t size = MIN(bytes.size, self->options.length_bytes - self->length_read);

	for (size_t i = 0; i < size; i++)
		self->length |= (uint64_t)((const uint8_t *)bytes.data)[i]
				<< shift_of(self, self->length_read++);
	if (self->length_read == self->options.length_bytes && !self->length)
		end_frame(stage, self, (brant_item){ 0 }, size);
	else if (self->length_read < self->options.length_bytes ||
		 check_length(stage, self, self->length))
		reader_advance(stage, &self->reader, size);
}

static void read_frame(brant_stage *stage, struct framing *self, brant_item bytes)
{
	size_t missing = self->length - self->reader.pile.size;

	if (bytes.size < missing) {
		reader_gather(stage, &self->reader, bytes);
		return;
	}
	bytes.size = missing;
	if (reader_join(stage, &self->reader, &bytes))
		end_frame(stage, self, bytes, missing);
}

static void decode_step(brant_stage *stage, void *state)
{
	struct framing *self = state;
	brant_item bytes;

	while (reader_peek(stage, &self->reader, &bytes))
		if (self->length_read < self->options.length_bytes)
			read_length(stage, self, bytes);
		else
			read_frame(stage, self, bytes);
	if (!brant_stage_is_drained(stage, 0))
		return;
	if (self->length_read)
		brant_stage_fail(stage, -EBADMSG, "the input ends within frame %" PRIu64,
				 self->frames + 1);
	brant_stage_complete(stage);
}

static bool encode(brant_stage *stage, struct framing *self, brant_item element)
{
	const unsigned length_bytes = self->options.length_bytes;
	brant_item frame;
	uint8_t *bytes =
		check_length(stage, self, element.size)
			? brant_stage_item(stage, &frame, 0, (size_t)length_bytes + element.size)
			: NULL;

	if (!bytes)
		return false;
	for (unsigned i = 0; i < length_bytes; i++)
		bytes[i] = (uint64_t)element.size >> shift_of(self, i);
	memcpy(bytes + length_bytes, element.data, element.size);
	self->frames++;
	return brant_stage_emit(stage, 0, &frame, 1);
}

static void encode_step(brant_stage *stage, void *state)
{
	struct framing *self = state;
	const size_t size = self->reader.element_size;
	const void *elements;
	const size_t count = brant_stage_peek(stage, 0, &elements);
	size_t done = 0;

	while (done < count && brant_stage_demand(stage, 0) &&
	       encode(stage, self,
		      size == BRANT_ITEMS ? ((const brant_item *)elements)[done]
					  : (brant_item){ (const char *)elements + done * size,
							  size, 0, NULL }))
		done++;
	brant_stage_consume(stage, 0, done);
	operation_follow_demand(stage);
}

static const brant_stage_type decode_type = { .name = "length_decode",
					      .state_size = sizeof(struct framing),
					      .step = decode_step,
					      .stop = reader_stop };

static const brant_stage_type encode_type = { .name = "length_encode",
					      .state_size = sizeof(struct framing),
					      .step = encode_step };

static brant_flow add(brant_flow flow, const brant_stage_type *type,
		      const brant_length_options *given, size_t size)
{
	struct framing framing = { .reader.element_size = brant_flow_size(flow) };
	brant_length_options *options = &framing.options;
	int rc = options_read(options, sizeof(*options), given, size);

	if (rc < 0)
		return brant_graph_fail(flow.graph, rc, "%s has options that this Brant lacks",
					type->name);
	if (options->length_bytes > sizeof(uint64_t))
		return brant_graph_fail(flow.graph, -EINVAL,
					"%s takes a length of 1 to 8 bytes, not %u", type->name,
					options->length_bytes);
	options->length_bytes = options->length_bytes ?: DEFAULT_LENGTH_BYTES;
	options->max_bytes = options->max_bytes ?: BRANT_FRAME_DEFAULT_MAX_BYTES;
	if (options->length_bytes < sizeof(uint32_t))
		options->max_bytes = MIN(options->max_bytes, (1U << 8 * options->length_bytes) - 1);
	return brant_flow_via(flow, type, BRANT_ITEMS, &framing);
}

brant_flow brant_flow_length_decode_sized(brant_flow flow, const brant_length_options *options,
					  size_t size)
{
	return add(flow, &decode_type, options, size);
}

brant_flow brant_flow_length_encode_sized(brant_flow flow, const brant_length_options *options,
					  size_t size)
{
	return add(flow, &encode_type, options, size);
}
