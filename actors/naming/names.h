/*
 * From paths to actors and back. A shared table maps a parent and a name to a child. An actor
 * without a name needs no entry: its made-up name spells its ref.
 */
#ifndef ACTORS_NAMING_NAMES_H
#define ACTORS_NAMING_NAMES_H

#include "actors/host.h"
#include "actors/naming/path.h"

#define MADE_UP_NAME_MAX (sizeof("$3ff-3ffffff-ffffffff") - 1)
/* What BRANT_PATH_MAX leaves after the scheme, the node, the incarnation and the NUL. */
#define LOCAL_PATH_MAX \
	(BRANT_PATH_MAX - sizeof(PATH_SCHEME) - SYSTEM_NAME_MAX - PATH_INCARNATION_MAX)

/** From `parent` on, this is the key in the table. */
struct name {
	size_t size;
	brant_ref parent;
	char text[];
};

/** What a child needs to know of a parent on another worker. */
struct origin {
	brant_ref parent;
	brant_ref stub;
	size_t parent_path_size;
	char parent_path[];
};

/** @return NULL if the budget refuses. */
struct name *name_create(struct pool *pool, brant_ref parent, const char *text, size_t size);
void name_free(struct pool *pool, struct name *name);
/** Thread: any. @return 0, -EEXIST or -ENOMEM. */
int name_claim(brant_system *system, const struct name *name, brant_ref actor);
void name_release(brant_system *system, const struct name *name);

/** The origin for a child of the actor in @p parent. @return NULL if the budget refuses. */
struct origin *origin_create(struct host *host, uint32_t parent);
void origin_free(struct pool *pool, struct origin *origin);

/** The ref of the actor in @p slot. All workers' cells for a guardian share one. */
brant_ref names_public_ref(const struct host *host, uint32_t slot);

/** Thread: any. */
bool names_is_local(const brant_system *system, const struct path *path);
/** For a path without wildcards. @return None, or why nobody is there. */
brant_reason names_resolve(brant_system *system, const struct path *path, brant_ref *ref);

/** The name that stands for @p ref under any parent. Thread: any. @return Its length. */
size_t names_make_up(brant_ref ref, char name[MADE_UP_NAME_MAX + 1]);
/** Point @p name at the actor's name, which may be put in @p made_up. @return Its length. */
size_t names_name(const struct host *host, uint32_t slot, char made_up[MADE_UP_NAME_MAX + 1],
		  const char **name);
/** Write "/user/a/b" and a NUL. @return Its length. */
size_t names_local_path(const struct host *host, uint32_t slot, char text[BRANT_PATH_MAX]);

/**
 * Address @p parcel to a caller's path, or to none if that is NULL. A relative one is written out
 * in @p room. Where the path is not valid, nor is the parcel's.
 */
void names_address(const struct host *host, struct parcel *parcel, const char *path,
		   char room[BRANT_PATH_MAX]);

/** Write a line to the log under the path of the actor in @p slot, which may be SLOT_NONE. */
void names_log(const struct host *host, uint32_t slot, brant_log_level level, const char *format,
	       ...) PRINTF_LIKE(4, 5);
void names_log_list(const struct host *host, uint32_t slot, brant_log_level level,
		    const char *format, va_list arguments) PRINTF_LIKE(4, 0);

#endif
