#include "remoting/cluster/data/records.h"

#include "remoting/wire/bytes.h"

const uint8_t *bytes_take(brant_bytes *bytes, size_t size)
{
	const uint8_t *front = bytes->data;

	if (size > bytes->size)
		return NULL;
	*bytes = (brant_bytes){ front + size, bytes->size - size };
	return front;
}

bool key_name_is_valid(brant_bytes name)
{
	return name.size && name.size <= BRANT_DATA_KEY_MAX && !memchr(name.data, 0, name.size);
}

void records_write_head(uint8_t *message, const struct records_head *head)
{
	store64(message, RECORDS_VERSION | head->has_more << 8);
	store64(message + 8, head->to);
	store64(message + 16, head->sequence);
}

bool records_read_head(brant_bytes *message, struct records_head *head)
{
	const uint8_t *at = bytes_take(message, RECORDS_HEAD_BYTES);

	if (!at || at[0] != RECORDS_VERSION)
		return false;
	*head = (struct records_head){ at[1] & 1, load64(at + 8), load64(at + 16) };
	return true;
}

size_t record_write_head(uint8_t *at, const struct data_record *record)
{
	memcpy(at, (uint8_t[4]){ record->kind, record->flags, record->key.size }, 4);
	store32(at + 4, record->body.size);
	store64(at + 8, record->id);
	if (record->key.size)
		memcpy(at + RECORD_HEAD_BYTES, record->key.data, record->key.size);
	return RECORD_HEAD_BYTES + record->key.size;
}

bool record_read(brant_bytes *message, struct data_record *record)
{
	const uint8_t *at = bytes_take(message, RECORD_HEAD_BYTES);

	if (!at)
		return false;
	*record = (struct data_record){ at[0], at[1], load64(at + 8), .key.size = at[2],
					.body.size = load32(at + 4) };
	record->key.data = bytes_take(message, record->key.size);
	record->body.data = bytes_take(message, record->body.size);
	return record->key.data && record->body.data;
}

void standing_write(uint8_t *at, struct data_standing standing)
{
	store64(at, standing.view);
	for (size_t kind = 0; kind < DURABILITY_COUNT; kind++) {
		store16(at + 8 + 3 * kind, standing.kinds[kind].spare);
		at[10 + 3 * kind] = standing.kinds[kind].is_current;
	}
	at[14] = standing.is_loading;
}

struct data_standing standing_read(const uint8_t *at)
{
	struct data_standing standing = { load64(at), .is_loading = at[14] & 1 };

	for (size_t kind = 0; kind < DURABILITY_COUNT; kind++)
		standing.kinds[kind] =
			(struct footing){ load16(at + 8 + 3 * kind), at[10 + 3 * kind] & 1 };
	return standing;
}
