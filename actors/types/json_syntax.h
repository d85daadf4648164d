/*
 * Whether text is JSON by RFC 8259. jansson cannot say: it refuses numbers that it cannot hold,
 * NULs in keys, lone surrogates and deep nesting, all of which the type `json` must carry.
 */
#ifndef ACTORS_TYPES_JSON_SYNTAX_H
#define ACTORS_TYPES_JSON_SYNTAX_H

#include <brant/base.h>

/** @return 0, -EINVAL with the place and the cause in @p error, or -ENOMEM. */
int json_syntax_check(const char *text, size_t size, brant_error *error);

/** The same within BRANT_JSON_DEPTH_MAX levels, with no allocation. */
bool json_syntax_is_readable(const char *text, size_t size);

#endif
