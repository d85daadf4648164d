#include "dataplane/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_format(brant_error *error, const char *format, ...)
{
	va_list arguments;

	if (!error)
		return;
	va_start(arguments, format);
	vsnprintf(error->text, sizeof(error->text), format, arguments);
	va_end(arguments);
}

int options_read(void *options, size_t size, const void *given, size_t given_size)
{
	if (!given)
		given_size = 0;
	for (size_t i = size; i < given_size; i++)
		if (((const char *)given)[i])
			return -ENOTSUP;
	memset(options, 0, size);
	if (given)
		memcpy(options, given, MIN(size, given_size));
	return 0;
}

const char *brant_version(void)
{
	return BRANT_VERSION_TEXT;
}
