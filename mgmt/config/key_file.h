/* The cluster key on disk: a line of 64 hex digits and, while the key is changed, a second. */
#ifndef MGMT_CONFIG_KEY_FILE_H
#define MGMT_CONFIG_KEY_FILE_H

#include "remoting/remoting.h"

/** The oldest key comes first. Wipe it after use. */
struct key_file {
	unsigned count;
	uint8_t keys[REMOTING_KEYS_MAX][REMOTING_KEY_BYTES];
};

/** Blanks and line ends round the digits do not matter. @return 0 or a negative errno. */
int key_file_read(const char *path, struct key_file *file, brant_error *error);

/** Write a new key with mode 0600. @return 0, or a negative errno: -EEXIST if @p path exists. */
int key_file_create(const char *path, brant_error *error);

/** Whether users outside the file's owner and group can read it. */
bool key_file_is_public(const char *path);

#endif
