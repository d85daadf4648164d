/* In the ledger a message is handled as it is packed, and sent anew as it is unpacked. */
#include "remoting/cluster/luggage.h"

#include "actors/mailboxes/mailbox.h"
#include "actors/memory/letter.h"
#include "actors/messaging/control.h"
#include "actors/messaging/dead_letter.h"
#include "actors/supervision/watch.h"
#include "remoting/cluster/region.h"

struct measure {
	size_t size;
	bool is_full;
};

static size_t packed_bytes(uint32_t size)
{
	return sizeof(struct packed_letter) + align_up(size, 8);
}

static struct bequest *bequests_in(const struct luggage *luggage)
{
	return (void *)(luggage_id(luggage) + align_up(luggage->id_size, 8));
}

static char *mail_in(const struct luggage *luggage)
{
	return (char *)(bequests_in(luggage) + luggage->ask_count);
}

bool luggage_is_sound(const struct luggage *head)
{
	return head->id_size && head->id_size <= BRANT_ENTITY_ID_MAX &&
	       head->state_size <= BRANT_ENTITY_STATE_MAX && head->ask_count <= CELL_SLOTS_MAX &&
	       head->mail_size <= LUGGAGE_MAIL_MAX_BYTES && head->mail_size % 8 == 0;
}

/* What would end an instance was meant for this one. Past the limit nothing more goes, for order.
 */
static bool travels(const struct letter *letter, void *argument)
{
	struct measure *mail = argument;

	if (control_is_harmful(letter->msg.type) || letter->msg.type == SHARDED_RETIRE_ID)
		return false;
	mail->is_full |= mail->size + packed_bytes(letter->msg.size) > LUGGAGE_MAIL_MAX_BYTES;
	if (!mail->is_full)
		mail->size += packed_bytes(letter->msg.size);
	return !mail->is_full;
}

static void write_mail(struct host *host, struct letter *last, char *to)
{
	while (last) {
		struct letter *letter = letters_take(&last);
		struct packed_letter *packed = (void *)to;

		*packed = (struct packed_letter){ letter->tag, letter->msg.sender, letter->msg.type,
						  letter->msg.size };
		memcpy(packed->data, brant_msg_data(&letter->msg), packed->size);
		to += packed_bytes(packed->size);
		letter_free(host_pool(host), letter);
	}
}

struct luggage *luggage_pack(struct resident *resident, size_t state_size, bool has_state)
{
	struct region *region = resident->region;
	struct host *host = region->host;
	uint32_t slot = host_caller(host);
	struct measure mail = { 0 };
	struct letter *last = mailbox_extract(host, slot, travels, &mail);
	struct luggage head = { .state_size = state_size,
				.version = region->kind->type.state_version,
				.id_size = resident->id_size,
				.has_state = has_state,
				.ask_count = asks_of(host, slot),
				.mail_size = mail.size };
	/* It is about to free as much. */
	struct luggage *luggage =
		pool_alloc_zeroed(host_pool(host), luggage_bytes(&head), NEED_PROMISED);
	char path[ENTITY_PATH_MAX];

	*luggage = head;
	memcpy(luggage_id(luggage), resident->id, resident->id_size);
	write_mail(host, last, mail_in(luggage));
	if (mail.is_full)
		cell_mailbox(&host->cells, slot)->end_reason = BRANT_REASON_TOO_LARGE;
	if (head.ask_count) {
		size_t size = kind_write_path(region->kind, resident->id, resident->id_size, path);

		asks_bequeath(host, slot, region->tie.slot, (brant_bytes){ path, size },
			      bequests_in(luggage));
		leave_enlist(host, region->tie.slot, BRANT_LEAVE_HAND_OVER, NEED_PROMISED);
	}
	resident->is_from_afar = false;
	return resident->luggage = luggage;
}

/* @return The letter at `*at`, which steps past it; or NULL if no whole one is there. */
static const struct packed_letter *next_letter(const struct luggage *luggage, size_t *at)
{
	const struct packed_letter *packed = (const void *)(mail_in(luggage) + *at);
	size_t left = luggage->mail_size - *at;

	if (luggage->has_lost_mail || left < sizeof(*packed) || left < packed_bytes(packed->size))
		return NULL;
	*at += packed_bytes(packed->size);
	return packed;
}

static struct parcel parcel_for(const struct packed_letter *packed)
{
	return (struct parcel){ .type = packed->type,
				.size = packed->size,
				.sender = packed->sender,
				.data = packed->data };
}

static void drop_letter(const struct resident *resident, struct parcel parcel, brant_reason reason)
{
	struct region *region = resident->region;
	char path[ENTITY_PATH_MAX];

	parcel.path = path;
	parcel.path_size = kind_write_path(region->kind, resident->id, resident->id_size, path);
	counter_add(&region->host->tally.sent, 1);
	dead_letter(region->host, &parcel, reason);
}

void luggage_drop_mail(struct resident *resident, brant_reason reason)
{
	const struct packed_letter *packed;

	if (!resident->luggage)
		return;
	for (size_t at = 0; (packed = next_letter(resident->luggage, &at));)
		drop_letter(resident, parcel_for(packed), reason);
	resident->luggage->has_lost_mail = true;
}

void luggage_unpack(struct resident *resident, uint32_t slot)
{
	const struct luggage *luggage = resident->luggage;
	struct host *host = resident->region->host;
	const struct packed_letter *packed;
	struct letter *last = NULL;

	asks_inherit(host, slot, bequests_in(luggage), luggage->ask_count);
	for (size_t at = 0; (packed = next_letter(luggage, &at));) {
		struct parcel parcel = parcel_for(packed);
		brant_reason reason = resident->is_from_afar ? transport_screen(host, &parcel)
							     : BRANT_REASON_NONE;
		/* Its watches have not come along, and so neither has a death pact. */
		uint64_t tag = packed->tag == TAG_DEATH_NOTICE ? 0 : packed->tag;

		if (reason == BRANT_REASON_NONE)
			letters_append(&last,
				       letter_create(host_pool(host), &parcel, tag, NEED_PROMISED));
		else
			drop_letter(resident, parcel, reason);
	}
	if (last)
		mailbox_put_first(host, slot, last);
}
