#ifndef ACTORS_TYPES_JSON_STRING_H
#define ACTORS_TYPES_JSON_STRING_H

#include <brant/json.h>

/** As brant_json_equals_n(), for a JSON Pointer's token, in which "~0" is '~' and "~1" '/'. */
bool json_string_equals_token(brant_json value, const char *token, size_t size);

#endif
