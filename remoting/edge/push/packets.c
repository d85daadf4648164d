#include <openssl/evp.h>

#include "packets.h"

#define TEXT_OF_(number) #number
#define TEXT_OF(number) TEXT_OF_(number)

struct cursor {
	const char *at;
	const char *end;
};

static bool is_digit(const struct cursor *cursor)
{
	return cursor->at < cursor->end && *cursor->at >= '0' && *cursor->at <= '9';
}

static bool take(struct cursor *cursor, char wanted)
{
	if (cursor->at == cursor->end || *cursor->at != wanted)
		return false;
	cursor->at++;
	return true;
}

static bool take_number(struct cursor *cursor, uint64_t max, uint64_t *number)
{
	for (*number = 0; is_digit(cursor) && *number <= max; cursor->at++)
		*number = *number * 10 + (*cursor->at - '0');
	return *number <= max;
}

static const char *take_attachments(struct cursor *cursor, struct packet *packet)
{
	bool has_digits = is_digit(cursor);
	uint64_t count;

	if (!take_number(cursor, BRANT_PUSH_ATTACHMENTS_MAX, &count))
		return "a packet has at most " TEXT_OF(BRANT_PUSH_ATTACHMENTS_MAX) " attachments";
	if (!has_digits || !take(cursor, '-'))
		return "a binary packet must count its attachments";
	packet->attachments = count;
	packet->type = packet->type == PACKET_BINARY_EVENT ? PACKET_EVENT : PACKET_ACK;
	return NULL;
}

static const char *take_namespace(struct cursor *cursor, struct packet *packet)
{
	const char *comma = memchr(cursor->at, ',', cursor->end - cursor->at);

	packet->space = cursor->at;
	packet->space_size = (comma ?: cursor->end) - cursor->at;
	cursor->at = comma ? comma + 1 : cursor->end;
	if (packet->space_size > BRANT_PUSH_NAMESPACE_MAX)
		return "a namespace has at most " TEXT_OF(BRANT_PUSH_NAMESPACE_MAX) " bytes";
	return memchr(packet->space, '\0', packet->space_size) ? "a namespace has no NUL" : NULL;
}

static bool is_space(char byte)
{
	return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

static const char *skip_spaces(const char *at)
{
	while (is_space(*at))
		at++;
	return at;
}

/* In valid JSON, so the string ends. @return Its closing quote. */
static const char *string_end(const char *quote)
{
	for (quote++; *quote != '"'; quote++)
		quote += *quote == '\\';
	return quote;
}

/* What one open object has said so far. Of a repeated key, the last counts. */
enum {
	IS_PLACEHOLDER = 1,
	HAS_GOOD_NUMBER = 2
};

static void note_member(uint8_t *object, brant_json key, const char *value, unsigned attachments)
{
	brant_json number = { value, 0 };
	uint64_t index;

	if (brant_json_equals(key, "_placeholder")) {
		*object = (*object & ~IS_PLACEHOLDER) | (*value == 't' ? IS_PLACEHOLDER : 0);
	} else if (brant_json_equals(key, "num")) {
		number.size = strspn(value, "0123456789+-.eE");
		*object &= ~HAS_GOOD_NUMBER;
		if (number.size && brant_json_uint64(number, &index) && index < attachments)
			*object |= HAS_GOOD_NUMBER;
	}
}

/* One pass over a valid array, since walking it value by value would cost its depth over again. */
static bool placeholders_fit(brant_json array, unsigned attachments)
{
	uint8_t objects[BRANT_JSON_DEPTH_MAX + 1] = { 0 };
	unsigned depth = 0;

	for (const char *at = array.text; at < array.text + array.size; at++) {
		if (*at == '{') {
			objects[++depth] = 0;
		} else if (*at == '}' && objects[depth--] == IS_PLACEHOLDER) {
			return false;
		} else if (*at == '"') {
			brant_json key = { at, string_end(at) + 1 - at };
			const char *next = skip_spaces(at + key.size);

			if (*next == ':')
				note_member(&objects[depth], key, skip_spaces(next + 1),
					    attachments);
			at += key.size - 1;
		}
	}
	return true;
}

static const char *check_data(const struct packet *packet)
{
	brant_json data = packet->data;
	char first;

	if (packet->type == PACKET_CONNECT)
		return !data.size || *data.text == '{' ? NULL
						       : "the auth payload must be an object";
	if (packet->type == PACKET_DISCONNECT)
		return data.size ? "a DISCONNECT has no payload" : NULL;
	if (!data.size || *data.text != '[')
		return "the payload must be an array";
	first = *skip_spaces(data.text + 1);
	if (packet->type == PACKET_ACK && packet->id == PACKET_NO_ID)
		return "an ACK needs an id";
	if (packet->type == PACKET_EVENT && first != '"' && first != '-' &&
	    (first < '0' || first > '9'))
		return "an event begins with its name, a string or a number";
	if (packet->attachments && !placeholders_fit(data, packet->attachments))
		return "a placeholder names no attachment";
	return NULL;
}

const char *packet_parse(const char *text, size_t size, struct packet *packet)
{
	struct cursor cursor = { text + !!size, text + size };
	const char *fault = NULL;

	*packet = (struct packet){ .space = "/", .space_size = 1, .id = PACKET_NO_ID };
	if (!size || *text < '0' || *text > '0' + PACKET_BINARY_ACK ||
	    *text == '0' + PACKET_CONNECT_ERROR)
		return "a client sends no Socket.IO packet of that type";
	packet->type = *text - '0';
	if (packet->type >= PACKET_BINARY_EVENT)
		fault = take_attachments(&cursor, packet);
	if (!fault && cursor.at < cursor.end && *cursor.at == '/')
		fault = take_namespace(&cursor, packet);
	if (fault)
		return fault;
	if (is_digit(&cursor) && !take_number(&cursor, PACKET_ID_MAX, &packet->id))
		return "the acknowledgement id is too large";
	if (cursor.at < cursor.end) {
		packet->data = brant_json_parse(cursor.at, cursor.end - cursor.at);
		if (!packet->data.size)
			return "the payload is not JSON";
	}
	return check_data(packet);
}

static char *print_number(char *at, uint64_t number)
{
	size_t digits = 1;

	for (uint64_t rest = number; rest >= 10; rest /= 10)
		digits++;
	for (size_t i = digits; i-- > 0; number /= 10)
		at[i] = (char)('0' + number % 10);
	return at + digits;
}

size_t packet_print_head(const struct packet *packet, char *head)
{
	char *at = head;

	*at++ = ENGINE_MESSAGE;
	*at++ = (char)('0' + packet->type +
		       (packet->attachments ? PACKET_BINARY_EVENT - PACKET_EVENT : 0));
	if (packet->attachments) {
		at = print_number(at, packet->attachments);
		*at++ = '-';
	}
	if (packet->space_size > 1) {
		at = mempcpy(at, packet->space, packet->space_size);
		*at++ = ',';
	}
	if (packet->id != PACKET_NO_ID)
		at = print_number(at, packet->id);
	return at - head;
}

bool packet_is_utf8(const char *text, size_t size)
{
	static const uint32_t least[] = { 0, 0x80, 0x800, 0x10000 };
	const uint8_t *at = (const uint8_t *)text, *end = at + size;

	while (at < end) {
		uint32_t point = *at++;
		int more = (point >= 0xc0) + (point >= 0xe0) + (point >= 0xf0);

		if (point < 0x80)
			continue;
		if (!more || point > 0xf4 || end - at < more)
			return false;
		point &= 0x3f >> more;
		for (int i = 0; i < more; i++, at++) {
			if ((*at & 0xc0) != 0x80)
				return false;
			point = point << 6 | (*at & 0x3f);
		}
		if (point < least[more] || point > 0x10ffff || (point & ~0x7ffU) == 0xd800)
			return false;
	}
	return true;
}

void base64_encode(const void *data, size_t size, char *text)
{
	EVP_EncodeBlock((unsigned char *)text, data, (int)size);
}

ptrdiff_t base64_decode(const char *text, size_t size, void *data)
{
	size_t padding = 0;
	int got;

	if (size % 4 || size > INT32_MAX)
		return -1;
	while (padding < 2 && padding < size && text[size - 1 - padding] == '=')
		padding++;
	/* OpenSSL skips spaces at the ends, and takes '=' for zeros anywhere. */
	if (memchr(text, '=', size - padding))
		return -1;
	got = EVP_DecodeBlock(data, (const unsigned char *)text, (int)size);
	return got == (int)(size / 4 * 3) ? got - (ptrdiff_t)padding : -1;
}
