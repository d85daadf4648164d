#include "remoting/channel/sounder.h"

#define ROUND_NS BRANT_MS(100)
#define RETRY_NS BRANT_SECONDS(30)
/* By chance alone, the large sounding and the resends would have to be lost in every one. */
#define CONVINCING_ROUNDS 10

/* The least that will do, then those of common tunnels and links. */
static const uint16_t mtus[] = { REMOTING_DATAGRAM_MIN_BYTES + LINK_IP_UDP_HEADER_BYTES,
				 576,
				 1024,
				 1280,
				 1400,
				 1450,
				 1492,
				 1500,
				 4000,
				 8900 };
_Static_assert(ARRAY_COUNT(mtus) + 2 <= SOUNDER_SIZES_MAX, "a round must fit");

void sounder_open(struct sounder *sounder, size_t agreed_bytes)
{
	*sounder = (struct sounder){ .agreed_bytes = agreed_bytes,
				     .limit_bytes = agreed_bytes,
				     .retry_ns = TIME_NEVER };
}

static void forget_answers(struct sounder *sounder)
{
	sounder->largest_bytes = 0;
	sounder->answered_rounds = 0;
	sounder->was_answered = false;
}

static void conclude(struct sounder *sounder, size_t stuck_bytes, uint64_t now_ns)
{
	sounder->failing_bytes = stuck_bytes;
	if (sounder->largest_bytes < REMOTING_DATAGRAM_MIN_BYTES) {
		sounder->news = PATH_TOO_NARROW;
		return;
	}
	sounder->news = PATH_NARROWED;
	sounder->limit_bytes = sounder->largest_bytes;
	sounder_postpone_retry(sounder, now_ns);
	sounder->stalled_ns = 0;
	forget_answers(sounder);
}

unsigned sounder_begin_round(struct sounder *sounder, size_t stuck_bytes, uint64_t since_ns,
			     uint64_t now_ns, size_t sizes[SOUNDER_SIZES_MAX])
{
	unsigned count = 0;

	if (sounder->stuck_since_ns != since_ns) {
		sounder->stuck_since_ns = since_ns;
		sounder->stalled_ns = SOUNDER_PATIENCE_NS;
		forget_answers(sounder);
	} else {
		sounder->stalled_ns += ROUND_NS;
	}
	sounder->news = PATH_STALLED;
	sounder->round_ns = now_ns + ROUND_NS;
	sounder->answered_rounds += sounder->was_answered;
	sounder->was_answered = false;
	if (sounder->answered_rounds >= CONVINCING_ROUNDS) {
		if (sounder->largest_bytes < stuck_bytes) {
			conclude(sounder, stuck_bytes, now_ns);
			return 0;
		}
		forget_answers(sounder);
	}
	sizes[count++] = SOUNDER_SMALLEST_BYTES;
	if (!sounder->answered_rounds)
		return count;
	/* Ascending, since the kernel would join a smaller one to a larger, and lose both. */
	for (size_t i = 0; i < ARRAY_COUNT(mtus); i++)
		if ((size_t)mtus[i] - LINK_IP_UDP_HEADER_BYTES < stuck_bytes)
			sizes[count++] = mtus[i] - LINK_IP_UDP_HEADER_BYTES;
	sizes[count++] = MAX(stuck_bytes, SOUNDER_SMALLEST_BYTES);
	return count;
}

void sounder_postpone_retry(struct sounder *sounder, uint64_t now_ns)
{
	sounder->retry_ns = now_ns + RETRY_NS;
}

void sounder_hear(struct sounder *sounder, size_t bytes)
{
	sounder->was_answered = true;
	sounder->is_check_open = false;
	sounder->largest_bytes = MAX(sounder->largest_bytes, MIN(bytes, sounder->limit_bytes));
	if (bytes < sounder->agreed_bytes || sounder->limit_bytes == sounder->agreed_bytes)
		return;
	sounder->news = PATH_WIDENED;
	sounder->limit_bytes = sounder->agreed_bytes;
	sounder->retry_ns = TIME_NEVER;
	forget_answers(sounder);
}
