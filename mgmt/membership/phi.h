/* The phi-accrual failure detector: how unlikely it is that a peer's next beat is still to come. */
#ifndef MGMT_MEMBERSHIP_PHI_H
#define MGMT_MEMBERSHIP_PHI_H

#include "dataplane/clock.h"

struct phi_config {
	uint64_t interval_ns; /* What is expected before any has been timed. */
	uint64_t pause_ns;    /* Silence that costs nothing. */
	uint64_t spread_min_ns;
	double threshold;
};

/** Zero has heard nothing. Old intervals fade, so that it needs no history. */
struct phi {
	bool has_heard;
	uint64_t heard_ns;
	double mean_ns;
	double variance;
};

void phi_hear(struct phi *phi, const struct phi_config *config, uint64_t now_ns);
/** Minus the decimal logarithm of that chance; 0 before any beat. */
double phi_value(const struct phi *phi, const struct phi_config *config, uint64_t now_ns);

static inline bool phi_suspects(const struct phi *phi, const struct phi_config *config,
				uint64_t now_ns)
{
	return now_ns - phi->heard_ns > config->pause_ns &&
	       phi_value(phi, config, now_ns) > config->threshold;
}

#endif
