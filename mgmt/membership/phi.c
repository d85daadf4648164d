#include "mgmt/membership/phi.h"

#include <math.h>

#define FADING 32 /* An interval counts for this fraction. */

void phi_hear(struct phi *phi, const struct phi_config *config, uint64_t now_ns)
{
	double error_ns = (double)(now_ns - phi->heard_ns) - phi->mean_ns;

	if (!phi->has_heard) {
		*phi = (struct phi){ .has_heard = true, .mean_ns = (double)config->interval_ns };
	} else if (!phi_suspects(phi, config, now_ns)) {
		/* An outage says nothing of the usual rhythm. */
		phi->mean_ns += error_ns / FADING;
		phi->variance += (error_ns * error_ns - phi->variance) / FADING;
	}
	phi->heard_ns = now_ns;
}

/* The normal distribution's tail, by a logistic curve. */
double phi_value(const struct phi *phi, const struct phi_config *config, uint64_t now_ns)
{
	double spread_ns = fmax(sqrt(phi->variance), (double)config->spread_min_ns);
	double late_ns = (double)(now_ns - phi->heard_ns) - phi->mean_ns - (double)config->pause_ns;
	double y = late_ns / spread_ns;

	return phi->has_heard ? log10(1 + exp(y * (1.5976 + 0.070566 * y * y))) : 0;
}
