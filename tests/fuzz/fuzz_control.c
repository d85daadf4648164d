/* The datagrams of the listening socket, whole and as bare fields. */
#include "remoting/wire/control.h"
#include "tests/fuzz/fuzz.h"

static void check_fields(const uint8_t *data, size_t size)
{
	static uint8_t first[REMOTING_CONTROL_MAX_BYTES];
	static uint8_t second[REMOTING_CONTROL_MAX_BYTES];
	struct control control = { 0 };
	struct control again = { 0 };
	size_t written;

	if (!control_read_fields(data, size, &control))
		return;
	FUZZ_CHECK(memchr(control.cluster, '\0', sizeof(control.cluster)));
	FUZZ_CHECK(memchr(control.profile.name, '\0', sizeof(control.profile.name)));
	written = control_write_fields(&control, first);
	FUZZ_CHECK(control_read_fields(first, written, &again));
	FUZZ_CHECK(control_write_fields(&again, second) == written);
	FUZZ_CHECK(memcmp(first, second, written) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct control_key key;
	struct control control;

	if (!key.aead)
		FUZZ_CHECK(control_key_open(&key, aead_create(), NULL));
	control_read(&key, data, size, &control);
	check_fields(data, size);
	return 0;
}
