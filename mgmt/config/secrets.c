#include "mgmt/config/secrets.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dataplane/util.h"

#define DEVICE_SECRET "secret="

static bool has_sign(const char *text)
{
	static const char *const signs[] = { "pass", "secret", "token", "credential" };

	for (size_t i = 0; i < ARRAY_COUNT(signs); i++)
		if (strcasestr(text, signs[i]))
			return true;
	return false;
}

bool name_is_secret(const char *name)
{
	size_t size = strlen(name);

	return has_sign(name) ||
	       (size >= strlen("key") && !strcmp(name + size - strlen("key"), "key"));
}

static bool has_secret_argument(const char *text)
{
	return strchr(text, '=') && (has_sign(text) || strcasestr(text, "key="));
}

bool value_may_hold_secret(const char *value)
{
	return strchr(value, '@') || has_secret_argument(value);
}

/* It frees @p text. @return A copy with [from, to) hidden, or NULL. */
static char *hide(char *text, const char *from, const char *to)
{
	char *copy;

	if (asprintf(&copy, "%.*s" SECRET_HIDDEN "%s", (int)(from - text), text, to) < 0)
		copy = NULL;
	free(text);
	return copy;
}

static char *hide_in_url(char *url, size_t start)
{
	const char *query = strchr(url + start, '?'), *last_at = strrchr(url + start, '@'), *colon;

	if (query && last_at > query)
		return hide(url, url + start, "");
	if (query && (has_secret_argument(query) || strchr(query, '%')))
		url = hide(url, query + 1, "");
	colon = url ? strchr(url + start, ':') : NULL;
	last_at = colon ? strrchr(colon, '@') : NULL;
	return last_at ? hide(url, colon + 1, last_at) : url;
}

char *secrets_hide(const char *value)
{
	char *copy = strdup(value);
	const char *mark;

	if (!copy)
		return NULL;
	mark = strstr(copy, "://");
	if (mark)
		return hide_in_url(copy, mark + strlen("://") - copy);
	if (strcasestr(copy, "password"))
		return hide(copy, copy, "");
	mark = strcasestr(copy, DEVICE_SECRET);
	return mark ? hide(copy, mark + strlen(DEVICE_SECRET), mark + strcspn(mark, ",")) : copy;
}
