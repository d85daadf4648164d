/* What is remembered of incarnations that were quarantined, replaced or sought in vain. */
#include "remoting/handshake/state.h"

/* Tells which entry of which ring a fate belongs to. Never 0, which is for a peer's own. */
static uint64_t serial_of(enum fate_kind kind, uint64_t position)
{
	return 1 + position * FATE_KINDS + kind;
}

bool fates_record(struct handshake *handshake, enum fate_kind kind, uint64_t incarnation,
		  struct fate fate)
{
	struct directory *directory = handshake->config.directory;
	struct fate_ring *ring = &handshake->rings[kind];
	uint64_t *entry = &ring->incarnations[ring->count % REMOTING_QUARANTINES_MAX];

	fate.serial = serial_of(kind, ring->count);
	if (!directory_put_fate(directory, incarnation, &fate))
		return false;
	if (ring->count >= REMOTING_QUARANTINES_MAX &&
	    directory_fate(directory, *entry).serial ==
		    serial_of(kind, ring->count - REMOTING_QUARANTINES_MAX))
		directory_remove_fate(directory, *entry);
	*entry = incarnation;
	ring->count++;
	return true;
}

void fates_replace(struct handshake *handshake, uint64_t incarnation)
{
	struct directory *directory = handshake->config.directory;
	const struct fate last = directory_fate(directory, incarnation);
	struct fate fate = { BRANT_REASON_STALE_INCARNATION,
			     .until_ns = time_after(handshake->now_ns,
						    handshake->config.node.quarantine_ns) };
	bool was_named = last.reason == BRANT_REASON_QUARANTINED;

	if (was_named)
		fate.until_ns = MAX(fate.until_ns, last.until_ns);
	if (!fates_record(handshake, was_named ? FATE_NAMED : FATE_REPLACED, incarnation, fate) &&
	    !was_named)
		directory_remove_fate(directory, incarnation);
}

/* What a search has found is hearsay, and shuts nobody out. */
bool fates_is_quarantined(const struct handshake *handshake, uint64_t incarnation)
{
	const struct fate fate = directory_fate(handshake->config.directory, incarnation);

	return handshake->now_ns < fate.until_ns && !fate.is_hearsay;
}
