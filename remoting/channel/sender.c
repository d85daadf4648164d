#include "remoting/channel/sender.h"

#define PROBE_FIRST_NS BRANT_MS(20) /* Before any round trip has been timed. */
#define PROBE_MIN_NS BRANT_US(250)  /* Well over the delay of an acknowledgement. */
#define PROBE_BACKOFF_MAX_NS BRANT_MS(500)
#define PROBE_DOUBLINGS_MAX 12U
#define REORDERING_PACKETS 3
/* In 64ths of a round trip. A late segment adds a step, and a lost one takes off a 64th. */
#define REORDERING_STEP 16U
#define REORDERING_MAX 192U
#define ACKS_PER_WINDOW 8
#define BURST_MAX 8 /* Once the window has met a limit. */
#define IDLE_RESTART_NS BRANT_MS(100)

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
		.loss_ns = TIME_NEVER,
	};
	congestion_open(&sender->congestion, credit);
	STAILQ_INIT(&sender->window);
}

static void set_state(struct sender *sender, struct segment *segment, enum segment_state state)
{
	sender->counts[segment->state]--;
	sender->counts[state]++;
	segment->state = state;
}

static unsigned in_flight(const struct sender *sender)
{
	return sender->counts[SEGMENT_FLYING] + sender->counts[SEGMENT_OVERTAKEN];
}

/* @return Its messages. */
static unsigned remove_oldest(struct sender *sender)
{
	struct segment *segment = STAILQ_FIRST(&sender->window);
	unsigned messages = segment->messages;

	STAILQ_REMOVE_HEAD(&sender->window, in_window);
	sender->oldest++;
	sender->counts[segment->state]--;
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

bool sender_may_send(const struct sender *sender, uint64_t now_ns)
{
	if (!in_flight(sender))
		return now_ns >= sender->resume_ns;
	return in_flight(sender) + 1 <= sender->congestion.window;
}

bool sender_has_room(const struct sender *sender, uint64_t now_ns)
{
	return sender->next - sender->oldest < sender->credit && sender_may_send(sender, now_ns);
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
	sender->must_probe = false;
	sender->probe_ns = sender_is_idle(sender) ? TIME_NEVER : now_ns + probe_delay_ns(sender);
}

void sender_add(struct sender *sender, struct segment *segment, uint64_t now_ns)
{
	bool was_idle = sender_is_idle(sender);

	sender->page->used_bytes +=
		align_up(sizeof(*segment) + segment->body_bytes, alignof(struct segment));
	segment->sequence = sender->next++;
	sender->counts[SEGMENT_DUE]++;
	STAILQ_INSERT_TAIL(&sender->window, segment, in_window);
	if (!was_idle)
		return;
	if (now_ns - sender->oldest_since_ns > IDLE_RESTART_NS)
		congestion_restart(&sender->congestion);
	sender->oldest_since_ns = now_ns;
	note_progress(sender, now_ns);
}

static bool window_is_in_use(const struct sender *sender, unsigned flying)
{
	return 2 * flying >= sender->congestion.window;
}

/* Each acknowledgement lets a burst go, so a window needs several. */
bool sender_wants_ack(struct sender *sender, const struct segment *segment)
{
	const struct congestion *congestion = &sender->congestion;
	double burst = congestion->window / ACKS_PER_WINDOW;

	if (congestion->window < congestion->window_max)
		burst = MIN(burst, BURST_MAX);
	if (!segment->is_full && !window_is_in_use(sender, in_flight(sender) + 1))
		return false;
	if (++sender->unasked < burst)
		return false;
	sender->unasked = 0;
	return true;
}

void sender_sent(struct sender *sender, struct segment *segment, uint64_t packet, uint64_t now_ns)
{
	double window = sender->congestion.window;

	set_state(sender, segment, SEGMENT_FLYING);
	segment->packet = (uint32_t)packet;
	segment->sent_ns = now_ns;
	segment->sends = MIN(segment->sends + 1, 2);
	sender->must_probe = false;
	if (UNLIKELY(window < 1)) {
		sender->resume_ns = now_ns + (uint64_t)((double)sender->rtt_ns / window);
		sender->probe_ns = now_ns + probe_delay_ns(sender);
	}
}

static void sample_rtt(struct sender *sender, uint64_t sample_ns)
{
	uint64_t error_ns = MAX(sample_ns, sender->rtt_ns) - MIN(sample_ns, sender->rtt_ns);

	if (!sender->rtt_ns) {
		sender->rtt_ns = sample_ns;
		sender->rtt_spread_ns = sample_ns / 2;
		return;
	}
	sender->rtt_spread_ns = (3 * sender->rtt_spread_ns + error_ns) / 4;
	sender->rtt_ns = (7 * sender->rtt_ns + sample_ns) / 8;
}

/** One acknowledgement, while it is applied. */
struct report {
	const struct ack *ack;
	uint64_t slack_ns;
	uint64_t now_ns;
	unsigned arrivals;
};

/* The echo names one sending, so even a segment that was resent gives a true sample. */
static void time_trip(struct sender *sender, const struct segment *segment,
		      const struct report *report)
{
	uint64_t trip_ns = MAX(report->now_ns - segment->sent_ns, 1);
	uint64_t in_nodes_ns = report->ack->delay_ns + report->slack_ns;

	sample_rtt(sender, trip_ns);
	/* A short datagram crosses a switch sooner, which would make the others seem to queue. */
	if (segment->is_full)
		congestion_note_trip(&sender->congestion, trip_ns, report->now_ns);
	if (report->ack->delay_ns != PACKET_DELAY_UNKNOWN)
		congestion_note_transit(&sender->congestion, in_nodes_ns, segment->sent_ns,
					report->now_ns);
}

static inline void note_arrival(struct sender *sender, const struct segment *segment,
				struct report *report)
{
	if (segment->state == SEGMENT_HELD || !segment->sends)
		return;
	report->arrivals++;
	if (segment->packet == report->ack->echo)
		time_trip(sender, segment, report);
	if (LIKELY(!segment->was_lost))
		return;
	if (segment->state == SEGMENT_DUE || serial_before(report->ack->echo, segment->packet))
		sender->reordering = MIN(sender->reordering + REORDERING_STEP, REORDERING_MAX);
	else if (sender->reordering)
		sender->reordering--;
}

static void give_up(struct sender *sender, struct segment *segment, uint64_t now_ns)
{
	set_state(sender, segment, SEGMENT_DUE);
	segment->was_lost = true;
	congestion_note_loss(&sender->congestion, segment->sent_ns, now_ns);
}

static void judge_overtaken(struct sender *sender, struct segment *segment, uint64_t now_ns)
{
	uint64_t lost_ns = segment->sent_ns + sender->rtt_ns * (64 + 8 + sender->reordering) / 64;

	if (now_ns > lost_ns) {
		give_up(sender, segment, now_ns);
		return;
	}
	set_state(sender, segment, SEGMENT_OVERTAKEN);
	sender->loss_ns = MIN(sender->loss_ns, lost_ns + 1);
}

static void note_absence(struct sender *sender, struct segment *segment,
			 const struct report *report)
{
	if (segment->state == SEGMENT_DUE || segment->state == SEGMENT_HELD ||
	    !serial_before(segment->packet, report->ack->echo))
		return;
	if (!sender->reordering && report->ack->echo - segment->packet >= REORDERING_PACKETS)
		give_up(sender, segment, report->now_ns);
	else
		judge_overtaken(sender, segment, report->now_ns);
}

/* Note the segments that the report lists as held, or else those that it shows to be missing. */
static inline void walk_ranges(struct sender *sender, struct report *report, bool wants_held)
{
	const struct ack *ack = report->ack;
	const struct ack_range *range = ack->ranges;
	const struct ack_range *end = range + ack->range_count;
	struct segment *segment;

	STAILQ_FOREACH(segment, &sender->window, in_window) {
		uint32_t offset = segment->sequence - ack->next;
		bool is_held;

		if (range < end && offset >= (uint32_t)range->offset + range->count)
			range++;
		/* All that follows a segment's first sending was sent later still. */
		if (range == end &&
		    (wants_held || ack->is_partial ||
		     (segment->sends < 2 && !serial_before(segment->packet, ack->echo))))
			break;
		is_held = range < end && offset >= range->offset;
		if (is_held && wants_held) {
			note_arrival(sender, segment, report);
			set_state(sender, segment, SEGMENT_HELD);
		} else if (!is_held && !wants_held) {
			note_absence(sender, segment, report);
		}
	}
}

bool sender_can_accept(const struct sender *sender, const struct ack *ack)
{
	return !serial_before(sender->next, ack->next);
}

uint64_t sender_acknowledge(struct sender *sender, const struct ack *ack, uint64_t slack_ns,
			    uint64_t now_ns)
{
	struct report report = { ack, slack_ns, now_ns, 0 };
	bool has_advanced = ack->next != sender->oldest;
	bool was_in_use = window_is_in_use(sender, in_flight(sender));
	uint64_t messages = 0;

	/* A later acknowledgement overtook this one. */
	if (ack->next - sender->oldest > sender->next - sender->oldest)
		return 0;
	sender->credit = ack->credit;
	if (UNLIKELY(sender->probes) && has_advanced && ack->echo == sender->probed_packet)
		sample_rtt(sender, MAX(now_ns - sender->probed_sent_ns, 1));
	while (sender->oldest != ack->next) {
		note_arrival(sender, STAILQ_FIRST(&sender->window), &report);
		messages += remove_oldest(sender);
	}
	/* Arrivals first, since a loss is judged by the queue that they found. */
	if (ack->range_count)
		walk_ranges(sender, &report, true);
	if (was_in_use)
		congestion_note_arrivals(&sender->congestion, report.arrivals, now_ns);
	walk_ranges(sender, &report, false);
	if (has_advanced)
		sender->oldest_since_ns = now_ns;
	if (has_advanced || report.arrivals)
		note_progress(sender, now_ns);
	return messages;
}

/* One segment is enough: the answer to it shows what else is missing. */
static void probe(struct sender *sender, uint64_t now_ns)
{
	struct segment *oldest = STAILQ_FIRST(&sender->window);

	if (!sender->probes++) {
		sender->probed_packet = oldest->packet;
		sender->probed_sent_ns = oldest->sent_ns;
	}
	set_state(sender, oldest, SEGMENT_DUE);
	oldest->was_lost = false;
	sender->must_probe = true;
	sender->probe_ns = now_ns + probe_delay_ns(sender);
}

void sender_check_time(struct sender *sender, uint64_t now_ns)
{
	struct segment *segment;

	if (LIKELY(now_ns < sender_due_ns(sender)))
		return;
	if (now_ns >= sender->resume_ns)
		sender->resume_ns = 0;
	if (now_ns >= sender->loss_ns) {
		sender->loss_ns = TIME_NEVER;
		STAILQ_FOREACH(segment, &sender->window, in_window)
			if (segment->state == SEGMENT_OVERTAKEN)
				judge_overtaken(sender, segment, now_ns);
	}
	if (now_ns >= sender->probe_ns)
		probe(sender, now_ns);
}

void sender_start_over(struct sender *sender, uint64_t now_ns)
{
	struct segment *segment;

	STAILQ_FOREACH(segment, &sender->window, in_window) {
		if (segment->state != SEGMENT_HELD)
			set_state(sender, segment, SEGMENT_DUE);
		segment->was_lost = false;
	}
	congestion_open(&sender->congestion, (unsigned)sender->congestion.window_max);
	note_progress(sender, now_ns);
}
