/* data update: a phrase becomes one update, or with lines of standard input, as many as needed. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "mgmt/brantctl/data_commands.h"
#include "mgmt/brantctl/data_phrase.h"
#include "mgmt/brantctl/lines.h"
#include "mgmt/config/text.h"
#include "remoting/cluster/data/types/crdt.h"

#define BATCH_FULL_BYTES KIB(32)

struct update {
	const struct invocation *invocation;
	struct client client;
	struct phrase phrase;
	brant_bytes words[ARGUMENTS_MAX];
	bool reads_input;
	brant_change changes[BRANT_DATA_CHANGES_MAX];
	size_t change_count;
	uint64_t lines_applied;
	size_t held_bytes;
	char held[BATCH_FULL_BYTES + BRANT_DATA_ELEMENT_MAX + 1]; /* The lines of the changes. */
};

static bool has_room(const struct update *self)
{
	return self->change_count + self->phrase.change_count <= BRANT_DATA_CHANGES_MAX;
}

static void add_changes(struct update *self, const brant_bytes *operand)
{
	const struct phrase *phrase = &self->phrase;
	brant_change *last;

	memcpy(self->changes + self->change_count, phrase->changes,
	       phrase->change_count * sizeof(brant_change));
	self->change_count += phrase->change_count;
	last = &self->changes[self->change_count - 1];
	if (operand)
		*(phrase->operand == OPERAND_KEYS ? &last->key : &last->value) = *operand;
}

static enum exit_status refuse(struct update *self, const char *reason, const char *detail)
{
	failure_set(&self->client.failure, reason, "%s", detail);
	return STATUS_FAILED;
}

static enum exit_status send_changes(struct update *self)
{
	struct client *client = &self->client;
	brant_error error;
	int size = crdt_changes_pack(self->changes, self->change_count, NULL, 0, &error);
	char *packed = size < 0 ? NULL : malloc(size + 1);
	int rc = -ENOMEM;

	if (size < 0)
		return refuse(self, size == -EMSGSIZE ? "too_large" : "malformed", error.text);
	if (packed && crdt_changes_pack(self->changes, self->change_count, packed, size, NULL) >= 0)
		rc = frame_put(&client->out, FRAME_ITEM, packed, size);
	free(packed);
	self->change_count = self->held_bytes = 0;
	return rc < 0 ? refuse(self, "no_memory", "out of memory")
		      : client_await_result(client, data_deadline_ns(self->invocation));
}

static enum exit_status refuse_input(struct update *self, int rc)
{
	return refuse(self, "cannot_read",
		      rc == -EILSEQ ? "standard input is UTF-16; save it as UTF-8" : strerror(-rc));
}

static enum exit_status send_whole_input(struct update *self)
{
	brant_bytes value = { self->held,
			      fread(self->held, 1, BRANT_DATA_REGISTER_MAX + 1, stdin) };

	_Static_assert(sizeof(self->held) > BRANT_DATA_REGISTER_MAX, "too large a value shows");
	if (ferror(stdin))
		return refuse_input(self, -errno);
	add_changes(self, &value);
	return send_changes(self);
}

static enum exit_status take_line(struct update *self, const struct line *line)
{
	char text[4 * BRANT_DATA_ELEMENT_MAX + 1];
	brant_bytes operand = { line->text, line->size };

	if (option_is_given(self->invocation, "escaped")) {
		*(char *)mempcpy(text, line->text, line->size) = '\0';
		if (!data_read_word(self->invocation, text, &operand)) {
			failure_set(&self->client.failure, "malformed", "see line %" PRIu64,
				    line->number);
			return STATUS_FAILED;
		}
	}
	if (line->is_oversized || operand.size > BRANT_DATA_ELEMENT_MAX) {
		failure_set(&self->client.failure, "too_large",
			    "line %" PRIu64 " has more than %d bytes", line->number,
			    BRANT_DATA_ELEMENT_MAX);
		return STATUS_FAILED;
	}
	operand.data = memcpy(self->held + self->held_bytes, operand.data, operand.size);
	self->held_bytes += operand.size;
	add_changes(self, &operand);
	if (has_room(self) && self->held_bytes < BATCH_FULL_BYTES)
		return STATUS_DONE;
	if (send_changes(self) != STATUS_DONE)
		return STATUS_FAILED;
	self->lines_applied = line->number;
	return STATUS_DONE;
}

static enum exit_status send_lines(struct update *self)
{
	struct line_reader reader = { .max_bytes = 4 * (size_t)BRANT_DATA_ELEMENT_MAX };
	enum exit_status status = STATUS_DONE;

	while (status == STATUS_DONE && !reader.is_at_end) {
		int rc = lines_fill(&reader, STDIN_FILENO);

		if (rc < 0)
			status = refuse_input(self, rc);
		for (struct line line; status == STATUS_DONE && lines_next(&reader, &line);)
			status = take_line(self, &line);
	}
	bytes_free(&reader.buffer);
	status = status ?: send_changes(self);
	if (status != STATUS_DONE && self->lines_applied)
		text_complain("the lines up to %" PRIu64 " were applied", self->lines_applied);
	return status;
}

static enum exit_status send_phrase(struct update *self)
{
	const struct phrase *phrase = &self->phrase;

	if (self->reads_input && phrase->operand_count == 1)
		return phrase->operand == OPERAND_VALUE ? send_whole_input(self) : send_lines(self);
	if (!phrase->operand_count)
		add_changes(self, NULL);
	for (size_t i = 0; i < phrase->operand_count; i++) {
		if (!has_room(self))
			return refuse(
				self, "too_large",
				"that is too much for one update; write - for the elements, and "
				"give them as lines of standard input");
		add_changes(self, &phrase->operands[i]);
	}
	return send_changes(self);
}

/* Without a type it asks the daemon for the key's, and only then can it read the phrase. */
static enum exit_status run_update(struct update *self, json_t *parameters)
{
	const struct invocation *invocation = self->invocation;
	const char *const *words = invocation->arguments + 1;
	size_t count = invocation->argument_count - 1;
	brant_data_type type = integer_at(parameters, "type");
	enum exit_status status;

	self->reads_input = !strcmp(words[count - 1], "-");
	if (!type && !phrase_is_verb(*words)) {
		type = phrase_need_type(*words++);
		count--;
		if (!type)
			return STATUS_USAGE;
		set_integer(parameters, "type", type);
	}
	for (size_t i = 0; i < count; i++)
		if (!data_read_word(invocation, words[i], &self->words[i]))
			return STATUS_USAGE;
	if (type && !phrase_read(&self->phrase, type, self->words, count))
		return STATUS_USAGE;
	status = client_call(&self->client, invocation, parameters, data_deadline_ns(invocation));
	if (status == STATUS_DONE && !type) {
		type = phrase_type(text_at(self->client.result, "type"));
		if (!phrase_read(&self->phrase, type, self->words, count)) {
			client_close(&self->client);
			return STATUS_USAGE;
		}
	}
	return client_conclude(&self->client, invocation, status ?: send_phrase(self), NULL);
}

enum exit_status run_data_update(const struct invocation *invocation)
{
	static struct update update;
	json_t *parameters = data_parameters(invocation);
	enum exit_status status;

	update.invocation = invocation;
	status = parameters ? run_update(&update, parameters) : STATUS_USAGE;
	json_decref(parameters);
	return status;
}
