/* Delimiter framing. The search carries its state from cut to cut, so each byte is looked at once.
 */
#include <errno.h>
#include <inttypes.h>

#include <brant/framing.h>

#include "actors/streams/stages/reader.h"
#include "dataplane/error.h"
#include "dataplane/util.h"

#define UTF8_MARK "\xef\xbb\xbf"
#define UTF8_MARK_BYTES 3
#define LINE_EXTRA_BYTES (UTF8_MARK_BYTES + 1) /* What a line may lose: the mark, and a CR. */

struct split {
	struct reader reader;
	uint64_t frames;
	size_t max_bytes;
	size_t delimiter_size;
	size_t matched; /* How much of the delimiter the bytes so far end with. */
	bool makes_lines;
	bool is_strict;
	char delimiter[BRANT_DELIMITER_MAX];
	uint8_t fallback[BRANT_DELIMITER_MAX]; /* Knuth, Morris and Pratt's, by bytes matched. */
};

static size_t match_next(const struct split *self, size_t matched, char byte)
{
	while (matched && self->delimiter[matched] != byte)
		matched = self->fallback[matched];
	return matched + (self->delimiter[matched] == byte);
}

/* @return How many bytes it read: all, or up to the end of a delimiter. */
static size_t search(struct split *self, const char *bytes, size_t size)
{
	const char *next = bytes;

	while (next < bytes + size && self->matched < self->delimiter_size) {
		if (!self->matched)
			next = memchr(next, self->delimiter[0], bytes + size - next);
		if (!next)
			return size;
		self->matched = match_next(self, self->matched, *next++);
	}
	return next - bytes;
}

static bool starts_with(brant_item bytes, const char *start)
{
	return bytes.size >= strlen(start) && memcmp(bytes.data, start, strlen(start)) == 0;
}

static bool check_encoding(brant_stage *stage, const struct split *self, brant_item start)
{
	if (!self->makes_lines || self->frames ||
	    (!starts_with(start, "\xff\xfe") && !starts_with(start, "\xfe\xff")))
		return true;
	brant_stage_fail(stage, -EILSEQ, "the text is in UTF-16; convert it to UTF-8");
	return false;
}

static bool check_size(brant_stage *stage, const struct split *self, size_t size, size_t extra)
{
	if (size > self->max_bytes + extra)
		brant_stage_fail(stage, -EMSGSIZE, "%s %" PRIu64 " is longer than %zu bytes",
				 self->makes_lines ? "line" : "frame", self->frames + 1,
				 self->max_bytes);
	return size <= self->max_bytes + extra;
}

static brant_item without_mark(const struct split *self, brant_item frame)
{
	if (self->makes_lines && !self->frames && starts_with(frame, UTF8_MARK)) {
		frame.data = (const char *)frame.data + UTF8_MARK_BYTES;
		frame.size -= UTF8_MARK_BYTES;
	}
	return frame;
}

static void end_frame(brant_stage *stage, struct split *self, brant_item frame)
{
	size_t size = frame.size;

	if (!reader_join(stage, &self->reader, &frame) || !check_encoding(stage, self, frame))
		return;
	frame = without_mark(self, frame);
	frame.size -= self->delimiter_size;
	if (self->makes_lines && frame.size && ((const char *)frame.data)[frame.size - 1] == '\r')
		frame.size--;
	if (check_size(stage, self, frame.size, 0))
		reader_emit(stage, &self->reader, frame, size);
	self->matched = 0;
	self->frames++;
}

static void end_input(brant_stage *stage, struct split *self)
{
	brant_item rest = without_mark(self, pile_item(&self->reader.pile));

	if (!check_size(stage, self, rest.size, 0))
		return;
	if (!rest.size)
		brant_stage_hold(stage, 0, 0);
	else if (self->is_strict)
		brant_stage_fail(stage, -EBADMSG, "the input ends with %u bytes and no delimiter",
				 rest.size);
	else if (brant_stage_demand(stage, 0))
		reader_emit(stage, &self->reader, rest, 0);
	else
		return;
	brant_stage_complete(stage);
}

static void split_step(brant_stage *stage, void *state)
{
	struct split *self = state;
	const size_t extra = self->makes_lines ? LINE_EXTRA_BYTES : 0;
	const size_t most = self->max_bytes + extra + self->delimiter_size;
	struct pile *pile = &self->reader.pile;
	brant_item bytes;

	while (reader_peek(stage, &self->reader, &bytes)) {
		bytes.size = search(self, bytes.data, MIN(bytes.size, most - pile->size));
		if (self->matched == self->delimiter_size)
			end_frame(stage, self, bytes);
		else if (reader_gather(stage, &self->reader, bytes) &&
			 check_encoding(stage, self, pile_item(pile)))
			check_size(stage, self, pile->size - self->matched, extra);
	}
	if (brant_stage_is_drained(stage, 0))
		end_input(stage, self);
}

static const brant_stage_type split_type = {
	.name = "split", .state_size = sizeof(struct split), .step = split_step, .stop = reader_stop
};

brant_flow brant_flow_split_sized(brant_flow flow, const brant_split_options *given, size_t size)
{
	struct split split = { .reader.element_size = brant_flow_size(flow) };
	brant_split_options options;
	int rc = options_read(&options, sizeof(options), given, size);

	if (rc < 0)
		return brant_graph_fail(flow.graph, rc, "split has options that this Brant lacks");
	split.delimiter_size = options.delimiter_size ?: strlen(options.delimiter ?: "\n");
	if (!split.delimiter_size || split.delimiter_size > BRANT_DELIMITER_MAX ||
	    (options.delimiter_size && !options.delimiter))
		return brant_graph_fail(flow.graph, -EINVAL,
					"split needs a delimiter of 1 to %d bytes",
					BRANT_DELIMITER_MAX);
	memcpy(split.delimiter, options.delimiter ?: "\n", split.delimiter_size);
	for (size_t i = 2; i < split.delimiter_size; i++)
		split.fallback[i] =
			match_next(&split, split.fallback[i - 1], split.delimiter[i - 1]);
	split.max_bytes = options.max_bytes ?: BRANT_FRAME_DEFAULT_MAX_BYTES;
	split.makes_lines = !options.delimiter;
	split.is_strict = options.is_strict;
	return brant_flow_via(flow, &split_type, BRANT_ITEMS, &split);
}
