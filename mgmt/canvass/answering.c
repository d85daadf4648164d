/* The end of a canvass that is asked. */
#include "dataplane/clock.h"
#include "mgmt/canvass/state.h"
#include "mgmt/control/json.h"

#define SHELF_LIFE_NS BRANT_SECONDS(5)
#define TOPIC_ROW(name) { #name, answer_##name },

static const struct {
	const char *name;
	topic_answerer *answer;
} topics[] = { TOPICS(TOPIC_ROW) };

static json_t *refusal(const char *word)
{
	return json_pack("{s:s}", "error", word);
}

json_t *answering_reply(brant_node *node, brant_ctx *ctx, const json_t *request)
{
	const char *topic = text_at(request, "topic");
	const json_t *question = json_object_get(request, "question");

	for (size_t i = 0; i < ARRAY_COUNT(topics); i++)
		if (!strcmp(topics[i].name, topic))
			return json_pack("{s:o}", "answer", topics[i].answer(node, ctx, question))
				       ?: refusal("no_memory");
	return refusal("unknown_topic");
}

static void clear(struct shelf *shelf)
{
	free(shelf->answer);
	*shelf = (struct shelf){ 0 };
}

/* A new id takes the shelf that has been idle longest. */
static struct shelf *find_shelf(brant_node *node, uint64_t id)
{
	struct shelf *shelves = node->canvassing->shelves, *idlest = shelves;

	for (struct shelf *at = shelves; at < shelves + SHELVES; at++) {
		if (at->ticket && at->id == id)
			return at;
		idlest = at->used_ns < idlest->used_ns ? at : idlest;
	}
	clear(idlest);
	idlest->id = id;
	node_random(node, &idlest->ticket, sizeof(idlest->ticket));
	idlest->ticket |= 1;
	return idlest;
}

static void stock(brant_node *node, struct shelf *shelf, const struct note *question)
{
	json_t *request = json_loadb(question->bytes, question->size, 0, NULL);
	json_t *reply = answering_reply(node, node->canvassing->ctx, request);

	shelf->answer = json_dumps(reply, JSON_COMPACT);
	if (shelf->answer && strlen(shelf->answer) > CANVASS_ANSWER_MAX_BYTES) {
		free(shelf->answer);
		shelf->answer = strdup("{\"error\":\"too_large\"}");
	}
	if (shelf->answer)
		shelf->size = strlen(shelf->answer);
	else
		clear(shelf); /* So that it is not answered twice. */
	json_decref(reply);
	json_decref(request);
}

void answering_receive(brant_node *node, struct net_address from, const struct note *note,
		       uint64_t now_ns)
{
	struct shelf *shelf = find_shelf(node, note->id);
	size_t at = note->offset;

	shelf->used_ns = now_ns;
	if (note->ticket != shelf->ticket) {
		note_send(node, from,
			  (struct note){ NOTE_TICKET, .id = note->id, .ticket = shelf->ticket });
		return;
	}
	if (!shelf->answer && node->canvassing->ctx && atomic_load(&node->phase) != NODE_STARTING)
		stock(node, shelf, note);
	for (unsigned i = 0; i < PIECES_AT_ONCE && at < shelf->size; i++, at += PIECE_BYTES)
		note_send(node, from,
			  (struct note){ NOTE_PIECE, at, note->id, .total = shelf->size,
					 .bytes = shelf->answer + at,
					 .size = MIN(PIECE_BYTES, shelf->size - at) });
}

uint64_t answering_tick(struct canvassing *canvassing, uint64_t now_ns)
{
	uint64_t due_ns = TIME_NEVER;

	for (struct shelf *at = canvassing->shelves; at < canvassing->shelves + SHELVES; at++)
		if (at->ticket && now_ns >= at->used_ns + SHELF_LIFE_NS)
			clear(at);
		else if (at->ticket)
			due_ns = MIN(due_ns, at->used_ns + SHELF_LIFE_NS);
	return due_ns;
}
