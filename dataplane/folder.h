/* Folders for what a node stores. Thread: any. */
#ifndef DATAPLANE_FOLDER_H
#define DATAPLANE_FOLDER_H

#include <brant/base.h>

/** Make @p path and any missing parents, durably and for this user alone. @return An errno. */
int folder_make(const char *path, brant_error *error);
/** Make the name @p path durable, by syncing the folder that holds it. @return An errno. */
int folder_sync_parent(const char *path);

#endif
