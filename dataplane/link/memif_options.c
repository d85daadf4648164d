#include "dataplane/link/memif_options.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_ether.h>
#include <rte_kvargs.h>

#include "dataplane/error.h"

#define DEFAULT_SOCKET "/run/memif.sock"
#define DEFAULT_RING_LOG2 10
#define DEFAULT_BUFFER_BYTES 2048
#define SECRET_MAX_BYTES 23

struct reading {
	struct memif_options *options;
	size_t frame_max_bytes;
	unsigned long id, ring_log2, buffer_bytes;
	char mac[sizeof(",mac=") + RTE_ETHER_ADDR_FMT_SIZE];
	char secret[sizeof(",secret=") + SECRET_MAX_BYTES];
};

static bool read_either(const char *value, const char *yes, const char *no, bool *result)
{
	*result = strcmp(value, yes) == 0;
	return *result || strcmp(value, no) == 0;
}

static bool read_number(const char *value, unsigned long min, unsigned long max,
			unsigned long *number)
{
	char *end;

	*number = strtoul(value, &end, 10);
	return end != value && !*end && *number >= min && *number <= max;
}

static bool read_text(const char *prefix, const char *value, char *text, size_t size)
{
	return *value && (size_t)snprintf(text, size, "%s%s", prefix, value) < size;
}

static const char *unless(bool good, const char *remedy)
{
	return good ? NULL : remedy;
}

/* @return NULL, or how to mend the argument. */
static const char *read_argument(struct reading *reading, const char *key, const char *value)
{
	struct memif_options *options = reading->options;
	struct rte_ether_addr mac;

	if (strcmp(key, "role") == 0)
		return unless(read_either(value, "server", "client", &options->is_server),
			      "write server or client");
	if (strcmp(key, "socket") == 0)
		return unless(read_text("", value, options->socket, sizeof(options->socket)),
			      "give a name of 1 to 106 bytes");
	if (strcmp(key, "socket-abstract") == 0)
		return unless(read_either(value, "yes", "no", &options->is_abstract),
			      "write yes or no");
	if (strcmp(key, "id") == 0)
		return unless(read_number(value, 0, UINT32_MAX, &reading->id), "give a number");
	if (strcmp(key, "rsize") == 0)
		return unless(read_number(value, 6, 14, &reading->ring_log2),
			      "give the ring's size as a power of two, from 6 to 14");
	if (strcmp(key, "bsize") == 0)
		return unless(read_number(value, reading->frame_max_bytes, UINT16_MAX,
					  &reading->buffer_bytes),
			      "give a size from the MTU plus 14 (18 with a VLAN) to 65535");
	if (strcmp(key, "mac") == 0)
		return unless(rte_ether_unformat_addr(value, &mac) == 0 &&
				      rte_is_valid_assigned_ether_addr(&mac) &&
				      read_text(",mac=", value, reading->mac, sizeof(reading->mac)),
			      "write a unicast address like 02:00:00:00:00:01");
	if (strcmp(key, "secret") == 0)
		return unless(
			read_text(",secret=", value, reading->secret, sizeof(reading->secret)),
			"give 1 to 23 bytes");
	return "the keys are role, socket, socket-abstract, id, rsize, bsize, mac and secret";
}

int memif_options_parse(const char *device, size_t frame_max_bytes, struct memif_options *options,
			brant_error *error)
{
	struct reading reading = {
		.options = options,
		.frame_max_bytes = frame_max_bytes,
		.ring_log2 = DEFAULT_RING_LOG2,
		.buffer_bytes = align_up(frame_max_bytes, DEFAULT_BUFFER_BYTES),
	};
	const char *comma = strchr(device, ',');
	struct rte_kvargs *list = rte_kvargs_parse(comma ? comma + 1 : "", NULL);
	int rc = 0;

	if (!list)
		return error_set(error, -EINVAL,
				 "cannot read the memif port's arguments; write them like "
				 "net_memif0,role=server,socket=NAME");
	*options = (struct memif_options){ .is_abstract = true, .socket = DEFAULT_SOCKET };
	for (unsigned i = 0; i < list->count && rc == 0; i++) {
		const struct rte_kvargs_pair *pair = &list->pairs[i];
		const char *remedy =
			read_argument(&reading, pair->key, pair->value ? pair->value : "");

		if (remedy)
			rc = error_set(error, -EINVAL, "the memif argument \"%.64s\" is wrong; %s",
				       pair->key, remedy);
	}
	rte_kvargs_free(list);
	if (rc < 0)
		return rc;
	options->ring_slots = 1U << reading.ring_log2;
	snprintf(options->for_driver, sizeof(options->for_driver),
		 "role=%s,id=%lu,rsize=%lu,bsize=%lu%s%s", options->is_server ? "server" : "client",
		 reading.id, reading.ring_log2, reading.buffer_bytes, reading.mac, reading.secret);
	return 0;
}
