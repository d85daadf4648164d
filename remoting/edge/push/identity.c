/* The ids of clients and devices. A device's public id is a hash of its private one. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

#include <openssl/sha.h>

#include "gateway.h"

#define URL_SAFE "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
#define OFFSET_PREFIX 8 /* Characters of the sid. */

static void print_id(const void *bytes, size_t characters, char *text)
{
	base64_encode(bytes, characters / 4 * 3, text);
	for (; *text; text++)
		*text = (char)(*text == '+' ? '-' : *text == '/' ? '_' : *text);
}

/* The slot is mixed with random bytes, so that ids do not begin alike. */
bool identity_of_client(uint32_t slot, char id[CLIENT_ID_SIZE + 1])
{
	uint32_t words[6];

	if (getrandom(words, sizeof(words), 0) != sizeof(words))
		return false;
	words[0] = words[1] ^ slot;
	print_id(words, CLIENT_ID_SIZE, id);
	return true;
}

uint32_t identity_slot(const char *id)
{
	char text[12];
	uint32_t words[3];

	if (strlen(id) != CLIENT_ID_SIZE)
		return UINT32_MAX;
	for (size_t i = 0; i < sizeof(text); i++)
		text[i] = (char)(id[i] == '-' ? '+' : id[i] == '_' ? '/' : id[i]);
	return base64_decode(text, sizeof(text), words) == 9 ? words[0] ^ words[1] : UINT32_MAX;
}

static bool derive_sid(struct device *device)
{
	unsigned char text[PRIVATE_ID_SIZE + BRANT_PUSH_NAMESPACE_MAX],
		digest[SHA256_DIGEST_LENGTH];

	memcpy(mempcpy(text, device->pid, PRIVATE_ID_SIZE), device->nsp, device->nsp_size);
	if (!SHA256(text, PRIVATE_ID_SIZE + device->nsp_size, digest))
		return false;
	print_id(digest, BRANT_PUSH_ID_SIZE, device->sid);
	return true;
}

bool identity_renew(struct device *device)
{
	uint8_t bytes[PRIVATE_ID_SIZE / 4 * 3];

	if (getrandom(bytes, sizeof(bytes), 0) != sizeof(bytes))
		return false;
	print_id(bytes, PRIVATE_ID_SIZE, device->pid);
	device->is_resuming = false;
	device->last = 0;
	return derive_sid(device);
}

size_t identity_print_offset(const struct device *device, uint64_t number, char *text)
{
	return sprintf(text, ",\"%.*s-%" PRIu64 "\"]", OFFSET_PREFIX, device->sid, number);
}

/* A client keeps its offset from one session to the next, so it may be another's. */
static uint64_t read_offset(const struct device *device, brant_json offset)
{
	char text[OFFSET_PREFIX + 21];
	const char *digits = text + OFFSET_PREFIX + 1;

	if (brant_json_string(offset, text, sizeof(text)) <= OFFSET_PREFIX ||
	    memcmp(text, device->sid, OFFSET_PREFIX) != 0 || text[OFFSET_PREFIX] != '-' ||
	    digits[strspn(digits, "0123456789")])
		return 0;
	return strtoull(digits, NULL, 10);
}

/* The logic, and whoever hears of its events, must not learn the private id. */
static size_t copy_own_members(brant_json auth, char *copy)
{
	char *at = copy;

	*at++ = '{';
	for (brant_json_item item = { 0 }; brant_json_next(auth, &item);) {
		if (brant_json_equals(item.key, "pid") || brant_json_equals(item.key, "offset"))
			continue;
		if (at > copy + 1)
			*at++ = ',';
		at = mempcpy(at, item.key.text, item.value.text + item.value.size - item.key.text);
	}
	*at++ = '}';
	return at - copy;
}

bool identity_read(brant_ctx *ctx, struct device *device, brant_json auth)
{
	if (!auth.size)
		return identity_renew(device);
	if (!pile_extend(ctx, &device->auth, auth.size))
		return false;
	/* Any other `pid` is the application's own. */
	if (brant_json_string(brant_json_get(auth, "pid"), device->pid, sizeof(device->pid)) < 0 ||
	    strspn(device->pid, URL_SAFE) != PRIVATE_ID_SIZE) {
		memcpy(device->auth.data, auth.text, auth.size);
		return identity_renew(device);
	}
	if (!derive_sid(device))
		return false;
	device->auth.size = copy_own_members(auth, device->auth.data);
	device->is_resuming = true;
	device->last = read_offset(device, brant_json_get(auth, "offset"));
	return true;
}
