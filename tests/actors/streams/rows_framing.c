/* The stages of <brant/framing.h>, each with a model that sees all the bytes at once. */
#include "tests/actors/streams/chain.h"

struct text {
	char *bytes;
	size_t *elements; /* Which of the input each byte is in. One more marks the end. */
	size_t size;
};

static struct text text_of(struct chain *chain)
{
	struct text text = { 0 };
	size_t size = 0;

	for (size_t i = 0; i < chain->in.count; i++)
		size += chain->in.elements[i].bytes.size;
	text.bytes = scratch(size);
	text.elements = scratch((size + 1) * sizeof(*text.elements));
	for (size_t i = 0; i < chain->in.count; i++)
		for (size_t k = 0; k < chain->in.elements[i].bytes.size; k++) {
			text.elements[text.size] = i;
			text.bytes[text.size++] =
				((const char *)chain->in.elements[i].bytes.data)[k];
		}
	text.elements[size] = chain->in.count;
	chain->out.size = BRANT_ITEMS;
	return text;
}

/* A frame, which with what goes round it takes the text from @p start to @p end. */
static void expect_frame(struct chain *chain, const struct text *text, size_t start, size_t end,
			 brant_item frame)
{
	size_t origin = NEVER;

	for (size_t i = start; i < end; i++)
		origin = MIN(origin, model_origin(chain, text->elements[i], 1));
	sequence_add(&chain->out, frame, origin);
}

/* What is lost begins at @p start. Empty elements after it have nothing in them to lose. */
static void expect_failure(struct chain *chain, const struct text *text, size_t start, int error)
{
	for (size_t i = start; i < text->size; i++)
		chain->first_lost =
			MIN(chain->first_lost, model_origin(chain, text->elements[i], 1));
	model_end(chain, chain->in.count, error);
}

/* The error for @p size bytes with no delimiter, before a failure or the end; or 0. */
static int judge_rest(const struct chain *chain, const brant_split_options *options,
		      const char *rest, size_t size)
{
	const char *delimiter = options->delimiter ?: "\n";
	size_t matched = MIN(size, strlen(delimiter));

	if (!chain->in.error)
		return size > options->max_bytes ? -EMSGSIZE : options->is_strict ? -EBADMSG : 0;
	while (memcmp(rest + size - matched, delimiter, matched) != 0)
		matched--;
	/* A line may yet turn out to have a byte order mark, and a CR. */
	return size - matched > options->max_bytes + (options->delimiter ? 0 : 4) ? -EMSGSIZE
										  : chain->in.error;
}

static void split(struct chain *chain, const char *given)
{
	brant_split_options options = { .delimiter = given,
					.max_bytes = below(3) ? 1 << 20 : 1 + below(60),
					.is_strict = !below(4) };
	const char *delimiter = given ?: "\n";
	struct text text = text_of(chain);

	chain->flow = brant_flow_split(chain->flow, &options);
	for (size_t start = 0, end; start < text.size; start = end) {
		const char *rest = text.bytes + start;
		const char *found = memmem(rest, text.size - start, delimiter, strlen(delimiter));
		size_t size = found ? (size_t)(found - rest) : text.size - start;
		int error;

		end = start + size + (found ? strlen(delimiter) : 0);
		size -= found && !given && size && found[-1] == '\r';
		if (found)
			error = size > options.max_bytes ? -EMSGSIZE : 0;
		else
			error = judge_rest(chain, &options, rest, size);
		if (error) {
			expect_failure(chain, &text, start, error);
			return;
		}
		expect_frame(chain, &text, start, end, (brant_item){ .data = rest, .size = size });
	}
}

ROW(lines)
{
	split(chain, NULL);
}

ROW(split)
{
	static const char *const delimiters[] = {
		"b", "\n", "\r\n", "aa", "aab", "abaa", "aabaab"
	};

	split(chain, delimiters[below(ARRAY_COUNT(delimiters))]);
}

static brant_length_options any_length(void)
{
	return (brant_length_options){ .length_bytes = 1 + below(8),
				       .max_bytes = below(4) ? 200 : 1 + below(30),
				       .is_little_endian = below(2) };
}

static void encode(struct chain *chain, brant_length_options options)
{
	chain->flow = brant_flow_length_encode(chain->flow, &options);
	chain->out.size = BRANT_ITEMS;
	for (size_t i = 0; i < chain->in.count; i++) {
		brant_item bytes = chain->in.elements[i].bytes;
		uint8_t *frame = scratch(options.length_bytes + bytes.size);

		if (bytes.size > options.max_bytes) {
			model_end(chain, i, -EMSGSIZE);
			return;
		}
		frame[options.is_little_endian ? 0 : options.length_bytes - 1] = bytes.size;
		memcpy(frame + options.length_bytes, bytes.data, bytes.size);
		sequence_add(
			&chain->out,
			(brant_item){ .data = frame, .size = options.length_bytes + bytes.size },
			model_origin(chain, i, 1));
	}
}

static void decode(struct chain *chain, brant_length_options options)
{
	struct text text = text_of(chain);

	chain->flow = brant_flow_length_decode(chain->flow, &options);
	for (size_t start = 0, end; start < text.size; start = end) {
		size_t body = start + options.length_bytes;
		uint64_t length = 0;

		for (size_t i = 0; body <= text.size && i < options.length_bytes; i++)
			length =
				length << 8 |
				(uint8_t)text
					.bytes[options.is_little_endian ? body - 1 - i : start + i];
		end = body + length;
		if (length > options.max_bytes || end > text.size) {
			expect_failure(chain, &text, start,
				       length > options.max_bytes ? -EMSGSIZE
								  : chain->in.error ?: -EBADMSG);
			return;
		}
		expect_frame(chain, &text, start, end,
			     (brant_item){ .data = text.bytes + body, .size = length });
	}
}

static int cut(brant_stage *stage, void *state, const void *element, uint64_t index, void *result)
{
	const size_t piece = *(size_t *)state;
	brant_item item = *(const brant_item *)element;

	(void)stage;
	if (index * piece >= item.size)
		return 0;
	item.data = (const char *)item.data + index * piece;
	item.size = MIN(piece, item.size - index * piece);
	*(brant_item *)result = item;
	return 1;
}

ROW(length_encode)
{
	encode(chain, any_length());
}

ROW(length_decode)
{
	brant_length_options options = any_length();

	options.length_bytes = below(4) ? 1 : options.length_bytes;
	decode(chain, options);
}

ROW(length_there_and_back)
{
	brant_length_options options = any_length();
	size_t piece = 1 + below(12);

	encode(chain, options);
	chain->flow = brant_flow_map_concat(chain->flow, cut, .state = &piece,
					    .state_size = sizeof(piece));
	chain->in = chain->out;
	chain->out = (struct sequence){ .error = chain->in.error };
	decode(chain, options);
}
