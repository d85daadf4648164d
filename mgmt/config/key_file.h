/* The cluster key on disk: 64 hex digits and a newline. */
#ifndef MGMT_CONFIG_KEY_FILE_H
#define MGMT_CONFIG_KEY_FILE_H

#include "remoting/remoting.h"

/** Blanks and line ends round the digits do not matter. @return 0 or a negative errno. */
int key_file_read(const char *path, uint8_t key[REMOTING_KEY_BYTES], brant_error *error);

/** Write a new key with mode 0600. @return 0, or a negative errno: -EEXIST if @p path exists. */
int key_file_create(const char *path, brant_error *error);

/** Whether users outside the file's owner and group can read it. */
bool key_file_is_public(const char *path);

#endif
