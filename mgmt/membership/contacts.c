/*
 * Whom a free node probes, and whose vote each has.
 *
 * A voter's seat is its address in the last list. The vote goes with the recollection, which has
 * all that the voter accepted and pledged, and which one process holds at a time. So a node that
 * has moved votes in its former seat, and in no other. An address may have changed hands, but an
 * earlier holder remembers no epoch since the voter joined, and a later one outranks the founder.
 * So once any node is known to have moved, a vote counts only from one that remembers such an
 * epoch.
 */
#include <stdlib.h>

#include "mgmt/membership/state.h"

#define CONTACTS_MAX (4 * MEMBERS_MAX)

/* A contact begins with its address. */
static int compare_addresses(const void *a, const void *b)
{
	uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

	return (left > right) - (left < right);
}

struct contact *contacts_find(const struct forming *forming, uint64_t address)
{
	if (!forming->contact_count)
		return NULL;
	return bsearch(&(struct contact){ .address = address }, forming->contacts,
		       forming->contact_count, sizeof(struct contact), compare_addresses);
}

static void add_contacts(struct forming *forming, const uint64_t *addresses, unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		forming->contacts[forming->contact_count++] =
			(struct contact){ .address = addresses[i] };
}

void contacts_list(struct membership *node)
{
	const struct recollection *last = &node->recollection;
	const struct charter *charter = &node->witness.charter;
	struct forming *forming = &node->forming;
	struct contact *contacts = reallocarray(forming->contacts,
						1 + forming->seed_count + last->committed.count +
							last->proposed.count + charter->count,
						sizeof(*contacts));
	unsigned kept = 0;

	forming->attempt = forming->due_ns = 0;
	if (!contacts)
		return;
	forming->contacts = contacts;
	forming->contact_count = 0;
	add_contacts(forming, forming->seeds, forming->seed_count);
	add_contacts(forming, last->committed.addresses, last->committed.count);
	add_contacts(forming, last->proposed.addresses, last->proposed.count);
	add_contacts(forming, charter->addresses, charter->count);
	qsort(contacts, forming->contact_count, sizeof(*contacts), compare_addresses);
	for (unsigned i = 0; i < forming->contact_count; i++)
		if (contacts[i].address != node->config.address &&
		    (!kept || contacts[i].address != contacts[kept - 1].address))
			contacts[kept++] = contacts[i];
	forming->contact_count = kept;
}

void contacts_learn(struct membership *node, uint64_t address)
{
	struct forming *forming = &node->forming;
	struct contact *contacts;

	if (!address || address >> 8 * ADDRESS_BYTES || address == node->config.address ||
	    forming->contact_count >= CONTACTS_MAX || contacts_find(forming, address))
		return;
	contacts = reallocarray(forming->contacts, forming->contact_count + 1, sizeof(*contacts));
	if (!contacts)
		return;
	forming->contacts = contacts;
	add_contacts(forming, &address, 1);
	qsort(contacts, forming->contact_count, sizeof(*contacts), compare_addresses);
}

uint64_t contacts_pick_moved(struct membership *node)
{
	const struct forming *forming = &node->forming;
	uint64_t picked = 0;

	for (unsigned i = 0, seen = 0; i < forming->contact_count; i++)
		if (forming->contacts[i].former && random_below(node, ++seen) == 0)
			picked = forming->contacts[i].address;
	return picked;
}

int contact_seat(const struct contact *contact, const struct electorate *list)
{
	uint64_t address = contact->former ?: contact->address;
	const uint64_t *found =
		bsearch(&address, list->addresses, list->count, sizeof(address), compare_addresses);

	return found ? (int)(found - list->addresses) : -1;
}
