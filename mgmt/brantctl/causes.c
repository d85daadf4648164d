/* Which incident explains which, by place and time; and which bear on a target. */
#include <stdlib.h>

#include "actors/naming/path.h"
#include "dataplane/util.h"
#include "mgmt/brantctl/findings.h"

#define US_PER_MS 1000
#define SLACK_US (200 * US_PER_MS)        /* The watchdog's rounds, and the nodes' clocks. */
#define NOTICE_US (30 * 1000 * US_PER_MS) /* A dead link or node is noticed some time later. */

#define REASON(id) (UINT64_C(1) << BRANT_REASON_##id)
#define OF_DELAY (REASON(TIMEOUT) | REASON(LATE_REPLY) | REASON(CONGESTED))
#define OF_JOURNAL                                                                      \
	(REASON(WRITE_FAILED) | REASON(JOURNAL_UNAVAILABLE) | REASON(RECOVERY_FAILED) | \
	 REASON(STASH_FULL) | REASON(BUFFER_FULL))
#define OF_ABSENCE                                                                              \
	(REASON(CONNECTION_LOST) | REASON(GATED) | REASON(QUARANTINED) | REASON(UNKNOWN_NODE) | \
	 REASON(STALE_INCARNATION) | REASON(NO_OWNER) | REASON(NO_CONTACT))

static const char *local_part(const char *path)
{
	return strncmp(path, PATH_SCHEME, strlen(PATH_SCHEME)) != 0
		       ? path
		       : strchrnul(path + strlen(PATH_SCHEME), '/');
}

bool party_is_entity(const struct party *party)
{
	return !strncmp(local_part(party->path), SHARDED_PREFIX, strlen(SHARDED_PREFIX));
}

static bool is_one_of(const struct finding *finding, uint64_t reasons)
{
	return reasons >> finding->reason & 1;
}

/* How far apart they are in time; 0 if they overlap. A timeout began when its ask did. */
static int64_t gap_us(const struct finding *cause, const struct finding *symptom)
{
	int64_t began_us = symptom->first_us - MAX(symptom->length_ms, 0) * US_PER_MS;

	return MAX(MAX(cause->first_us - symptom->last_us, began_us - cause->last_us), 0);
}

static bool has_word(const char *text, const char *word)
{
	size_t size = strlen(word);

	for (const char *at = text; size && (at = strstr(at, word)); at++)
		if ((at == text || at[-1] == ' ') && strchr(" ,;:", at[size]))
			return true;
	return false;
}

/* The log writes "NAME at ADDRESS", and a name alone may be a common word. */
static bool mentions(const struct finding *line, const struct witness *node)
{
	const char *text = finding_text(line, "text");
	size_t size = strlen(node->name);

	for (const char *at = text; size && (at = strstr(at, node->name)); at++)
		if (at == text ? at[size] == ' ' : at[-1] == ' ' && !strncmp(at + size, " at ", 4))
			return true;
	return has_word(text, node->address);
}

static bool is_of_port(const struct finding *line)
{
	return !strcmp(line->sender.path, "port");
}

static bool is_bad_news(const struct finding *line)
{
	return !line->is_routine ||
	       (is_of_port(line) && has_word(finding_text(line, "text"), "is down"));
}

static bool is_on_path(const struct finding *line, const struct witness *from,
		       const struct witness *to)
{
	if (!to)
		return line->witness == from;
	return to != from && ((line->witness == from && (is_of_port(line) || mentions(line, to))) ||
			      (line->witness == to && (is_of_port(line) || mentions(line, from))));
}

static bool may_live_on(const struct party *party, const struct witness *node, int worker)
{
	return (party->node ? party->node == node : party_is_entity(party)) &&
	       (party->worker == NO_WORKER || worker == NO_WORKER || party->worker == worker);
}

static bool is_same_actor(const struct party *a, const struct party *b)
{
	if (*a->ref == '$' && *b->ref == '$')
		return !strcmp(a->ref, b->ref) && !strcmp(a->incarnation, b->incarnation);
	return *a->path && !strcmp(local_part(a->path), local_part(b->path)) &&
	       (a->node == b->node || !a->node || !b->node);
}

/* @return 0 if it is no cause of @p symptom, and otherwise more for a likelier one. */
static unsigned weigh(const struct finding *cause, const struct finding *symptom, int64_t apart_us)
{
	const struct party *target = &symptom->target;
	bool is_meanwhile = apart_us <= SLACK_US;
	bool is_there = may_live_on(target, cause->witness, NO_WORKER);

	switch (cause->kind) {
	case INCIDENT_CRASH:
	case INCIDENT_KILLED:
	case INCIDENT_STOP:
		return 7 * (is_there && cause->witness != symptom->witness &&
			    cause->first_us <= symptom->last_us + SLACK_US &&
			    (is_one_of(symptom, OF_ABSENCE) ||
			     (is_one_of(symptom, OF_DELAY) && is_meanwhile)));
	case INCIDENT_FAILURE:
	case INCIDENT_RESTART_LIMIT:
		return 6 * (is_meanwhile && is_one_of(symptom, OF_DELAY | REASON(STALE_REF)) &&
			    is_same_actor(target, &cause->target));
	case INCIDENT_STALL:
		return 5 *
		       (is_meanwhile && is_one_of(symptom, OF_DELAY | REASON(MAILBOX_FULL)) &&
			(may_live_on(target, cause->witness, cause->worker) ||
			 (cause->witness == symptom->witness && cause->worker == symptom->worker)));
	case INCIDENT_JOURNAL_SLOW:
	case INCIDENT_JOURNAL:
		return 4 * (!cause->is_routine && is_there &&
			    (is_one_of(symptom, OF_JOURNAL) ||
			     (is_meanwhile && is_one_of(symptom, OF_DELAY))));
	case INCIDENT_NETWORK:
		/* A link that was lost before an ask would have failed it at once. */
		return 3 * (is_bad_news(cause) &&
			    is_on_path(cause, symptom->witness, target->node) &&
			    (is_one_of(symptom, OF_ABSENCE) ||
			     (is_one_of(symptom, OF_DELAY) &&
			      (is_meanwhile || cause->first_us > symptom->last_us))));
	case INCIDENT_DEAD_LETTER:
		return symptom->reason == BRANT_REASON_TIMEOUT &&
		       cause->reason == BRANT_REASON_LATE_REPLY &&
		       is_same_actor(target, &cause->target) && is_meanwhile;
	default:
		return 0;
	}
}

static void find_cause(const struct findings *findings, struct finding *symptom)
{
	int64_t best_apart_us = 0;
	unsigned best = 0;

	for (const struct finding *at = findings->items; at < findings->items + findings->count;
	     at++) {
		int64_t apart_us = gap_us(at, symptom);
		unsigned weight = apart_us <= NOTICE_US ? weigh(at, symptom, apart_us) : 0;

		if (weight > best || (weight && weight == best && apart_us < best_apart_us)) {
			symptom->cause = at;
			best = weight;
			best_apart_us = apart_us;
		}
	}
}

/* The command's target as it is now on @p node: with a ref, if it lives there. */
static struct party resident_of(const struct witness *node)
{
	const json_t *ref = json_object_get(node->answer, "home_ref");

	return (struct party){
		.path = "",
		.ref = json_string_value(ref) ?: "",
		.incarnation = text_at(node->answer, "home_node"),
		.node = ref ? node : NULL,
		.worker = (int)integer_at(node->answer, "home_worker"),
	};
}

static bool is_resident(const struct party *party)
{
	struct party resident = party->node ? resident_of(party->node) : (struct party){ 0 };

	return resident.node && is_same_actor(party, &resident);
}

static bool names_target(const struct finding *finding, const char *target,
			 const struct witness *named)
{
	const char *role = finding_text(finding, "matches");
	const struct party *party = !strcmp(role, "sender") ? &finding->sender : &finding->target;
	bool has_node = local_part(target) != target;

	if (is_resident(&finding->target) || is_resident(&finding->sender))
		return true;
	if (named && strlen(local_part(target)) <= 1)
		return finding->witness == named || finding->target.node == named;
	/* A path that has been learnt from another node's incident is not in `matches`. */
	if (!*role && strcmp(local_part(party->path), local_part(target)) != 0)
		return false;
	return !has_node || !party->node || party->node == named;
}

static bool is_home(const struct witness *node, const struct witness *named)
{
	return node == named || resident_of(node).node;
}

/* Of a node that cannot speak for itself even routine news matters, such as its goodbye. */
static bool bears_on_node(const struct finding *line, const struct witness *node)
{
	return (is_bad_news(line) || !node->answer) &&
	       (line->witness == node || mentions(line, node));
}

/* Trouble where the target lives, whether or not anybody has complained of it. */
static bool surrounds_target(const struct findings *findings, const struct finding *finding,
			     const char *target, const struct witness *named)
{
	struct party resident = resident_of(finding->witness);

	switch (finding->kind) {
	case INCIDENT_STALL:
		return resident.node && resident.worker == finding->worker;
	case INCIDENT_JOURNAL_SLOW:
	case INCIDENT_JOURNAL:
		return party_is_entity(&(struct party){ .path = target });
	case INCIDENT_CRASH:
	case INCIDENT_KILLED:
	case INCIDENT_STOP:
		return is_home(finding->witness, named);
	case INCIDENT_NETWORK:
		for (size_t i = 0; i < findings->witness_count; i++)
			if (is_home(&findings->witnesses[i], named) &&
			    bears_on_node(finding, &findings->witnesses[i]))
				return true;
		return false;
	default:
		return finding_is(finding, "mixed");
	}
}

/* Only the node that has an actor knows its worker. */
static void adopt_worker(struct finding *finding)
{
	struct party *party = &finding->target;

	if (finding->is_direct && party->node && party->worker == NO_WORKER &&
	    resident_of(party->node).node && !strcmp(finding_text(finding, "matches"), "target"))
		party->worker = resident_of(party->node).worker;
}

void findings_explain(struct findings *findings, const char *target)
{
	const struct witness *named = target ? findings_node_of(findings, target) : NULL;

	for (struct finding *at = findings->items; at < findings->items + findings->count; at++) {
		at->is_direct = !target || names_target(at, target, named);
		at->is_shown |= at->is_direct || surrounds_target(findings, at, target, named);
		if (target && !strcmp(local_part(at->target.path), local_part(target)))
			adopt_worker(at);
		if (at->reason && at->is_direct)
			find_cause(findings, at);
		if (at->cause)
			findings->items[at->cause - findings->items].is_shown = true;
	}
}
