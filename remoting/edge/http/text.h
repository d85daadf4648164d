/* Queues of bytes, and the checks of text that goes on the wire. */
#ifndef REMOTING_EDGE_HTTP_TEXT_H
#define REMOTING_EDGE_HTTP_TEXT_H

#include <sys/param.h>

#include <brant/http.h>

/* Zeroed, it is empty and holds no memory. */
struct bytes {
	char *block;
	size_t start;
	size_t size;
	size_t capacity;
	bool has_failed; /* An addition found no memory, so later ones do nothing. */
};

static inline char *bytes_data(const struct bytes *bytes)
{
	return bytes->block ? bytes->block + bytes->start : NULL;
}

/** @return Room for @p size more bytes, which count at once; or NULL. */
char *bytes_extend(struct bytes *bytes, size_t size);
void bytes_add(struct bytes *bytes, const void *data, size_t size);
/** Add @p text without its NUL. */
void bytes_print(struct bytes *bytes, const char *text);
/** Add @p text with its NUL. */
void bytes_add_string(struct bytes *bytes, const char *text);
/** Add @p text, percent-decoded, and a NUL. @return false for a wrong escape or that of a NUL. */
bool bytes_add_decoded(struct bytes *bytes, const char *text, size_t size, bool is_query);
void bytes_drop(struct bytes *bytes, size_t size);
/** Empty it, and keep its memory only if that is little. */
void bytes_clear(struct bytes *bytes);
void bytes_free(struct bytes *bytes);

bool text_is_token(const char *text, size_t size);
bool text_is_utf8(const void *data, size_t size);
/** Whether the comma-separated @p list, which may be NULL, has @p word. */
bool text_lists(const char *list, const char *word, bool in_any_case);
/** Whether a handler may send that header. */
bool text_is_header(const char *name, const char *value);

#endif
