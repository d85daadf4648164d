/* What a stage does with its inlets and outlets. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "actors/memory/buffer.h"
#include "actors/streams/core.h"

#define BATCH_MAX_BYTES KIB(16)
#define ITEMS_MAX_BYTES KIB(256)
#define PINNED_MAX_BYTES MIB(1)
#define SMALL_BUFFER_BYTES KIB(1)
#define SLICE_SHARE_MIN 4 /* A kept slice under a quarter of a larger buffer is copied. */

brant_ctx *brant_stage_ctx(const brant_stage *stage)
{
	return &stage->island->host->ctx;
}

static struct pool *pool_of(const brant_stage *stage)
{
	return host_pool(stage->island->host);
}

/* A copy that lasts as long as the stream; NULL for NULL. */
static const brant_stream_fault *stage_keep_fault(brant_stage *stage,
						  const brant_stream_fault *fault)
{
	brant_stream_fault *copy;

	if (!fault)
		return NULL;
	copy = graph_alloc(stage->island->graph, stage->island->host, sizeof(*copy), NEED_PROMISED);
	copy->error = fault->error < 0 ? fault->error : -EINVAL;
	memcpy(copy->text, fault->text, strnlen(fault->text, sizeof(copy->text) - 1));
	return copy;
}

void brant_stage_complete(brant_stage *stage)
{
	stage->has_ended = true;
}

int brant_stage_fail(brant_stage *stage, int error, const char *format, ...)
{
	brant_stream_fault fault = { .error = error < 0 ? error : -EINVAL };
	va_list arguments;

	if (stage->has_ended)
		return fault.error;
	va_start(arguments, format);
	vsnprintf(fault.text, sizeof(fault.text), format, arguments);
	va_end(arguments);
	stage->fault = stage_keep_fault(stage, &fault);
	stage->has_ended = true;
	return fault.error;
}

bool brant_stage_has_ended(const brant_stage *stage)
{
	return stage->has_ended;
}

static bool misuse(const brant_stage *stage, const char *what)
{
	brant_stage_fail((brant_stage *)stage, -EINVAL, "%s %s", stage->type->name, what);
	return false;
}

static bool fail_for_memory(brant_stage *stage)
{
	brant_stage_fail(stage, -ENOBUFS, "the memory budget has no room for an element of %s",
			 stage->type->name);
	return false;
}

static struct conduit *inlet_of(const brant_stage *stage, unsigned inlet)
{
	if (LIKELY(inlet < stage->inlet_count))
		return stage->inlets[inlet];
	misuse(stage, "used an inlet that it lacks");
	return NULL;
}

static struct conduit *outlet_of(const brant_stage *stage, unsigned outlet)
{
	if (LIKELY(outlet < stage->outlet_count))
		return &stage->outlets[outlet];
	misuse(stage, "used an outlet that it lacks");
	return NULL;
}

static char *element_at(const struct conduit *conduit, size_t index)
{
	return conduit->elements + index * conduit->stride;
}

static size_t demand_of(const struct conduit *conduit)
{
	return conduit->item_bytes < ITEMS_MAX_BYTES && conduit->pinned_bytes < PINNED_MAX_BYTES
		       ? conduit->wanted
		       : 0;
}

/* A run of neighbours in one buffer counts once, at its last. @p item must have one after it. */
static size_t pinned_by(const brant_item *item)
{
	const struct buffer *buffer = (const struct buffer *)item->buffer;

	return buffer && item->buffer != item[1].buffer ? buffer->size : 0;
}

static bool lies_in_buffer(const brant_item *item)
{
	const struct buffer *buffer = (const struct buffer *)item->buffer;
	uintptr_t offset = buffer ? (uintptr_t)item->data - (uintptr_t)buffer->data : 0;

	return buffer && offset <= buffer->size && item->size <= buffer->size - offset;
}

/* @return false past the budget, with @p item as it was. */
static bool copy_bytes(const brant_stage *stage, brant_item *item)
{
	struct buffer *buffer =
		item->size ? buffer_create(pool_of(stage), item->size, NEED_ORDINARY) : NULL;

	if (item->size && !buffer)
		return false;
	item->buffer = (brant_buffer *)buffer;
	item->data = buffer ? memcpy(buffer->data, item->data, item->size) : "";
	return true;
}

static bool share(brant_stage *stage, brant_item *item)
{
	if (lies_in_buffer(item)) {
		buffer_hold((struct buffer *)item->buffer);
		return true;
	}
	item->buffer = NULL;
	return copy_bytes(stage, item) || fail_for_memory(stage);
}

static void drop(struct conduit *conduit, size_t count)
{
	for (size_t i = 0; conduit->has_items && i < count; i++) {
		brant_item *item = (brant_item *)element_at(conduit, conduit->first + i);

		conduit->item_bytes -= item->size;
		if (i + 1 < conduit->count)
			conduit->pinned_bytes -= pinned_by(item);
		brant_item_release(conduit->consumer, item);
	}
	conduit->count -= count;
	conduit->first = conduit->count ? conduit->first + count : 0;
}

void conduit_close(struct conduit *conduit, const brant_stream_fault *fault)
{
	if (conduit->is_closed)
		return;
	conduit->is_closed = true;
	conduit->fault = fault;
	conduit->wanted = 0;
	stage_rouse(conduit->consumer);
}

void conduit_cancel(struct conduit *conduit, const brant_stream_fault *cause)
{
	if (conduit->is_cancelled)
		return;
	conduit->is_cancelled = true;
	conduit->cause = cause;
	conduit->wanted = 0;
	drop(conduit, conduit->count);
	stage_rouse(conduit->producer);
}

void conduit_free(struct conduit *conduit)
{
	pool_free(pool_of(conduit->consumer), conduit->elements,
		  (size_t)conduit->capacity * conduit->stride);
}

void brant_stage_pull(brant_stage *stage, unsigned inlet, size_t count)
{
	struct conduit *conduit = inlet_of(stage, inlet);

	if (!conduit || conduit->is_closed || conduit->is_cancelled || stage->has_ended)
		return;
	count = MIN(count, stage->island->batch);
	if (count * conduit->stride > BATCH_MAX_BYTES)
		count = MAX(1, BATCH_MAX_BYTES / conduit->stride);
	if (count <= conduit->count + conduit->wanted)
		return;
	conduit->wanted = count - conduit->count;
	stage_rouse(conduit->producer);
}

size_t brant_stage_peek(brant_stage *stage, unsigned inlet, const void **elements)
{
	struct conduit *conduit = inlet_of(stage, inlet);
	size_t count = conduit && !stage->has_ended ? conduit->count : 0;

	if (elements)
		*elements = count ? element_at(conduit, conduit->first) : NULL;
	return count;
}

void brant_stage_consume(brant_stage *stage, unsigned inlet, size_t count)
{
	struct conduit *conduit = inlet_of(stage, inlet);
	size_t demand;

	if (!conduit || !count || conduit->is_cancelled)
		return;
	if (count > conduit->count) {
		misuse(stage, "consumed more than was there");
		return;
	}
	demand = demand_of(conduit);
	drop(conduit, count);
	conduit->consumed += count;
	stage->island->step_elements += count;
	if (demand_of(conduit) != demand)
		stage_rouse(conduit->producer);
}

bool brant_stage_is_drained(const brant_stage *stage, unsigned inlet)
{
	const struct conduit *conduit = inlet_of(stage, inlet);

	if (!conduit || conduit->is_cancelled)
		return true;
	/* A stage that does not handle failures must not take one for a completion. */
	return conduit->is_closed && !conduit->count &&
	       (!conduit->fault || stage->type->handles_failure);
}

const brant_stream_fault *brant_stage_fault(const brant_stage *stage, unsigned inlet)
{
	const struct conduit *conduit = inlet_of(stage, inlet);

	return conduit && !conduit->count ? conduit->fault : NULL;
}

void brant_stage_cancel(brant_stage *stage, unsigned inlet, const brant_stream_fault *cause)
{
	struct conduit *conduit = inlet_of(stage, inlet);

	if (conduit && !conduit->is_cancelled && !stage->has_ended)
		conduit_cancel(conduit, stage_keep_fault(stage, cause));
}

size_t brant_stage_demand(const brant_stage *stage, unsigned outlet)
{
	const struct conduit *conduit = outlet_of(stage, outlet);

	return conduit && !stage->has_ended ? demand_of(conduit) : 0;
}

/* Room for all that is wanted, behind what waits. The batch bounds it. */
static void *make_room(struct conduit *conduit)
{
	size_t needed = conduit->count + conduit->wanted;
	char *elements = conduit->elements;
	size_t capacity = conduit->capacity;

	if (conduit->first + needed <= capacity)
		return element_at(conduit, conduit->first + conduit->count);
	if (needed > capacity) {
		capacity = MAX(needed, MIN(2 * capacity, BATCH_MAX_BYTES / conduit->stride));
		elements = pool_alloc(pool_of(conduit->producer), capacity * conduit->stride,
				      NEED_PROMISED);
	}
	if (conduit->count)
		memmove(elements, element_at(conduit, conduit->first),
			(size_t)conduit->count * conduit->stride);
	if (elements != conduit->elements)
		conduit_free(conduit);
	conduit->elements = elements;
	conduit->capacity = capacity;
	conduit->first = 0;
	return element_at(conduit, conduit->count);
}

static void publish(brant_stage *stage, struct conduit *conduit, size_t count)
{
	conduit->count += count;
	conduit->wanted -= count;
	conduit->reserved -= MIN(count, conduit->reserved);
	conduit->emitted += count;
	stage->island->step_elements += count;
	stage_rouse(conduit->consumer);
}

bool brant_stage_emit(brant_stage *stage, unsigned outlet, const void *elements, size_t count)
{
	struct conduit *conduit = outlet_of(stage, outlet);
	brant_item *items;

	if (!conduit || stage->has_ended || !count)
		return !stage->has_ended;
	/* They count as emitted, so that what they came from is never confirmed. */
	if (conduit->is_cancelled) {
		conduit->emitted += count;
		return true;
	}
	if (count > conduit->wanted)
		return misuse(stage, "emitted more than was asked for");
	items = memcpy(make_room(conduit), elements, count * conduit->stride);
	for (size_t i = 0; conduit->has_items && i < count; i++) {
		if (!share(stage, &items[i])) {
			publish(stage, conduit, i);
			return false;
		}
		conduit->item_bytes += items[i].size;
		if (conduit->count + i)
			conduit->pinned_bytes += pinned_by(items + i - 1);
	}
	publish(stage, conduit, count);
	return true;
}

void *brant_stage_reserve(brant_stage *stage, unsigned outlet)
{
	struct conduit *conduit = outlet_of(stage, outlet);

	if (conduit && conduit->has_items)
		misuse(stage, "reserved room for items, which must be emitted");
	if (!conduit || !conduit->wanted || conduit->has_items)
		return NULL;
	conduit->reserved = conduit->wanted;
	return make_room(conduit);
}

void brant_stage_commit(brant_stage *stage, unsigned outlet, size_t count)
{
	struct conduit *conduit = outlet_of(stage, outlet);

	/* Those that were written before a callback ended the stage still count. */
	if (!conduit || !count || stage->has_stopped || conduit->is_cancelled)
		return;
	if (count > MIN(conduit->wanted, conduit->reserved))
		misuse(stage, "committed more than it had reserved");
	else
		publish(stage, conduit, count);
}

void brant_stage_close(brant_stage *stage, unsigned outlet, const brant_stream_fault *fault)
{
	struct conduit *conduit = outlet_of(stage, outlet);

	if (conduit && !conduit->is_closed && !stage->has_ended)
		conduit_close(conduit, stage_keep_fault(stage, fault));
}

bool brant_stage_is_cancelled(const brant_stage *stage, unsigned outlet)
{
	const struct conduit *conduit = outlet_of(stage, outlet);

	return !conduit || conduit->is_cancelled;
}

const brant_stream_fault *brant_stage_cause(const brant_stage *stage, unsigned outlet)
{
	const struct conduit *conduit = outlet_of(stage, outlet);

	return conduit ? conduit->cause : NULL;
}

void brant_stage_hold(brant_stage *stage, unsigned inlet, uint64_t count)
{
	struct conduit *conduit = inlet_of(stage, inlet);

	if (conduit && !stage->has_stopped)
		conduit->held = count;
}

uint64_t brant_stage_confirmed(const brant_stage *stage, unsigned outlet)
{
	const struct conduit *conduit = outlet_of(stage, outlet);

	return conduit ? conduit->confirmed : 0;
}

bool brant_stage_is_settled(const brant_stage *stage, unsigned outlet)
{
	const struct conduit *conduit = outlet_of(stage, outlet);

	return !conduit || conduit_is_settled(conduit);
}

void *brant_stage_item(brant_stage *stage, brant_item *item, uint32_t type, size_t size)
{
	struct buffer *buffer =
		size <= UINT32_MAX ? buffer_create(pool_of(stage), size, NEED_ORDINARY) : NULL;

	if (!buffer || stage->has_stopped) {
		buffer_release(pool_of(stage), buffer);
		fail_for_memory(stage);
		return NULL;
	}
	buffer_release(pool_of(stage), (struct buffer *)stage->made);
	stage->made = (brant_buffer *)buffer;
	*item = (brant_item){ buffer->data, size, type, stage->made };
	return buffer->data;
}

bool brant_item_keep(brant_stage *stage, brant_item *item)
{
	size_t whole = item->buffer ? ((const struct buffer *)item->buffer)->size : 0;
	bool is_sliver = whole > SMALL_BUFFER_BYTES && item->size < whole / SLICE_SHARE_MIN;

	return (is_sliver && copy_bytes(stage, item)) || share(stage, item);
}

void brant_item_release(brant_stage *stage, brant_item *item)
{
	buffer_release(pool_of(stage), (struct buffer *)item->buffer);
	*item = (brant_item){ 0 };
}
