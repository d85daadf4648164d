#include "mgmt/brantctl/findings.h"

#include <stdio.h>
#include <stdlib.h>

#include "actors/naming/path.h"
#include "dataplane/util.h"

#define KEY_BYTES 96
#define NUMBER_MAX (INT64_MAX >> 12) /* So that no sum or change of unit overflows. */

static int64_t number_of(const json_t *object, const char *key, int64_t most)
{
	const json_t *value = json_object_get(object, key);

	return value ? MIN(MAX(json_integer_value(value), 0), most) : -1;
}

static enum incident_kind kind_by_name(const char *name)
{
#define AS_NAME(number, id, name) [number] = (name),
	static const char *const names[] = { INCIDENT_KINDS(AS_NAME) };

	for (size_t i = 1; i < ARRAY_COUNT(names); i++)
		if (!strcmp(names[i], name))
			return i;
	return 0;
}

static struct party read_party(const json_t *row, const char *role)
{
	char ref[KEY_BYTES], node[KEY_BYTES], worker[KEY_BYTES];

	snprintf(ref, sizeof(ref), "%s_ref", role);
	snprintf(node, sizeof(node), "%s_node", role);
	snprintf(worker, sizeof(worker), "%s_worker", role);
	return (struct party){ text_at(row, role), text_at(row, ref), text_at(row, node), NULL,
			       (int)number_of(row, worker, UINT16_MAX) };
}

static struct finding read_finding(json_t *row, const struct witness *witness)
{
	return (struct finding){
		.row = row,
		.witness = witness,
		.kind = kind_by_name(text_at(row, "kind")),
		.reason = reason_by_name(text_at(row, "reason")),
		.first_us = number_of(row, "first_us", NUMBER_MAX),
		.last_us = number_of(row, "last_us", NUMBER_MAX),
		.length_ms = number_of(row, "length_ms", NUMBER_MAX),
		.worker = (int)number_of(row, "worker", UINT16_MAX),
		.is_routine = flag_at(row, "routine"),
		.target = read_party(row, "target"),
		.sender = read_party(row, "sender"),
	};
}

const struct witness *findings_node_of(const struct findings *findings, const char *path)
{
	size_t size;

	if (strncmp(path, PATH_SCHEME, strlen(PATH_SCHEME)) != 0)
		return NULL;
	path += strlen(PATH_SCHEME);
	size = strcspn(path, "/");
	for (const struct witness *at = findings->witnesses;
	     at < findings->witnesses + findings->witness_count; at++)
		if ((!strncmp(at->name, path, size) && !at->name[size]) ||
		    (!strncmp(at->address, path, size) && !at->address[size]))
			return at;
	return NULL;
}

/* @return NULL unless it has an actor's ref. */
static const char *key_of(const struct party *party, char key[KEY_BYTES])
{
	snprintf(key, KEY_BYTES, "%s%s", party->incarnation, party->ref);
	return *party->ref == '$' ? key : NULL;
}

/* @p index maps an incarnation to a witness's number, and a ref to a finding's text for it. */
static void learn(json_t *index, const struct findings *findings, const struct finding *finding)
{
	const struct party *parties[] = { &finding->target, &finding->sender };
	char key[KEY_BYTES];

	json_object_set_new(index, finding_text(finding, "incarnation"),
			    json_integer(finding->witness - findings->witnesses));
	for (size_t i = 0; i < ARRAY_COUNT(parties); i++)
		if (*parties[i]->path == '/' && key_of(parties[i], key))
			json_object_set(index, key,
					json_object_get(finding->row, i ? "sender" : "target"));
}

/* On its way to another node a path has lost that node's name. */
static bool may_be_elsewhere(const struct finding *finding)
{
	return finding->reason == BRANT_REASON_CONNECTION_LOST ||
	       finding->reason == BRANT_REASON_GATED ||
	       finding->reason == BRANT_REASON_QUARANTINED ||
	       finding->reason == BRANT_REASON_UNKNOWN_NODE;
}

static void place(const json_t *index, const struct findings *findings,
		  const struct finding *finding, struct party *party)
{
	const json_t *number =
		*party->incarnation ? json_object_get(index, party->incarnation) : NULL;
	char key[KEY_BYTES];

	party->node = findings_node_of(findings, party->path);
	if (!party->node && json_is_integer(number))
		party->node = &findings->witnesses[json_integer_value(number)];
	else if (*party->path == '/' && !*party->incarnation && !party_is_entity(party) &&
		 !may_be_elsewhere(finding))
		party->node = finding->witness;
	if (!*party->path && key_of(party, key))
		party->path = text_at(index, key);
}

static int compare_times(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	return COMPARE(a->first_us, b->first_us)
		       ?: COMPARE(finding_number(a, "serial"), finding_number(b, "serial"));
}

static void read_witness(struct findings *findings, json_t *index, const json_t *given)
{
	struct witness *witness = &findings->witnesses[findings->witness_count];
	json_t *answer = json_object_get(given, "answer"), *row;
	size_t i;

	*witness = (struct witness){ text_at(given, "node"), text_at(answer, "address"), answer };
	json_object_set_new(index, text_at(answer, "incarnation"),
			    json_integer((json_int_t)findings->witness_count++));
	json_array_foreach(json_object_get(answer, "incidents"), i, row) {
		findings->items[findings->count] = read_finding(row, witness);
		learn(index, findings, &findings->items[findings->count++]);
	}
}

/* A node that has gone is not asked, yet others' incidents are about it. */
static void add_lost(struct findings *findings, json_t *index, json_t *lost)
{
	const char *incarnation;
	json_t *value;

	json_object_foreach(lost, incarnation, value) {
		const char *name = json_string_value(value) ?: "";
		size_t at = 0;

		while (at < findings->witness_count &&
		       strcmp(findings->witnesses[at].name, name) != 0)
			at++;
		if (at == findings->witness_count)
			findings->witnesses[findings->witness_count++] =
				(struct witness){ .name = name, .address = "" };
		set_integer(index, incarnation, (json_int_t)at);
	}
}

bool findings_open(struct findings *findings, json_t *rows)
{
	size_t count = 0, node_count = 0, i;
	json_t *index, *row;

	json_array_foreach(rows, i, row) {
		count += json_array_size(answer_member(row, "incidents"));
		node_count += 1 + json_object_size(answer_member(row, "lost"));
	}
	*findings = (struct findings){
		.witnesses = calloc(node_count + 1, sizeof(struct witness)),
		.items = calloc(count + 1, sizeof(struct finding)),
	};
	if (!findings->witnesses || !findings->items)
		return false;
	index = json_object();
	json_array_foreach(rows, i, row)
		read_witness(findings, index, row);
	json_array_foreach(rows, i, row)
		add_lost(findings, index, answer_member(row, "lost"));
	for (struct finding *at = findings->items; at < findings->items + findings->count; at++) {
		place(index, findings, at, &at->target);
		place(index, findings, at, &at->sender);
	}
	json_decref(index);
	qsort(findings->items, findings->count, sizeof(struct finding), compare_times);
	return true;
}

void findings_close(struct findings *findings)
{
	free(findings->witnesses);
	free(findings->items);
}
