/* Small operations on the text of a config. */
#ifndef MGMT_CONFIG_TEXT_H
#define MGMT_CONFIG_TEXT_H

#include <brant/base.h>

#define TEXT_BLANKS " \t"
#define TEXT_BYTE_ORDER_MARK "\xEF\xBB\xBF"

struct text_list {
	char **items;
	size_t count;
};

/** Add a copy of @p item, unless the list has it. @return 0 or -ENOMEM. */
int text_list_add(struct text_list *list, const char *item);
int text_list_add_all(struct text_list *list, const struct text_list *items);
void text_list_clear(struct text_list *list);

/** Free `*field` and put a copy of @p text, which may be NULL, there. @return 0 or -ENOMEM. */
int text_replace(char **field, const char *text);

/** Compare two words. Case does not matter, and '-' is the same as '_'. */
bool text_is_same_word(const char *a, const char *b);

/** Cut the blanks off both ends, in place. @return Where the rest starts. */
char *text_trim(char *text);

/** Whether these first bytes of a file are the byte order mark of UTF-16. */
bool text_is_utf16(const void *bytes, size_t size);

/**
 * Read a whole text file, which messages call @p what. Ownership: the caller frees `*text`.
 * @return Its size, or a negative errno.
 */
int text_read_file(const char *what, const char *path, size_t max_bytes, char **text,
		   brant_error *error);

/** Print "PROGRAM: message" on standard error, with '?' for what a terminal would act on. */
void text_complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
/** Put '?' in place of each control character and each byte that is not UTF-8. @return @p text. */
char *text_make_printable(char *text);

#endif
