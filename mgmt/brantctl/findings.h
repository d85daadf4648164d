/* The incidents of several nodes, in time order, with names for their refs and with their causes.
 */
#ifndef MGMT_BRANTCTL_FINDINGS_H
#define MGMT_BRANTCTL_FINDINGS_H

#include <jansson.h>

#include <brant/ledger.h>

#include "actors/diagnosis/incident.h"
#include "mgmt/brantctl/watching.h"
#include "mgmt/control/json.h"

#define NO_WORKER (-1)
#define WORDS_BYTES 2048

/** A node that was asked, or that one of those has lost. */
struct witness {
	const char *name;
	const char *address;
	json_t *answer; /* NULL if it was silent. */
};

/** An actor that an incident involves. Texts are empty where they are not known. */
struct party {
	const char *path;
	const char *ref; /* Its made-up name, or "ask". */
	const char *incarnation;
	const struct witness *node; /* Or NULL. */
	int worker;
};

struct finding {
	json_t *row; /* As describe_incident() made it. */
	const struct witness *witness;
	enum incident_kind kind; /* Like the reason, 0 if this version does not know it. */
	brant_reason reason;
	int64_t first_us;
	int64_t last_us;
	int64_t length_ms; /* -1 if there is none. */
	int worker;
	bool is_routine;
	struct party target;
	struct party sender;
	const struct finding *cause; /* Or NULL. */
	bool is_direct;              /* It names the command's target. */
	bool is_shown;
};

struct findings {
	struct witness *witnesses;
	size_t witness_count;
	struct finding *items;
	size_t count;
};

/* findings.c */

/** Read a canvass's @p rows, which it borrows. @return false without memory. Close it anyway. */
bool findings_open(struct findings *findings, json_t *rows);
void findings_close(struct findings *findings);
/** The node that @p path names, if it does and that is a witness. */
const struct witness *findings_node_of(const struct findings *findings, const char *path);

static inline const char *finding_text(const struct finding *finding, const char *key)
{
	return text_at(finding->row, key);
}

static inline int64_t finding_number(const struct finding *finding, const char *key)
{
	return integer_at(finding->row, key);
}

static inline bool finding_is(const struct finding *finding, const char *key)
{
	return flag_at(finding->row, key);
}

/* causes.c */

/** Give each finding its cause, and show those that bear on @p target, or with NULL all. */
void findings_explain(struct findings *findings, const char *target);
bool party_is_entity(const struct party *party);

/* wording.c. Each writes text that may hold anything that a node sent. */

/** A target for other commands, or a few words; empty for nobody. */
const char *word_party(const struct finding *finding, const struct party *party,
		       char words[WORDS_BYTES]);
const char *word_event(const struct finding *finding, char words[WORDS_BYTES]);
/** Empty if the event says it all. */
const char *word_cause(const struct finding *finding, char words[WORDS_BYTES]);
/** Such as "2026-01-05T09:30:12.345Z". */
const char *word_time(int64_t time_us, char words[WORDS_BYTES]);
/** As a JSON string, or null if @p words is empty. */
json_t *json_words(const char *words);
/** Print a line, with '?' for what a terminal would act on. */
void print_safely(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* remedies.c. Each gives static text, which is empty if there is nothing to say. */

const char *meaning_of_reason(brant_reason reason);
const char *remedy_for_reason(brant_reason reason);
const char *remedy_for(const struct finding *finding);
/** @return None if this version does not know it. */
brant_reason reason_by_name(const char *name);

#endif
