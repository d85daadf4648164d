#include "remoting/cluster/roll_format.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "dataplane/error.h"
#include "dataplane/grow.h"

#define PREFIX ROLL_PREFIX "%s/"
#define RECORD_FULL_BYTES KIB(64)
#define PAGE_MAX 1024

brant_bytes roll_id(const struct kind *kind, uint32_t shard, char id[ROLL_ID_BYTES])
{
	return (brant_bytes){ id, snprintf(id, ROLL_ID_BYTES, PREFIX "%u/%u", kind->name,
					   (uint16_t)kind->type.shards, (uint16_t)shard) };
}

static struct record *last_record(const struct roll_draft *draft)
{
	return (struct record *)(draft->records.bytes + draft->last_at);
}

void roll_draft_begin(struct host *host, struct roll_draft *draft, enum roll_record type)
{
	struct record *record =
		scroll_extend(host, &draft->records, sizeof(*record), 8, NEED_PROMISED);

	*record = (struct record){ .kind = RECORD_ROLL,
				   .type = type,
				   .version = ROLL_VERSION,
				   .time_ns = entity_time_ns(host) };
	draft->last_at = (char *)record - draft->records.bytes;
	draft->count++;
}

void roll_draft_add(struct host *host, struct roll_draft *draft, char sign, const char *id,
		    size_t size)
{
	char *line;

	if (last_record(draft)->size >= RECORD_FULL_BYTES)
		roll_draft_begin(host, draft, ROLL_CHANGES);
	line = scroll_extend(host, &draft->records, size + 2, 1, NEED_PROMISED);
	*line = sign;
	*(char *)mempcpy(line + 1, id, size) = '\0';
	last_record(draft)->size += size + 2;
}

void roll_draft_seal(struct roll_draft *draft, brant_bytes id, uint64_t first)
{
	struct record *record = (struct record *)draft->records.bytes;

	for (uint32_t i = 0; i < draft->count; i++, record = record_after(record))
		record_seal(record, id, first + i);
}

struct reader {
	struct roll_reading *reading;
	size_t capacity;
	uint64_t reached;
	int fault;
};

static bool has_sound_lines(const char *text, size_t size)
{
	for (size_t at = 0, length; at < size; at += length + 1) {
		length = strnlen(text + at, size - at);
		if (length == size - at || length < 2 || length > 1 + BRANT_ENTITY_ID_MAX ||
		    (text[at] != SIGN_STARTED && text[at] != SIGN_STOPPED))
			return false;
	}
	return true;
}

static int check_record(const brant_stored *stored, struct record *head)
{
	int rc = record_check(stored);

	if (rc < 0)
		return rc;
	memcpy(head, stored->bytes.data, sizeof(*head));
	if (head->kind != RECORD_ROLL || head->version > ROLL_VERSION)
		return -EPROTONOSUPPORT;
	return has_sound_lines((const char *)stored->bytes.data + sizeof(*head), head->size)
		       ? 0
		       : -EBADMSG;
}

static int add_text(struct reader *reader, const char *lines, size_t size)
{
	struct roll_reading *reading = reader->reading;
	size_t end = reading->text_size + size;

	if (grow_block(&reading->text, &reader->capacity, reading->text_size, end + 1) < 0)
		return -ENOMEM;
	memcpy(reading->text + reading->text_size, lines, size);
	reading->text_size = end;
	return 0;
}

static bool take_record(void *argument, const brant_stored *stored)
{
	struct reader *reader = argument;
	struct roll_reading *reading = reader->reading;
	struct record head;
	int rc = check_record(stored, &head);

	if (stored->sequence != reader->reached + 1)
		reading->damaged = stored->sequence - 1;
	reader->reached = stored->sequence;
	if (rc == -EBADMSG) {
		reading->damaged = stored->sequence;
		return true;
	}
	if (rc == 0 && head.type == ROLL_WHOLE)
		reading->text_size = reading->damaged = 0;
	reader->fault =
		rc ?: add_text(reader, (const char *)stored->bytes.data + sizeof(head), head.size);
	return reader->fault == 0;
}

/* By id, and then by age. */
static int compare_ids(const void *left, const void *right)
{
	const char *a = *(const char *const *)left, *b = *(const char *const *)right;

	return strcmp(a, b) ?: (a > b) - (a < b);
}

/* Each id's last line decides. */
static int fold(struct roll_reading *reading)
{
	const char **ids;
	size_t count = 0;

	for (size_t at = 0; at < reading->text_size; at++)
		reading->line_count += !reading->text[at];
	ids = reading->ids = (const char **)calloc(reading->line_count + 1, sizeof(*ids));
	if (!ids)
		return -ENOMEM;
	for (size_t at = 0; at < reading->text_size; at += strlen(reading->text + at) + 1)
		ids[count++] = reading->text + at + 1;
	qsort((void *)ids, count, sizeof(*ids), compare_ids);
	for (size_t i = 0; i < count; i++)
		if (ids[i][-1] == SIGN_STARTED &&
		    (i + 1 == count || strcmp(ids[i], ids[i + 1]) != 0))
			ids[reading->id_count++] = ids[i];
	return 0;
}

int roll_read(const struct store *store, const brant_history *history, struct roll_reading *reading,
	      brant_error *error)
{
	struct reader reader = { reading, .reached = history->trimmed };

	roll_reading_free(reading);
	while (reader.reached < history->last && reader.fault == 0) {
		uint64_t before = reader.reached;
		int rc = store->backend->replay(store->self, history->id, before + 1, history->last,
						PAGE_MAX, take_record, &reader, error);

		if (rc < 0)
			return rc;
		if (reader.reached == before)
			reading->damaged = reader.reached = history->last;
	}
	if (reader.fault == -EPROTONOSUPPORT)
		return error_set(error, reader.fault, "record %" PRIu64 " %s", reader.reached,
				 record_fault(reader.fault));
	if (reader.fault < 0 || fold(reading) < 0)
		return error_set(error, -ENOMEM, "there is no memory to read it");
	return 0;
}

void roll_reading_free(struct roll_reading *reading)
{
	free(reading->text);
	free((void *)reading->ids);
	*reading = (struct roll_reading){ 0 };
}

struct survey {
	const struct kind *kind;
	bool *has_records;
	bool is_reshaped;
	unsigned seen; /* In this page. */
	size_t prefix_size;
	size_t last_size;
	char last[BRANT_JOURNAL_ID_MAX + 1]; /* Terminated. It begins with the prefix. */
};

static bool take_history(void *argument, const brant_history *history)
{
	struct survey *survey = argument;
	char id[ROLL_ID_BYTES];
	unsigned long shard;

	if (history->id.size < survey->prefix_size || history->id.size > BRANT_JOURNAL_ID_MAX ||
	    memcmp(history->id.data, survey->last, survey->prefix_size) != 0)
		return false;
	survey->seen++;
	survey->last_size = history->id.size;
	*(char *)mempcpy(survey->last, history->id.data, history->id.size) = '\0';
	if (history->last == history->trimmed)
		return true;
	shard = strtoul(strrchr(survey->last, '/') + 1, NULL, 10);
	if (shard < survey->kind->type.shards &&
	    strcmp(roll_id(survey->kind, shard, id).data, survey->last) == 0)
		survey->has_records[shard] = true;
	else
		survey->is_reshaped = true;
	return true;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the visitor writes to it. */
int rolls_survey(const struct store *store, const struct kind *kind, bool *has_records,
		 bool *is_reshaped, brant_error *error)
{
	struct survey survey = { .kind = kind, .has_records = has_records };
	char from[sizeof(survey.last)];
	int rc;

	survey.last_size = survey.prefix_size = sprintf(survey.last, PREFIX, kind->name);
	do {
		survey.seen = 0;
		memcpy(from, survey.last, survey.last_size);
		rc = store->backend->list(store->self, (brant_bytes){ from, survey.last_size },
					  PAGE_MAX, take_history, &survey, error);
	} while (rc == 0 && survey.seen == PAGE_MAX);
	*is_reshaped = survey.is_reshaped;
	return rc;
}
