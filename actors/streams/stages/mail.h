/* What the stages that trade in messages share. */
#ifndef ACTORS_STREAMS_STAGES_MAIL_H
#define ACTORS_STREAMS_STAGES_MAIL_H

#include <errno.h>

#include <brant/ends.h>

#include "actors/streams/stages/operator.h"
#include "dataplane/error.h"

#define MAIL_RETRY_NS BRANT_MS(10) /* After a send that the budget refused. */

/** options_read() for the stage @p name. @return false, with a mistake noted. */
static inline bool stage_options_read(brant_graph *graph, const char *name, void *options,
				      size_t size, const void *given, size_t given_size)
{
	int rc = options_read(options, size, given, given_size);

	if (rc < 0)
		brant_graph_fail(graph, rc, "%s has options that this Brant lacks", name);
	return rc == 0;
}

/** NULL for NULL, and after a mistake. */
static inline const char *graph_copy_text(brant_graph *graph, const char *text)
{
	return text ? brant_graph_copy(graph, text, strlen(text) + 1) : NULL;
}

/** An element of @p size as a message with no address. An item's own type comes before @p type. */
static inline brant_letter letter_of_element(const void *element, size_t size, uint32_t type)
{
	const brant_item *item = element;

	if (size != BRANT_ITEMS)
		return (brant_letter){ .type = type, .data = element, .size = size };
	if (item->buffer && item->data == brant_buffer_data(item->buffer) &&
	    item->size == brant_buffer_size(item->buffer))
		return (brant_letter){ .type = item->type ?: type, .buffer = item->buffer };
	return (brant_letter){ .type = item->type ?: type, .data = item->data, .size = item->size };
}

/** Items come from outside, and none may stop or steer an actor. @return false if it has failed. */
static inline bool check_letter(brant_stage *stage, const char *name, const brant_letter *letter)
{
	if (letter->type && !brant_is_control(letter->type))
		return true;
	brant_stage_fail(stage, -EINVAL, "%s cannot send an item %s", name,
			 letter->type ? "that is a control message" : "with no message type");
	return false;
}

/** Of a source's buffer. @return false, with a mistake noted. */
static inline bool check_capacity(brant_graph *graph, const char *name, unsigned capacity,
				  brant_overflow overflow)
{
	if (capacity > BRANT_SOURCE_CAPACITY_MAX)
		brant_graph_fail(graph, -EINVAL, "%s has a capacity of at most %d", name,
				 BRANT_SOURCE_CAPACITY_MAX);
	else if ((unsigned)overflow > BRANT_OVERFLOW_FAIL)
		brant_graph_fail(graph, -EINVAL, "%s has no overflow strategy %d", name,
				 (int)overflow);
	else
		return true;
	return false;
}

#endif
