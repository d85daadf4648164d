#include "hosts.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>

#define OPTIONS_MAX 96

/* The options that have an item for each host, or one for all. */
static const char *const lists[] = { "host", "hostaddr", "port" };
#define LIST_COUNT (sizeof(lists) / sizeof(*lists))

static const char *value_of(const struct hosts *hosts, const char *keyword)
{
	for (const PQconninfoOption *option = hosts->options; option->keyword; option++)
		if (option->val && strcmp(option->keyword, keyword) == 0)
			return option->val;
	return "";
}

static unsigned count_items(const char *list)
{
	unsigned count = 1;

	for (; *list; list++)
		count += *list == ',';
	return count;
}

static void copy_item(const char *list, unsigned index, char item[PATH_MAX])
{
	for (; index && strchr(list, ','); index--)
		list = strchr(list, ',') + 1;
	snprintf(item, PATH_MAX, "%.*s", (int)strcspn(list, ","), list);
}

/* libpq would take part of such a password for a host or a database, and quote it in an error. */
static bool has_stray_at(const char *url)
{
	const char *rest = strstr(url, "://") + strlen("://");
	const char *at = strrchr(rest, '@');

	return at && rest + strcspn(rest, "@/?") != at;
}

int hosts_read(struct hosts *hosts, const char *url, brant_error *error)
{
	bool has_scheme = strstr(url, "postgresql://") == url || strstr(url, "postgres://") == url;

	hosts->options = has_scheme && !has_stray_at(url) ? PQconninfoParse(url, NULL) : NULL;
	if (!hosts->options)
		return fail(error, -EINVAL,
			    "the URL is not of the form "
			    "postgresql://USER:PASSWORD@HOST:PORT,.../DATABASE?OPTION=VALUE&..., "
			    "with libpq's options; inside a part, write @ / ? = & %% as "
			    "%%40 %%2F %%3F %%3D %%26 %%25");
	hosts->count =
		MAX(count_items(value_of(hosts, "host")), count_items(value_of(hosts, "hostaddr")));
	for (size_t i = 0; i < LIST_COUNT; i++) {
		unsigned count = count_items(value_of(hosts, lists[i]));

		if (count != 1 && count != hosts->count)
			return fail(error, -EINVAL, "the URL has %u values of %s for %u hosts",
				    count, lists[i], hosts->count);
	}
	return 0;
}

void hosts_free(struct hosts *hosts)
{
	PQconninfoFree(hosts->options);
}

int hosts_connect(const struct hosts *hosts, unsigned index, uint64_t deadline_ns,
		  struct connection **connection, brant_error *error)
{
	const char *keywords[OPTIONS_MAX] = { "fallback_application_name" };
	const char *values[OPTIONS_MAX] = { "brant" };
	char items[LIST_COUNT][PATH_MAX];
	size_t count = 1;

	for (const PQconninfoOption *option = hosts->options;
	     option->keyword && count < OPTIONS_MAX - 2; option++) {
		if (!option->val)
			continue;
		keywords[count] = option->keyword;
		values[count] = option->val;
		for (size_t i = 0; i < LIST_COUNT; i++) {
			if (strcmp(option->keyword, lists[i]) == 0) {
				copy_item(option->val, index, items[i]);
				values[count] = items[i];
			}
		}
		count++;
	}
	/* Of two values, the later counts. */
	keywords[count] = "target_session_attrs";
	values[count] = "read-write";
	return connection_open(keywords, values, deadline_ns, connection, error);
}
