#include "mgmt/discovery/answer.h"

#include <ares.h>
#include <arpa/nameser.h>
#include <string.h>

#include "remoting/directory.h"

void address_set_add(struct address_set *set, uint64_t key)
{
	unsigned at = 0;

	while (at < set->count && set->keys[at] < key)
		at++;
	if (at < set->count && set->keys[at] == key)
		return;
	if (set->count == SEEDS_MAX) {
		set->has_overflowed = true;
		if (at == SEEDS_MAX)
			return;
		set->count--;
	}
	memmove(set->keys + at + 1, set->keys + at, (set->count - at) * sizeof(key));
	set->keys[at] = key;
	set->count++;
}

void address_set_merge(struct address_set *set, const struct address_set *other)
{
	set->has_overflowed |= other->has_overflowed;
	for (unsigned i = 0; i < other->count; i++)
		address_set_add(set, other->keys[i]);
}

int answer_add_host(struct answer *answer, const struct hostent *host, uint16_t port)
{
	int status = ARES_ENODATA;

	for (char **at = host->h_addr_list; at && *at; at++) {
		struct net_address address = { .ip = ns_get32((const uint8_t *)*at), .port = port };

		if (address_is_unicast(address)) {
			address_set_add(&answer->addresses, address_key(address));
			status = ARES_SUCCESS;
		}
	}
	return status;
}

int answer_add_reply(struct answer *answer, const uint8_t *reply, int size, uint16_t port)
{
	struct hostent *host;
	int status = ares_parse_a_reply(reply, size, &host, NULL, NULL);

	if (status != ARES_SUCCESS)
		return status;
	answer_note_ttl(answer, reply, size);
	status = answer_add_host(answer, host, port);
	ares_free_hostent(host);
	return status;
}

void answer_note_ttl(struct answer *answer, const uint8_t *reply, int size)
{
	ns_msg message;
	ns_rr record;

	if (ns_initparse(reply, size, &message) < 0)
		return;
	for (int i = 0; ns_parserr(&message, ns_s_an, i, &record) == 0; i++)
		answer->ttl_seconds = MIN(answer->ttl_seconds, ns_rr_ttl(record));
}
