#include "tests/remoting/samples/sample.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

static const char *const files[] = { "keys",     "control", "data",    "tcp",    "membership",
				     "messages", "push",    "streams", "client", "tiers" };
static struct sample samples[256];
static size_t count;

static void read_hex(struct sample *into, char *text)
{
	while (*(text += strspn(text, " \n"))) {
		unsigned long times = 1;
		int byte;

		REQUIRE(isxdigit(text[0]) && isxdigit(text[1]));
		byte = (int)strtoul((char[]){ text[0], text[1], 0 }, NULL, 16);
		text += 2;
		if (*text == '*')
			times = strtoul(text + 1, &text, 10);
		REQUIRE(times <= sizeof(into->bytes) - into->size);
		memset(into->bytes + into->size, byte, times);
		into->size += times;
	}
}

static void read_file(const char *name)
{
	char path[64], line[256];
	FILE *file;

	/* From the build folder. */
	snprintf(path, sizeof(path), "tests/remoting/samples/%s.hex", name);
	file = fopen(path, "re");
	REQUIRE(file);
	while (fgets(line, sizeof(line), file)) {
		line[strcspn(line, "#")] = '\0';
		if (line[0] == '[') {
			REQUIRE(count < ARRAY_COUNT(samples));
			REQUIRE(sscanf(line, "[%47[^]]", samples[count++].name) == 1);
		} else if (count) {
			read_hex(&samples[count - 1], line);
		}
	}
	fclose(file);
}

const struct sample *sample_part(const char *name, const char *suffix)
{
	char whole[sizeof(samples->name)];

	if (!count)
		for (size_t i = 0; i < ARRAY_COUNT(files); i++)
			read_file(files[i]);
	snprintf(whole, sizeof(whole), "%s%s", name, suffix);
	for (size_t i = 0; i < count; i++)
		if (strcmp(samples[i].name, whole) == 0)
			return &samples[i];
	suite_fail(whole, __FILE__, __LINE__);
}

void check_sample(const struct sample *expected, const void *bytes, size_t size)
{
	char what[sizeof(expected->name) + 32];
	size_t same = 0;

	while (same < MIN(size, expected->size) &&
	       ((const uint8_t *)bytes)[same] == expected->bytes[same])
		same++;
	snprintf(what, sizeof(what), "the size of [%s]", expected->name);
	suite_check_equal((int64_t)size, (int64_t)expected->size, what, __FILE__, __LINE__);
	snprintf(what, sizeof(what), "the matching start of [%s]", expected->name);
	suite_check_equal((int64_t)same, (int64_t)expected->size, what, __FILE__, __LINE__);
}

brant_letter sample_letter(const char *name, brant_ref to)
{
	const struct sample *message = sample(name);
	brant_letter letter = { .to = to,
				.data = message->bytes + sizeof(letter.type),
				.size = message->size - sizeof(letter.type) };

	memcpy(&letter.type, message->bytes, sizeof(letter.type));
	return letter;
}

void check_sample_message(const char *name, uint32_t type, const void *payload, size_t size)
{
	uint8_t bytes[sizeof(samples->bytes)];

	REQUIRE(size <= sizeof(bytes) - sizeof(type));
	memcpy(bytes, &type, sizeof(type));
	memcpy(bytes + sizeof(type), payload, size);
	check_sample(sample(name), bytes, sizeof(type) + size);
}
