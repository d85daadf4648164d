/* How ids, tags and offsets are written for people, at both ends of the socket. Thread: any. */
#ifndef MGMT_CONTROL_SPELLING_H
#define MGMT_CONTROL_SPELLING_H

#include <brant/journal.h>

#define SPELLING_BYTES (4 * BRANT_JOURNAL_ID_MAX + 1)
#define OFFSET_TEXT_BYTES (2 * sizeof(brant_offset) + 1)

/** As one word of UTF-8, with \xNN for each byte that is not visible text, and for a backslash. */
const char *spell(brant_bytes bytes, char text[SPELLING_BYTES]);
/** The same for any size, keeping each space between two words. It needs 4 bytes for each, and 1.
 */
const char *spell_phrase(brant_bytes bytes, char *text);
/** The reverse, where \xNN may stand for any byte. @return The size, -EINVAL or -E2BIG. */
int spelling_read(const char *text, char *bytes, size_t capacity);

const char *offset_spell(const brant_offset *offset, char text[OFFSET_TEXT_BYTES]);
bool offset_read(const char *text, brant_offset *offset);

#endif
