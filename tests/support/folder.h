/* Temporary folders. */
#ifndef TESTS_SUPPORT_FOLDER_H
#define TESTS_SUPPORT_FOLDER_H

/** Remove @p path and all that is in it, following no link. */
void folder_remove(const char *path);

#endif
