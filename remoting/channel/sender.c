#include "remoting/channel/sender.h"

#define PROBE_FIRST_NS BRANT_MS(20) /* Before any round trip has been timed. */
#define PROBE_MIN_NS BRANT_MS(2)
#define PROBE_BACKOFF_MAX_NS BRANT_MS(500)
#define PROBE_DOUBLINGS_MAX 8U
#define REORDERING_PACKETS 3

/* Segments leave in the order that they came, so they are cut from pages one after another. */
struct segment_page {
	size_t used_bytes;
	unsigned segments;
	alignas(CACHE_LINE_BYTES) uint8_t bytes[POOL_PAGE_BYTES - CACHE_LINE_BYTES];
};

_Static_assert(sizeof(struct segment) + PACKET_MAX_BYTES <= POOL_PAGE_BYTES - CACHE_LINE_BYTES,
	       "a segment must fit a page");

void sender_open(struct sender *sender, struct pool *pool, size_t body_max_bytes, unsigned credit)
{
	*sender = (struct sender){
		.pool = pool,
		.segment_bytes = sizeof(struct segment) + body_max_bytes,
		.credit = credit,
		.probe_ns = TIME_NEVER,
	};
	STAILQ_INIT(&sender->window);
}

static void set_due(struct sender *sender, struct segment *segment, bool is_due)
{
	sender->due_count += is_due - segment->is_due;
	segment->is_due = is_due;
}

/* @return Its messages. */
static unsigned remove_oldest(struct sender *sender)
{
	struct segment *segment = STAILQ_FIRST(&sender->window);
	unsigned messages = segment->messages;

	STAILQ_REMOVE_HEAD(&sender->window, in_window);
	sender->oldest++;
	set_due(sender, segment, false);
	sender_discard(sender, segment);
	return messages;
}

uint64_t sender_close(struct sender *sender)
{
	uint64_t messages = 0;

	while (!sender_is_idle(sender))
		messages += remove_oldest(sender);
	return messages;
}

/* The peer's credit is the only limit on the window. A congestion window belongs beside it. */
bool sender_has_room(const struct sender *sender)
{
	return sender->next - sender->oldest < sender->credit;
}

struct segment *sender_allocate(struct sender *sender)
{
	/* Sending is what frees memory, so a full node still moves one segment at a time. */
	enum need need = sender_is_idle(sender) ? NEED_PROMISED : NEED_RELIEF;
	struct segment_page *page = sender->page;
	struct segment *segment;

	if (!page || page->used_bytes + sender->segment_bytes > sizeof(page->bytes)) {
		page = pool_take_page(sender->pool, need);
		if (!page)
			return NULL;
		page->used_bytes = 0;
		page->segments = 0;
		sender->page = page;
	}
	page->segments++;
	segment = (struct segment *)(page->bytes + page->used_bytes);
	*segment = (struct segment){ 0 };
	return segment;
}

void sender_discard(struct sender *sender, struct segment *segment)
{
	struct segment_page *page =
		(struct segment_page *)((char *)segment - (uintptr_t)segment % POOL_PAGE_BYTES);

	if (--page->segments)
		return;
	if (page == sender->page)
		sender->page = NULL;
	pool_return_page(sender->pool, page);
}

static uint64_t probe_delay_ns(const struct sender *sender)
{
	uint64_t delay_ns = sender->rtt_ns
				    ? sender->rtt_ns + MAX(4 * sender->rtt_spread_ns, PROBE_MIN_NS)
				    : PROBE_FIRST_NS;
	uint64_t backed_off_ns = delay_ns << MIN(sender->probes, PROBE_DOUBLINGS_MAX);

	return MAX(delay_ns, MIN(backed_off_ns, PROBE_BACKOFF_MAX_NS));
}

static void note_progress(struct sender *sender, uint64_t now_ns)
{
	sender->probes = 0;
	sender->progress_ns = now_ns;
	sender->probe_ns = sender_is_idle(sender) ? TIME_NEVER : now_ns + probe_delay_ns(sender);
}

void sender_add(struct sender *sender, struct segment *segment, uint64_t now_ns)
{
	bool was_idle = sender_is_idle(sender);

	sender->page->used_bytes +=
		align_up(sizeof(*segment) + segment->body_bytes, alignof(struct segment));
	segment->sequence = sender->next++;
	set_due(sender, segment, true);
	STAILQ_INSERT_TAIL(&sender->window, segment, in_window);
	if (was_idle)
		note_progress(sender, now_ns);
}

void sender_sent(struct sender *sender, struct segment *segment, uint64_t packet, uint64_t now_ns)
{
	set_due(sender, segment, false);
	segment->packet = (uint32_t)packet;
	segment->sent_ns = now_ns;
	segment->sends = MIN(segment->sends + 1, 2);
}

/* The echo names one sending, so even a segment that was resent gives a true sample. */
static void sample_rtt(struct sender *sender, const struct segment *segment, const struct ack *ack,
		       uint64_t now_ns)
{
	uint64_t sample_ns = MAX(now_ns - segment->sent_ns, 1);
	uint64_t error_ns;

	if (segment->packet != ack->echo || segment->is_held || !segment->sends)
		return;
	if (!sender->rtt_ns) {
		sender->rtt_ns = sample_ns;
		sender->rtt_spread_ns = sample_ns / 2;
		return;
	}
	error_ns = MAX(sample_ns, sender->rtt_ns) - MIN(sample_ns, sender->rtt_ns);
	sender->rtt_spread_ns = (3 * sender->rtt_spread_ns + error_ns) / 4;
	sender->rtt_ns = (7 * sender->rtt_ns + sample_ns) / 8;
}

/* For a segment that the peer lacks: whether too much has overtaken it. */
static bool is_lost(const struct sender *sender, const struct segment *segment,
		    const struct ack *ack, uint64_t now_ns)
{
	return !segment->is_held && serial_before(segment->packet, ack->echo) &&
	       (ack->echo - segment->packet >= REORDERING_PACKETS ||
		now_ns - segment->sent_ns > sender->rtt_ns + sender->rtt_ns / 8);
}

/* @return Whether the peer holds any segment that it was not known to. */
static bool apply_ranges(struct sender *sender, const struct ack *ack, uint64_t now_ns)
{
	const struct ack_range *range = ack->ranges;
	const struct ack_range *end = range + ack->range_count;
	struct segment *segment;
	bool has_news = false;

	STAILQ_FOREACH(segment, &sender->window, in_window) {
		uint32_t offset = segment->sequence - ack->next;

		if (range < end && offset >= (uint32_t)range->offset + range->count)
			range++;
		/* All that follows a segment's first sending was sent later still. */
		if (range == end &&
		    (ack->is_partial ||
		     (segment->sends < 2 && !serial_before(segment->packet, ack->echo))))
			break;
		if (range < end && offset >= range->offset) {
			sample_rtt(sender, segment, ack, now_ns);
			has_news |= !segment->is_held;
			segment->is_held = true;
			set_due(sender, segment, false);
		} else if (is_lost(sender, segment, ack, now_ns)) {
			set_due(sender, segment, true);
		}
	}
	return has_news;
}

bool sender_can_accept(const struct sender *sender, const struct ack *ack)
{
	return !serial_before(sender->next, ack->next);
}

uint64_t sender_acknowledge(struct sender *sender, const struct ack *ack, uint64_t now_ns)
{
	bool has_news = ack->next != sender->oldest;
	uint64_t messages = 0;

	/* A later acknowledgement overtook this one. */
	if (ack->next - sender->oldest > sender->next - sender->oldest)
		return 0;
	sender->credit = ack->credit;
	while (sender->oldest != ack->next) {
		sample_rtt(sender, STAILQ_FIRST(&sender->window), ack, now_ns);
		messages += remove_oldest(sender);
	}
	if (apply_ranges(sender, ack, now_ns) || has_news)
		note_progress(sender, now_ns);
	return messages;
}

/* One segment is enough: the answer to it shows what else is missing. */
void sender_check_time(struct sender *sender, uint64_t now_ns)
{
	if (now_ns < sender->probe_ns)
		return;
	set_due(sender, STAILQ_FIRST(&sender->window), true);
	sender->probes++;
	sender->probe_ns = now_ns + probe_delay_ns(sender);
}
