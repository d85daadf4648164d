/* The names of reasons, and the sum of the workers' counters. */
#include <brant/ledger.h>

#include "actors/host.h"

#define REASON_WORDS(number, id, name, help) [number] = { name, help },
static const struct {
	const char *name;
	const char *text;
} reasons[BRANT_REASON_LIMIT] = { BRANT_REASONS(REASON_WORDS) };

const char *brant_reason_name(brant_reason reason)
{
	return (unsigned)reason < BRANT_REASON_LIMIT ? reasons[reason].name : NULL;
}

const char *brant_reason_text(brant_reason reason)
{
	return (unsigned)reason < BRANT_REASON_LIMIT ? reasons[reason].text : NULL;
}

static void add_tally(brant_ledger *ledger, const struct tally *tally)
{
	ledger->sent += counter_read(&tally->sent);
	ledger->received += counter_read(&tally->received);
	ledger->handled += counter_read(&tally->handled);
	ledger->transmitted += counter_read(&tally->transmitted);
	ledger->unconfirmed += counter_read(&tally->unconfirmed);
	ledger->in_flight += counter_read(&tally->lane_in) - counter_read(&tally->lane_out) +
			     counter_read(&tally->queued);
	for (unsigned i = 0; i < BRANT_REASON_LIMIT; i++) {
		ledger->dead_letters[i] += counter_read(&tally->dead_letters[i]);
		ledger->refused[i] += counter_read(&tally->refused[i]);
	}
}

void brant_ledger_read_sized(brant_system *system, brant_ledger *ledger, size_t size)
{
	brant_ledger sum = { 0 };

	for (unsigned i = 0; i < system_host_count(system); i++)
		add_tally(&sum, &system->hosts[i]->tally);
	/* A consumer that was read after its producer can seem to be ahead of it. */
	if ((int64_t)sum.in_flight < 0)
		sum.in_flight = 0;
	memset(ledger, 0, size);
	memcpy(ledger, &sum, MIN(size, sizeof(sum)));
}

bool brant_ledger_balances(const brant_ledger *ledger)
{
	uint64_t ended =
		ledger->handled + ledger->transmitted + ledger->unconfirmed + ledger->in_flight;

	for (unsigned i = 0; i < BRANT_REASON_LIMIT; i++)
		ended += ledger->dead_letters[i];
	return ledger->sent + ledger->received == ended;
}
