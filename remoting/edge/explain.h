/* The text of a public call's failure. */
#ifndef REMOTING_EDGE_EXPLAIN_H
#define REMOTING_EDGE_EXPLAIN_H

#include <stdarg.h>
#include <stdio.h>

#include <brant/base.h>

/** Describe a failure, if @p error is not NULL. @return @p rc. */
__attribute__((format(printf, 3, 4))) static inline int explain(brant_error *error, int rc,
								const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (error)
		vsnprintf(error->text, sizeof(error->text), format, arguments);
	va_end(arguments);
	return rc;
}

#endif
