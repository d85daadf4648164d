#include "mgmt/config/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dataplane/error.h"
#include "dataplane/utf8.h"

int text_list_add(struct text_list *list, const char *item)
{
	char **items;

	for (size_t i = 0; i < list->count; i++)
		if (!strcmp(list->items[i], item))
			return 0;
	items = reallocarray(list->items, list->count + 1, sizeof(*items));
	if (!items)
		return -ENOMEM;
	list->items = items;
	items[list->count] = strdup(item);
	if (!items[list->count])
		return -ENOMEM;
	list->count++;
	return 0;
}

int text_list_add_all(struct text_list *list, const struct text_list *items)
{
	int rc = 0;

	for (size_t i = 0; i < items->count && rc == 0; i++)
		rc = text_list_add(list, items->items[i]);
	return rc;
}

void text_list_clear(struct text_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->items[i]);
	free(list->items);
	*list = (struct text_list){ 0 };
}

int text_replace(char **field, const char *text)
{
	char *copy = text ? strdup(text) : NULL;

	if (text && !copy)
		return -ENOMEM;
	free(*field);
	*field = copy;
	return 0;
}

static int plain_letter(char letter)
{
	return letter == '-' ? '_' : tolower((unsigned char)letter);
}

bool text_is_same_word(const char *a, const char *b)
{
	for (; *a && plain_letter(*a) == plain_letter(*b); a++)
		b++;
	return *a == *b;
}

/* Text that was copied from a web page has no-break spaces. @return The blank's length, or 0. */
static size_t blank_at(const char *text)
{
	if (*text && strchr(TEXT_BLANKS, *text))
		return 1;
	return strncmp(text, "\xC2\xA0", 2) ? 0 : 2;
}

char *text_trim(char *text)
{
	char *end;

	while (blank_at(text))
		text += blank_at(text);
	end = text;
	for (char *at = text; *at;)
		if (blank_at(at))
			at += blank_at(at);
		else
			end = ++at;
	*end = '\0';
	return text;
}

bool text_is_utf16(const void *bytes, size_t size)
{
	return size >= 2 && (!memcmp(bytes, "\xFF\xFE", 2) || !memcmp(bytes, "\xFE\xFF", 2));
}

/* @return How many bytes were read, or a negative errno. */
static int read_up_to(const char *path, char *bytes, size_t capacity)
{
	FILE *file = fopen(path, "re");
	int size;

	if (!file)
		return -errno;
	setbuf(file, NULL); /* Leaves no copy of a key behind. */
	size = (int)fread(bytes, 1, capacity, file);
	if (ferror(file))
		size = -errno;
	fclose(file);
	return size;
}

int text_read_file(const char *what, const char *path, size_t max_bytes, char **text,
		   brant_error *error)
{
	char *bytes = calloc(1, max_bytes + 1);
	int rc = bytes ? read_up_to(path, bytes, max_bytes + 1) : -ENOMEM;

	if (rc < 0)
		error_format(error, "cannot read the %s %s: %s", what, path, strerror(-rc));
	else if ((size_t)rc > max_bytes)
		rc = error_set(error, -EFBIG, "%s is over %zu bytes, too large for a %s", path,
			       max_bytes, what);
	else if (memchr(bytes, '\0', rc))
		rc = error_set(error, -EINVAL, "the %s %s is %s; save it as UTF-8 text", what, path,
			       text_is_utf16(bytes, rc) ? "in UTF-16" : "not text");
	if (rc < 0)
		free(bytes);
	else
		*text = bytes;
	return rc;
}

char *text_make_printable(char *text)
{
	for (char *at = text, *end = text + strlen(text); at < end;) {
		uint32_t code;
		size_t length = utf8_decode(at, end - at, &code);

		if (!length || code < ' ' || (code >= 0x7F && code < 0xA0))
			memset(at, '?', length ?: 1);
		at += length ?: 1;
	}
	return text;
}

void text_complain(const char *format, ...)
{
	va_list arguments;
	char text[2048];

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	fprintf(stderr, "%s: %s\n", program_invocation_short_name, text_make_printable(text));
}
