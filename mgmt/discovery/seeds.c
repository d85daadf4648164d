#include "mgmt/discovery/seeds.h"

#include <ares.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "dataplane/error.h"
#include "mgmt/discovery/resolver.h"
#include "remoting/directory.h"

#define SOURCE "seeds"
#define RETRY_SHARE 4 /* Of the bounds on a TTL. */

struct entry {
	struct seeds *seeds;
	struct seed seed;
	uv_timer_t timer;
	struct resolver *resolver; /* While a lookup runs. */
	uint64_t retry_ns;         /* The last wait after a failure; 0 after a success. */
	uint64_t logged;           /* A bit for each c-ares code since the last success. */

	bool is_whole;
	struct address_set good;    /* The last answer with no failure. */
	struct address_set partial; /* A later one in which only some SRV targets resolved. */
};

struct seeds {
	struct seeds_config config;
	uv_timer_t start;
	unsigned open_timers;
	struct address_set fixed;
	struct address_set published;
	bool is_complete;
	unsigned entry_count;
	struct entry entries[];
};

static void publish(struct seeds *seeds)
{
	struct address_set all = seeds->fixed;
	bool is_complete = true, is_same;

	for (unsigned i = 0; i < seeds->entry_count; i++) {
		address_set_merge(&all, &seeds->entries[i].good);
		address_set_merge(&all, &seeds->entries[i].partial);
		is_complete &= seeds->entries[i].is_whole;
	}
	is_complete &= !all.has_overflowed;
	if (all.has_overflowed && !seeds->published.has_overflowed)
		log_write(seeds->config.log, BRANT_WARNING, SOURCE,
			  "the seeds come to more than %d addresses, so this node can join a "
			  "cluster but not found one; use a name that lists fewer nodes",
			  SEEDS_MAX);
	is_same = is_complete == seeds->is_complete && all.count == seeds->published.count &&
		  !memcmp(all.keys, seeds->published.keys, all.count * sizeof(all.keys[0]));
	seeds->published = all;
	seeds->is_complete = is_complete;
	if (!is_same && (all.count || is_complete))
		seeds->config.changed(seeds->config.argument, all.keys, all.count, is_complete);
}

static const char *explain(int status, bool is_service)
{
	switch (status) {
	case ARES_ENOTFOUND:
		return "there is no such name (NXDOMAIN); check its spelling and the search "
		       "domains";
	case ARES_ENODATA:
		return is_service ? "the answer is empty; give the name SRV records"
				  : "the answer is empty; give the name A records";
	case ARES_ETIMEOUT:
		return "the query timed out; check that the name servers can be reached";
	case ARES_ECONNREFUSED: /* Also for SERVFAIL and REFUSED. */
		return "the name servers are down, failed or refused the query; check them";
	case ARES_EBADSTR:
		return "the list of name servers is malformed; write IP[:PORT], with commas "
		       "between";
	default:
		return ares_strerror(status);
	}
}

static void log_failure(struct entry *entry, const struct answer *answer)
{
	uint64_t bit = UINT64_C(1) << (answer->status % 64);
	bool is_target = *answer->culprit;

	if (entry->logged & bit)
		return;
	entry->logged |= bit;
	log_write(entry->seeds->config.log, BRANT_WARNING, SOURCE, "cannot resolve %s%s%s: %s. %s",
		  answer->culprit, is_target ? ", a target of " : "", entry->seed.name,
		  explain(answer->status, entry->seed.kind == SEED_SERVICE && !is_target),
		  entry->good.count ? "Its last addresses stay in use" : "Trying again");
}

/** @return How long until the next lookup. */
static uint64_t take_failure(struct entry *entry, const struct answer *answer)
{
	const struct seeds_config *config = &entry->seeds->config;

	log_failure(entry, answer);
	if (*answer->culprit) {
		entry->is_whole = false;
		if (answer->addresses.count)
			entry->partial = answer->addresses;
	}
	entry->retry_ns = MIN(MAX(2 * entry->retry_ns, config->refresh_min_ns / RETRY_SHARE),
			      config->refresh_max_ns / RETRY_SHARE);
	return entry->retry_ns;
}

/** @return How long until the next lookup. */
static uint64_t take_success(struct entry *entry, const struct answer *answer)
{
	const struct seeds_config *config = &entry->seeds->config;

	if (entry->logged)
		log_write(config->log, BRANT_INFO, SOURCE, "%s resolves now", entry->seed.name);
	entry->logged = 0;
	entry->retry_ns = 0;
	entry->is_whole = true;
	entry->good = answer->addresses;
	entry->partial = (struct address_set){ 0 };
	return MIN(MAX(BRANT_SECONDS(answer->ttl_seconds), config->refresh_min_ns),
		   config->refresh_max_ns);
}

static void look_up(uv_timer_t *timer);

static void on_answer(void *argument, const struct answer *answer)
{
	struct entry *entry = argument;
	uint64_t wait_ns = answer->status == ARES_SUCCESS ? take_success(entry, answer)
							  : take_failure(entry, answer);

	entry->resolver = NULL;
	uv_timer_start(&entry->timer, look_up, MAX(wait_ns / BRANT_MS(1), 1), 0);
	publish(entry->seeds);
}

static void look_up(uv_timer_t *timer)
{
	struct entry *entry = CONTAINER_OF(timer, struct entry, timer);

	entry->resolver = resolver_start(&entry->seeds->config, &entry->seed, on_answer, entry);
	if (!entry->resolver)
		on_answer(entry, &(struct answer){ .status = ARES_ENOMEM });
}

static void on_start(uv_timer_t *timer)
{
	publish(timer->data);
}

static int add_seed(struct seeds *seeds, const char *text, brant_error *error)
{
	struct seed seed;
	const char *advice = seed_parse(text, &seed);

	if (advice)
		return error_set(error, -EINVAL, "bad seed '%.80s': %s", text, advice);
	if (seed.kind == SEED_ADDRESS)
		address_set_add(&seeds->fixed, address_key(seed.address));
	else
		seeds->entries[seeds->entry_count++] =
			(struct entry){ .seeds = seeds, .seed = seed };
	return 0;
}

static void open_timer(struct seeds *seeds, uv_timer_t *timer, uv_timer_cb first)
{
	uv_timer_init(seeds->config.loop, timer);
	timer->data = seeds;
	seeds->open_timers++;
	uv_timer_start(timer, first, 0, 0);
}

int seeds_open(const struct seeds_config *config, struct seeds **seeds, brant_error *error)
{
	struct seeds *opened;

	if (config->count > SEEDS_MAX)
		return error_set(error, -EINVAL, "there are %u seeds; list at most %d",
				 config->count, SEEDS_MAX);
	opened = calloc(1, sizeof(*opened) + config->count * sizeof(opened->entries[0]));
	if (!opened)
		return error_set(error, -ENOMEM, "no memory for the seeds");
	for (unsigned i = 0; i < config->count; i++) {
		int rc = add_seed(opened, config->texts[i], error);

		if (rc < 0) {
			free(opened);
			return rc;
		}
	}
	opened->config = *config;
	if (!config->timeout_ns)
		opened->config.timeout_ns = SEEDS_DEFAULT_TIMEOUT_NS;
	if (!config->refresh_min_ns)
		opened->config.refresh_min_ns = SEEDS_DEFAULT_REFRESH_MIN_NS;
	if (!config->refresh_max_ns)
		opened->config.refresh_max_ns = SEEDS_DEFAULT_REFRESH_MAX_NS;
	open_timer(opened, &opened->start, on_start);
	for (unsigned i = 0; i < opened->entry_count; i++)
		open_timer(opened, &opened->entries[i].timer, look_up);
	*seeds = opened;
	return 0;
}

static void on_timer_closed(uv_handle_t *timer)
{
	struct seeds *seeds = timer->data;

	if (--seeds->open_timers == 0)
		free(seeds);
}

void seeds_close(struct seeds *seeds)
{
	if (!seeds)
		return;
	for (unsigned i = 0; i < seeds->entry_count; i++) {
		if (seeds->entries[i].resolver)
			resolver_cancel(seeds->entries[i].resolver);
		uv_close((uv_handle_t *)&seeds->entries[i].timer, on_timer_closed);
	}
	uv_close((uv_handle_t *)&seeds->start, on_timer_closed);
}
