#include "remoting/cluster/data/replies.h"

#include <stdarg.h>
#include <stdio.h>

/* Large enough to travel by reference, so that its end is known. */
#define LOAN_BYTES (BRANT_INLINE_MAX + 8)

_Static_assert(BRANT_ID(brant_data_reply) == DATA_REPLY_ID, "mailboxes know it by its id");

struct loan {
	struct buffer_annex annex;
	brant_value value;
};

void reply_open(struct brant_data_reply *reply, const struct data_key *key, brant_data_type type,
		uint64_t tag)
{
	const struct facet *facet = key_facet(key, type) ?: key->facets;

	*reply = (struct brant_data_reply){ .tag = tag,
					    .type = facet ? crdt_type(facet->value) : 0,
					    .replicas = 1,
					    .has_other_types = key->facets && key->facets->next };
	memcpy(reply->key, key->name.data, key->name.size);
}

void reply_fail(struct brant_data_reply *reply, brant_reason reason, const char *format, ...)
{
	va_list arguments;

	reply->reason = reason;
	va_start(arguments, format);
	vsnprintf(reply->text, sizeof(reply->text), format, arguments);
	va_end(arguments);
}

const struct crdt *reply_find_value(struct brant_data_reply *reply, const struct data_key *key,
				    brant_data_type type)
{
	const struct facet *facet = key_facet(key, type);
	brant_reason reason = key->is_deleted ? BRANT_REASON_KEY_DELETED : BRANT_REASON_NO_SUCH_KEY;

	if (facet)
		return facet->value;
	if (key->facets)
		reply_fail(reply, BRANT_REASON_WRONG_DATA_TYPE, "the key's type is %s, not %s",
			   brant_data_type_name(crdt_type(key->facets->value)),
			   brant_data_type_name(type));
	else
		reply_fail(reply, reason, "%s", brant_reason_text(reason));
	return NULL;
}

static void end_loan(struct buffer_annex *annex)
{
	brant_value_release(&((struct loan *)annex)->value);
}

/* A reply with a loan holds its own address, which a copy of it then is not at. */
static uint8_t *address_in(const struct brant_data_reply *reply)
{
	return (uint8_t *)reply->reserved + sizeof(reply->reserved) - sizeof(uintptr_t);
}

struct buffer *reply_lend(struct replicator *self, const struct brant_data_reply *reply,
			  const struct crdt *value)
{
	struct buffer *buffer = buffer_create_annexed(
		data_pool(self), LOAN_BYTES, (struct buffer_annex){ sizeof(struct loan), end_loan },
		NEED_RELIEF);
	brant_value view = crdt_value(value);
	uintptr_t address;

	if (!buffer)
		return NULL;
	((struct loan *)buffer_annex(buffer))->value = brant_value_keep(&view);
	address = (uintptr_t)memcpy(memset(buffer->data, 0, LOAN_BYTES), reply, sizeof(*reply));
	memcpy(address_in((struct brant_data_reply *)buffer->data), &address, sizeof(address));
	return buffer;
}

brant_value brant_data_value(const struct brant_data_reply *reply)
{
	struct buffer *buffer;
	uintptr_t address = 0;

	if (reply)
		memcpy(&address, address_in(reply), sizeof(address));
	if (!address || address != (uintptr_t)reply)
		return (brant_value){ 0 };
	/* A copy may have landed where the original was. */
	buffer = CONTAINER_OF(reply, struct buffer, data);
	if (!buffer->has_annex || buffer->size != LOAN_BYTES)
		return (brant_value){ 0 };
	return ((struct loan *)buffer_annex(buffer))->value;
}

int reply_send(struct replicator *self, brant_ref to, const struct brant_data_reply *reply,
	       struct buffer *loan)
{
	return brant_send(&self->host->ctx, &(brant_letter){ .to = to,
							     .type = BRANT_ID(brant_data_reply),
							     .data = loan ? NULL : reply,
							     .size = loan ? 0 : sizeof(*reply),
							     .buffer = (brant_buffer *)loan,
							     .sender = &self->actor });
}

void reply_send_value(struct replicator *self, brant_ref to, struct brant_data_reply *reply,
		      const struct data_key *key, brant_data_type type)
{
	const struct crdt *value = reply_find_value(reply, key, type);
	struct buffer *loan = value ? reply_lend(self, reply, value) : NULL;

	if (value && !loan)
		reply_fail(reply, BRANT_REASON_OVER_BUDGET, "%s",
			   brant_reason_text(BRANT_REASON_OVER_BUDGET));
	reply_send(self, to, reply, loan);
	buffer_release(data_pool(self), loan);
}
