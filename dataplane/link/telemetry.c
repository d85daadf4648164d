#include "dataplane/link/telemetry.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>
#include <rte_telemetry.h>
#include <rte_version.h>
#include <xxhash.h>

#include "dataplane/util.h"

#if RTE_VERSION < RTE_VERSION_NUM(23, 3, 0, 0)
#define rte_tel_data_add_dict_uint rte_tel_data_add_dict_u64
#endif

#define PREFIX "/brant/"
#define KEY_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define KEY_BYTES RTE_TEL_MAX_STRING_LEN
#define DIGEST_BYTES sizeof("_01234567")
/* DPDK leaves out, without a word, whatever takes an answer past 16 KiB. */
#define PAGE_MAX_BYTES KIB(15)
#define PAGE_MAX_ENTRIES (RTE_TEL_MAX_DICT_ENTRIES - 1) /* One is kept for "next". */

struct telemetry_page {
	struct rte_tel_data *data;
	uint64_t from;
	uint64_t position; /* Of the next entry, among all of the group's. */
	size_t used_bytes;
	bool is_full;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* Also held over each answer. */
static STAILQ_HEAD(, telemetry_source) sources = STAILQ_HEAD_INITIALIZER(sources);
static bool has_commands;

/* A key that is too long is cut, and ends in a digest of the whole so that it stays its own. */
static void make_key(const char *const *parts, char key[KEY_BYTES])
{
	char whole[KIB(1)] = "";
	size_t size = 0;

	for (const char *const *part = parts; *part; part++) {
		for (const char *at = *part; *at && size + sizeof("_FF/") < sizeof(whole); at++)
			if (strchr(KEY_CHARACTERS, *at))
				whole[size++] = *at;
			else
				size += sprintf(whole + size, "_%02X", (unsigned char)*at);
		if (part[1] && size + 1 < sizeof(whole))
			whole[size++] = '/';
	}
	if (size < KEY_BYTES)
		memcpy(key, whole, size + 1);
	else
		snprintf(key, KEY_BYTES, "%.*s_%08X", (int)(KEY_BYTES - DIGEST_BYTES), whole,
			 XXH32(whole, size, 0));
}

/* @return Whether the entry goes on this page, and then its @p key. */
static bool admit(struct telemetry_page *page, const char *const *parts, size_t value_max_bytes,
		  char key[KEY_BYTES])
{
	uint64_t position = page->position++;

	if (position < page->from || page->is_full)
		return false;
	make_key(parts, key);
	page->used_bytes += strlen(key) + value_max_bytes + strlen("\"\":,");
	page->is_full =
		page->used_bytes > PAGE_MAX_BYTES || position - page->from == PAGE_MAX_ENTRIES;
	if (page->is_full)
		rte_tel_data_add_dict_uint(page->data, "next", position);
	return !page->is_full;
}

void telemetry_put_number(struct telemetry_page *page, const char *const *parts, uint64_t number)
{
	char key[KEY_BYTES];

	if (admit(page, parts, strlen("18446744073709551615"), key))
		rte_tel_data_add_dict_uint(page->data, key, number);
}

void telemetry_put_text(struct telemetry_page *page, const char *const *parts, const char *text)
{
	char key[KEY_BYTES];

	if (admit(page, parts, 2 * strlen(text) + strlen("\"\""), key))
		rte_tel_data_add_dict_string(page->data, key, text);
}

static struct telemetry_source *find_source(const char *name)
{
	struct telemetry_source *source;

	STAILQ_FOREACH(source, &sources, in_list)
		if (!name || !strcmp(source->name, name))
			break;
	return source;
}

/* Read "node=NAME,from=N", of which each is optional. @return false if it is anything else. */
static bool read_parameters(char *text, char **node, uint64_t *from)
{
	while (*text) {
		char *value, *end;
		int which = getsubopt(&text, (char *[]){ "node", "from", NULL }, &value);

		if (which < 0 || !value)
			return false;
		if (which == 0) {
			*node = value;
			continue;
		}
		*from = strtoull(value, &end, 10);
		if (*end || end == value || *value == '-')
			return false;
	}
	return true;
}

/* DPDK answers a failure with null. */
static int answer_group(const char *command, const char *parameters, struct rte_tel_data *data)
{
	struct telemetry_page page = { .data = data };
	struct telemetry_source *source;
	char text[KIB(1)], *node = NULL;

	snprintf(text, sizeof(text), "%s", parameters ?: "");
	if (!read_parameters(text, &node, &page.from))
		return -1;
	rte_tel_data_start_dict(data);
	pthread_mutex_lock(&lock);
	source = find_source(node);
	if (source)
		source->answer(source, command + strlen(PREFIX), &page);
	pthread_mutex_unlock(&lock);
	return source ? 0 : -1;
}

static int list_sources(const char *command, const char *parameters, struct rte_tel_data *data)
{
	struct telemetry_source *source;

	(void)command, (void)parameters;
	rte_tel_data_start_array(data, RTE_TEL_STRING_VAL);
	pthread_mutex_lock(&lock);
	STAILQ_FOREACH(source, &sources, in_list)
		rte_tel_data_add_array_string(data, source->name);
	pthread_mutex_unlock(&lock);
	return 0;
}

static void register_commands(const char *const *groups)
{
	rte_telemetry_register_cmd(PREFIX "list", list_sources,
				   "The Brant nodes in this process. Takes no parameters");
	for (; *groups; groups++) {
		char command[KEY_BYTES];

		snprintf(command, sizeof(command), PREFIX "%s", *groups);
		rte_telemetry_register_cmd(command, answer_group,
					   "Brant's metrics. Optional: node=NAME,from=NEXT");
	}
}

void telemetry_offer(struct telemetry_source *source, const char *const *groups)
{
	pthread_mutex_lock(&lock);
	if (!has_commands)
		register_commands(groups);
	has_commands = true;
	STAILQ_INSERT_TAIL(&sources, source, in_list);
	pthread_mutex_unlock(&lock);
}

void telemetry_withdraw(struct telemetry_source *source)
{
	struct telemetry_source *at;

	pthread_mutex_lock(&lock);
	STAILQ_FOREACH(at, &sources, in_list)
		if (at == source)
			break;
	if (at)
		STAILQ_REMOVE(&sources, source, telemetry_source, in_list);
	pthread_mutex_unlock(&lock);
}
