#include "remoting/cluster/topics/delta.h"

#include <errno.h>

#include "dataplane/util.h"
#include "remoting/wire/bytes.h"

#define RECORD_HEAD_BYTES 9
#define FLAG_IS_COMPLETE 1

void topic_head_write(uint8_t bytes[TOPIC_HEAD_BYTES], const struct topic_head *head)
{
	store16(bytes, TOPIC_HEAD_BYTES);
	store16(bytes + 2, head->is_complete ? FLAG_IS_COMPLETE : 0);
	store64(bytes + 4, head->round);
	store64(bytes + 12, head->from);
	store64(bytes + 20, head->to);
}

size_t topic_record_write(uint8_t *bytes, size_t room, const char *key, size_t key_size,
			  struct topic_count count)
{
	const char *group = topic_key_group(key, key_size) ?: "";
	size_t name_size = strlen(topic_key_name(key));
	size_t group_size = strlen(group);
	size_t size = RECORD_HEAD_BYTES + name_size + group_size +
		      (count.stalled ? sizeof(count.stalled) : 0);

	if (size > room)
		return 0;
	store16(bytes, size);
	bytes[2] = key[0];
	bytes[3] = name_size;
	bytes[4] = group_size;
	store32(bytes + 5, count.all);
	mempcpy(mempcpy(bytes + RECORD_HEAD_BYTES, topic_key_name(key), name_size), group,
		group_size);
	if (count.stalled)
		store32(bytes + size - sizeof(count.stalled), count.stalled);
	return size;
}

bool topic_head_read(const uint8_t *bytes, size_t size, struct topic_head *head,
		     struct topic_records *records)
{
	if (size < TOPIC_HEAD_BYTES || size > TOPIC_DELTA_LIMIT_BYTES ||
	    load16(bytes) < TOPIC_HEAD_BYTES || load16(bytes) > size)
		return false;
	*head = (struct topic_head){ load64(bytes + 4), load64(bytes + 12), load64(bytes + 20),
				     load16(bytes + 2) & FLAG_IS_COMPLETE };
	*records = (struct topic_records){ bytes + load16(bytes), size - load16(bytes) };
	return head->round && head->from <= head->to;
}

static int read_record(const uint8_t *record, struct topic_key *key, struct topic_count *count)
{
	const char *name = (const char *)record + RECORD_HEAD_BYTES;
	size_t name_size = record[3];
	size_t group_size = record[4];
	size_t end = RECORD_HEAD_BYTES + name_size + group_size;

	if (end > load16(record) || topic_check_name(name, name_size) < 0)
		return -EBADMSG;
	topic_key_make(key, record[2], name, name_size);
	*count = (struct topic_count){ .all = load32(record + 5) };
	if (end + sizeof(count->stalled) <= load16(record))
		count->stalled = MIN(load32(record + end), count->all);
	if (!group_size)
		return 1;
	if (record[2] != TOPIC_KIND_TOPIC || topic_check_name(name + name_size, group_size) < 0)
		return -EBADMSG;
	topic_key_add_group(key, name + name_size, group_size);
	return 1;
}

int topic_record_next(struct topic_records *records, struct topic_key *key,
		      struct topic_count *count)
{
	while (records->size) {
		const uint8_t *record = records->bytes;

		if (records->size < RECORD_HEAD_BYTES || load16(record) < RECORD_HEAD_BYTES ||
		    load16(record) > records->size)
			return -EBADMSG;
		records->bytes += load16(record);
		records->size -= load16(record);
		if (record[2] == TOPIC_KIND_TOPIC || record[2] == TOPIC_KIND_PATH)
			return read_record(record, key, count);
	}
	return 0;
}
