/* The end of a canvass that asks. */
#include <errno.h>
#include <stdio.h>

#include "dataplane/clock.h"
#include "mgmt/canvass/state.h"

#define REPEAT_NS BRANT_MS(100)
#define FETCHES_MAX 8 /* At once, so that the pieces do not crowd heartbeats out of the socket. */

struct respondent {
	char name[SYSTEM_NAME_MAX + 1];
	struct net_address address;
	json_t *reply; /* Once it is over. */
	bool is_over;
	bool is_fetching;
	uint64_t ticket;
	uint64_t heard_ns;
	uint64_t asked_ns;
	size_t asked_at;
	size_t size;
	size_t total;
	char *answer;
};

struct canvass {
	LIST_ENTRY(canvass) in_list;
	brant_node *node;
	struct canvass_plan plan;
	char *request;
	uint64_t first_id; /* Each respondent has the next. */
	unsigned open_count;
	unsigned fetch_count;
	unsigned count;
	struct respondent respondents[];
};

static void ask(struct canvass *canvass, struct respondent *respondent, uint64_t now_ns)
{
	respondent->asked_ns = now_ns;
	respondent->asked_at = respondent->size;
	note_send(canvass->node, respondent->address,
		  (struct note){ NOTE_QUESTION, respondent->size,
				 canvass->first_id + (respondent - canvass->respondents),
				 .ticket = respondent->is_fetching ? respondent->ticket : 0,
				 .bytes = canvass->request, .size = strlen(canvass->request) });
}

static void conclude(struct canvass *canvass, struct respondent *respondent, json_t *reply)
{
	free(respondent->answer);
	respondent->answer = NULL;
	respondent->reply = reply;
	respondent->is_over = true;
	canvass->fetch_count -= respondent->is_fetching;
	if (!--canvass->open_count && canvass->plan.done)
		canvass->plan.done(canvass->plan.argument);
}

static void give_up(struct canvass *canvass, struct respondent *respondent, const char *word)
{
	conclude(canvass, respondent, json_pack("{s:s}", "error", word));
}

static void add(struct canvass *canvass, const char *name, struct net_address address)
{
	struct respondent *respondent = &canvass->respondents[canvass->count];
	const char *only = canvass->plan.only;
	char text[NET_ADDRESS_TEXT_BYTES];

	if (only && strcmp(only, name) != 0 && strcmp(only, net_address_format(address, text)) != 0)
		return;
	for (const struct respondent *at = canvass->respondents; at < respondent; at++)
		if (!strcmp(at->name, name))
			return;
	snprintf(respondent->name, sizeof(respondent->name), "%s", name);
	respondent->address = address;
	respondent->heard_ns = clock_now_ns(canvass->node->platform->clock);
	canvass->open_count = ++canvass->count;
}

/* A peer that has lost its session may only have lost its data link. */
static struct canvass *create(brant_node *node, const struct canvass_plan *plan)
{
	const struct member_view *view = cluster_view(node->cluster);
	struct peer_status *peers = malloc(REMOTING_PEERS_MAX * sizeof(*peers));
	size_t peer_count = peers && node->remoting
				    ? remoting_read_peers(node->remoting, peers, REMOTING_PEERS_MAX)
				    : 0;
	struct canvass *canvass =
		peers ? calloc(1, sizeof(*canvass) + (1 + view->count + peer_count) *
							     sizeof(struct respondent))
		      : NULL;

	if (canvass) {
		canvass->node = node;
		canvass->plan = *plan;
		add(canvass, brant_system_name(node->system), cluster_address(node->cluster));
		for (const brant_member *at = view->members; at < view->members + view->count; at++)
			add(canvass, at->name, config_address(at->address));
		for (const struct peer_status *at = peers; at < peers + peer_count; at++)
			if (at->state == PEER_ACTIVE ||
			    (*at->name && (at->state == PEER_GATED || plan->only)))
				add(canvass, at->name, at->address);
	}
	free(peers);
	return canvass;
}

int canvass_start(brant_node *node, brant_ctx *ctx, const struct canvass_plan *plan,
		  struct canvass **started)
{
	json_t *request =
		json_pack("{s:s, s:o?}", "topic", plan->topic, "question", plan->question);
	char *text = json_dumps(request, JSON_COMPACT);
	struct canvass *canvass = text && canvassing_of(node) ? create(node, plan) : NULL;
	int rc = !canvass                                    ? -ENOMEM
		 : strlen(text) > CANVASS_QUESTION_MAX_BYTES ? -EMSGSIZE
		 : !canvass->count                           ? -ENOENT
							     : 0;

	*started = rc < 0 ? NULL : canvass;
	if (rc < 0) {
		free(canvass);
		free(text);
	} else {
		canvass->request = text;
		canvass->plan.timeout_ns = plan->timeout_ns ?: CANVASS_PATIENCE_NS;
		node_random(node, &canvass->first_id, sizeof(canvass->first_id));
		LIST_INSERT_HEAD(&node->canvassing->canvasses, canvass, in_list);
		if (!strcmp(canvass->respondents->name, brant_system_name(node->system)))
			conclude(canvass, canvass->respondents,
				 answering_reply(node, ctx, request));
		node_wake(node);
	}
	json_decref(request);
	return rc;
}

bool canvass_is_done(const struct canvass *canvass)
{
	return !canvass->open_count;
}

json_t *canvass_finish(struct canvass *canvass)
{
	json_t *rows = canvass ? json_array() : NULL;

	if (!canvass)
		return NULL;
	canvass->plan.done = NULL;
	for (struct respondent *at = canvass->respondents;
	     at < canvass->respondents + canvass->count; at++) {
		json_t *row = json_pack("{s:s}", "node", at->name);

		if (!at->is_over)
			give_up(canvass, at, "timeout");
		json_object_update_missing(row, at->reply);
		json_decref(at->reply);
		json_array_append_new(rows, row);
	}
	LIST_REMOVE(canvass, in_list);
	free(canvass->request);
	free(canvass);
	return rows;
}

static void read_answer(struct canvass *canvass, struct respondent *respondent)
{
	json_t *reply = json_loadb(respondent->answer, respondent->size, 0, NULL);

	if (json_object_get(reply, "answer") || json_is_string(json_object_get(reply, "error"))) {
		conclude(canvass, respondent, reply);
		return;
	}
	json_decref(reply);
	give_up(canvass, respondent, "malformed");
}

static void take_piece(struct canvass *canvass, struct respondent *respondent,
		       const struct note *piece, uint64_t now_ns)
{
	if (!respondent->is_fetching || piece->offset != respondent->size || !piece->size ||
	    piece->total > CANVASS_ANSWER_MAX_BYTES || piece->offset + piece->size > piece->total ||
	    (respondent->answer && piece->total != respondent->total))
		return;
	respondent->total = piece->total;
	respondent->answer = respondent->answer ?: malloc(piece->total);
	if (!respondent->answer) {
		give_up(canvass, respondent, "no_memory");
		return;
	}
	memcpy(respondent->answer + respondent->size, piece->bytes, piece->size);
	respondent->size += piece->size;
	respondent->heard_ns = now_ns;
	if (respondent->size == respondent->total)
		read_answer(canvass, respondent);
	else if (respondent->size - respondent->asked_at >= PIECES_AT_ONCE * PIECE_BYTES)
		ask(canvass, respondent, now_ns);
}

static void take_ticket(struct canvass *canvass, struct respondent *respondent, uint64_t ticket,
			uint64_t now_ns)
{
	if (!respondent->is_fetching) {
		respondent->ticket = ticket;
		respondent->heard_ns = now_ns;
	} else if (ticket != respondent->ticket) {
		give_up(canvass, respondent, "busy"); /* It has had to drop the answer. */
	}
}

void asking_receive(struct canvassing *canvassing, const struct note *note, uint64_t now_ns)
{
	struct canvass *canvass;
	struct respondent *respondent;

	LIST_FOREACH(canvass, &canvassing->canvasses, in_list)
		if (note->id - canvass->first_id < canvass->count)
			break;
	respondent = canvass ? &canvass->respondents[note->id - canvass->first_id] : NULL;
	if (!respondent || respondent->is_over)
		return;
	if (note->kind == NOTE_TICKET)
		take_ticket(canvass, respondent, note->ticket, now_ns);
	else if (note->kind == NOTE_PIECE)
		take_piece(canvass, respondent, note, now_ns);
}

static void pursue(struct canvass *canvass, struct respondent *respondent, uint64_t now_ns)
{
	if (now_ns >= respondent->heard_ns + canvass->plan.timeout_ns) {
		give_up(canvass, respondent, "timeout");
	} else if (respondent->ticket && !respondent->is_fetching &&
		   canvass->fetch_count < FETCHES_MAX) {
		respondent->is_fetching = true;
		canvass->fetch_count++;
		ask(canvass, respondent, now_ns);
	} else if (!respondent->asked_ns || now_ns >= respondent->asked_ns + REPEAT_NS) {
		ask(canvass, respondent, now_ns);
	}
}

uint64_t asking_tick(struct canvassing *canvassing, uint64_t now_ns)
{
	uint64_t due_ns = TIME_NEVER;
	struct canvass *canvass;

	LIST_FOREACH(canvass, &canvassing->canvasses, in_list) {
		for (struct respondent *at = canvass->respondents;
		     at < canvass->respondents + canvass->count; at++) {
			if (!at->is_over)
				pursue(canvass, at, now_ns);
			if (!at->is_over)
				due_ns = MIN(due_ns, at->asked_ns + REPEAT_NS);
		}
	}
	return due_ns;
}
