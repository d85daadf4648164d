#include "actors/spawning/dismissal.h"

#include "actors/life/lifecycle.h"
#include "actors/messaging/dead_letter.h"
#include "actors/messaging/deliver.h"
#include "actors/messaging/signal.h"
#include "actors/spawning/catalogue.h"
#include "actors/spawning/nursery.h"

bool dismissal_send(struct host *host, uint32_t slot, brant_ref actor, struct dismissal dismissal,
		    enum need need)
{
	return signal_send_from(host, slot == SLOT_NONE ? host_nobody(host) : host_ref(host, slot),
				actor, SIGNAL_DISMISS, &dismissal, sizeof(dismissal), need);
}

static bool is_permitted(struct host *host, uint32_t slot, const struct parcel *signal)
{
	return !actor_is_guardian(host, slot) &&
	       (host->system->config.peers_may_stop ||
		brant_ref_equal(catalogue_owner(host->system, signal->to),
				owner_for(signal->sender)));
}

void dismissal_receive(struct host *host, uint32_t slot, const struct parcel *signal)
{
	const struct dismissal *dismissal = signal->data;
	struct parcel pill = { .to = signal->to,
			       .is_owed = true,
			       .sender = signal->sender,
			       BRANT_BODY(brant_poison_pill) };

	if (signal->size < sizeof(*dismissal))
		return;
	if (!is_permitted(host, slot, signal)) {
		pill.receipt = dismissal->receipt;
		counter_add(&host->tally.sent, 1);
		dead_letter(host, &pill, BRANT_REASON_NOT_PERMITTED);
	} else if (dismissal->is_gentle) {
		counter_add(&host->tally.sent, 1);
		deliver_here(host, &pill, 0, NEED_PROMISED);
	} else {
		actor_stop(host, slot);
	}
}
