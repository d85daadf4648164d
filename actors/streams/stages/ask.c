#include <stdio.h>
#include <sys/queue.h>

#include <brant/asking.h>

#include "actors/naming/path.h"
#include "actors/streams/stages/mail.h"

#define DEFAULT_LIMIT 16
#define DEFAULT_TIMEOUT_NS BRANT_SECONDS(5)
#define ID_MAX 512
#define TYPE_NAME_MAX 63

struct question {
	TAILQ_ENTRY(question) in_open;
	STAILQ_ENTRY(question) in_list; /* Of the spare ones, or of the answered if unordered. */
	uint64_t number;                /* Of its element. */
	brant_item reply;
	bool is_awaited;
};

struct asker {
	brant_ask_options given; /* With an entity type, `path` is that type's. */
	size_t input_size;
	struct question *questions; /* An ask's tag is its index, from 1. */
	TAILQ_HEAD(, question) open;
	STAILQ_HEAD(, question) spare;
	STAILQ_HEAD(, question) answered;
	uint64_t asked;
	uint64_t give_up_ns; /* While sends are refused. */
	bool is_doomed;      /* A reply that will fail the stream has come. */
};

static void asker_start(brant_stage *stage, void *state)
{
	struct asker *self = state;

	(void)stage;
	TAILQ_INIT(&self->open);
	STAILQ_INIT(&self->spare);
	STAILQ_INIT(&self->answered);
	for (unsigned i = 0; i < self->given.limit; i++)
		STAILQ_INSERT_TAIL(&self->spare, &self->questions[i], in_list);
}

static void asker_stop(brant_stage *stage, void *state, const brant_stream_fault *fault)
{
	struct asker *self = state;
	struct question *question;

	(void)fault;
	TAILQ_FOREACH(question, &self->open, in_open)
		brant_item_release(stage, &question->reply);
}

static bool is_fit(const struct asker *self, const brant_item *reply)
{
	if (BRANT_ITEM_AS(reply, brant_ask_failed))
		return self->given.emits_failures;
	return (!self->given.reply_type || reply->type == self->given.reply_type) &&
	       (self->given.reply_size == BRANT_ITEMS || reply->size == self->given.reply_size);
}

static void settle(brant_stage *stage, struct asker *self, struct question *question,
		   brant_item reply)
{
	if (!brant_item_keep(stage, &reply))
		return;
	question->reply = reply;
	question->is_awaited = false;
	self->is_doomed |= !is_fit(self, &reply);
	if (self->given.is_unordered)
		STAILQ_INSERT_TAIL(&self->answered, question, in_list);
}

static void asker_receive(brant_stage *stage, void *state, const brant_msg *msg)
{
	struct asker *self = state;
	brant_ctx *ctx = brant_stage_ctx(stage);
	uint64_t index = brant_tag(ctx) - 1;

	if (index < self->given.limit && self->questions[index].is_awaited)
		settle(stage, self, &self->questions[index],
		       (brant_item){ brant_msg_data(msg), msg->size, .type = msg->type });
	else
		brant_unhandled(ctx);
}

static void fail_for(brant_stage *stage, const brant_item *reply)
{
	const struct brant_ask_failed *failed = BRANT_ITEM_AS(reply, brant_ask_failed);

	if (failed)
		brant_stage_fail(stage,
				 failed->reason == BRANT_REASON_TIMEOUT ? -ETIMEDOUT : -ECOMM,
				 "an ask failed with %s: %s",
				 brant_reason_name(failed->reason) ?: "an unknown reason",
				 brant_reason_text(failed->reason));
	else
		brant_stage_fail(stage, -EBADMSG,
				 "an ask got an unexpected reply, of type %#x and %u bytes",
				 reply->type, reply->size);
}

/* @return Whether there was one to pass on. */
static bool pass_one_on(brant_stage *stage, struct asker *self)
{
	struct question *question =
		self->given.is_unordered ? STAILQ_FIRST(&self->answered) : TAILQ_FIRST(&self->open);

	if (!question || question->is_awaited)
		return false;
	if (!is_fit(self, &question->reply))
		fail_for(stage, &question->reply);
	if (!brant_stage_demand(stage, 0) ||
	    !brant_stage_emit(stage, 0,
			      self->given.reply_size == BRANT_ITEMS ? &question->reply
								    : question->reply.data,
			      1))
		return false;
	brant_item_release(stage, &question->reply);
	if (self->given.is_unordered)
		STAILQ_REMOVE_HEAD(&self->answered, in_list);
	TAILQ_REMOVE(&self->open, question, in_open);
	STAILQ_INSERT_HEAD(&self->spare, question, in_list);
	return true;
}

/* @return false if the element has no id that can stand in a path. */
static bool write_entity_path(const struct asker *self, const void *element, char *path)
{
	char *id = stpcpy(stpcpy(path, self->given.path), "/");
	int length = self->given.entity_id(self->given.context, element, id, ID_MAX + 1);

	if (length < 1 || length > ID_MAX || memchr(id, '\0', length))
		return false;
	id[length] = '\0';
	return true;
}

/* @return Whether it is to be tried again. */
static bool waits_out(brant_stage *stage, struct asker *self, int rc)
{
	uint64_t now_ns = brant_now(brant_stage_ctx(stage));

	if (rc != -ENOBUFS && rc != -EAGAIN) {
		self->give_up_ns = 0;
		return false;
	}
	if (!self->give_up_ns)
		self->give_up_ns = now_ns + MIN(self->given.timeout_ns, UINT64_MAX - now_ns);
	if (now_ns >= self->give_up_ns) {
		self->give_up_ns = 0;
		return false;
	}
	brant_stage_wake_at(stage, now_ns + MAIL_RETRY_NS);
	return true;
}

static brant_reason reason_of_refusal(int rc)
{
	return rc == -EMSGSIZE ? BRANT_REASON_TOO_LARGE
	       : rc == -EINVAL ? BRANT_REASON_BAD_PATH
	       : rc == -EAGAIN ? BRANT_REASON_TOO_MANY_ASKS
	       : rc == -ENOENT ? BRANT_REASON_NO_ID
			       : BRANT_REASON_OVER_BUDGET;
}

/* @return false if the stage has ended. */
static bool write_request(brant_stage *stage, const struct asker *self, const void *element,
			  brant_letter *letter)
{
	const brant_ask_options *given = &self->given;
	brant_item request = { 0 };
	int rc = given->request ? given->request(stage, given->context, element, &request) : 0;

	if (rc < 0)
		brant_stage_fail(stage, rc, "the callback of ask failed: %s", strerror(-rc));
	if (brant_stage_has_ended(stage))
		return false;
	*letter = given->request ? letter_of_element(&request, BRANT_ITEMS, given->type)
				 : letter_of_element(element, self->input_size, given->type);
	letter->to = given->to;
	letter->path = given->path;
	letter->timeout_ns = given->timeout_ns;
	letter->retries = given->retries;
	return check_letter(stage, "ask", letter);
}

/* @return Whether the element has been dealt with. */
static bool ask_one(brant_stage *stage, struct asker *self, const void *element)
{
	struct question *question = STAILQ_FIRST(&self->spare);
	char path[sizeof(SHARDED_PREFIX "/") + TYPE_NAME_MAX + ID_MAX];
	brant_letter letter;
	int rc = 0;

	if (!write_request(stage, self, element, &letter))
		return false;
	letter.tag = question - self->questions + 1;
	if (self->given.entity_id) {
		letter.path = path;
		rc = write_entity_path(self, element, path) ? 0 : -ENOENT;
	}
	rc = rc ?: brant_ask(brant_stage_ctx(stage), &letter);
	if (waits_out(stage, self, rc))
		return false;
	STAILQ_REMOVE_HEAD(&self->spare, in_list);
	TAILQ_INSERT_TAIL(&self->open, question, in_open);
	question->number = self->asked++;
	question->is_awaited = true;
	if (rc < 0) {
		settle(stage, self, question,
		       (brant_item){ &(struct brant_ask_failed){ reason_of_refusal(rc) },
				     sizeof(struct brant_ask_failed),
				     .type = BRANT_ID(brant_ask_failed) });
		brant_stage_wake_at(stage, 0);
	}
	return true;
}

static void asker_step(brant_stage *stage, void *state)
{
	struct asker *self = state;
	const struct question *oldest;
	const void *element;

	while (pass_one_on(stage, self))
		;
	while (!self->is_doomed && !STAILQ_EMPTY(&self->spare) &&
	       brant_stage_peek(stage, 0, &element) && ask_one(stage, self, element))
		brant_stage_consume(stage, 0, 1);
	oldest = TAILQ_FIRST(&self->open);
	brant_stage_hold(stage, 0, oldest ? self->asked - oldest->number : 0);
	if (!oldest && brant_stage_is_drained(stage, 0))
		stage_end_as(stage, 0);
	else if (!self->is_doomed && !STAILQ_EMPTY(&self->spare))
		brant_stage_pull(stage, 0, self->given.limit);
}

static const brant_stage_type ask_type = { .name = "ask",
					   .state_size = sizeof(struct asker),
					   .step = asker_step,
					   .start = asker_start,
					   .stop = asker_stop,
					   .receive = asker_receive,
					   .handles_failure = true };

/* @return What is wrong, or NULL. */
static const char *find_mistake(const brant_ask_options *given, size_t input_size)
{
	if (!brant_is_nobody(given->to) + !!given->path + !!given->entity_type != 1)
		return "needs one of a ref, a path and an entity type";
	if (given->entity_id && !given->entity_type)
		return "needs an entity type for its ids";
	if (given->entity_type && (!*given->entity_type || strchr(given->entity_type, '/') ||
				   strlen(given->entity_type) > TYPE_NAME_MAX))
		return "needs an entity type of 1 to 63 bytes, with no slash";
	if (!given->type && !given->request && input_size != BRANT_ITEMS)
		return "needs a message type for elements of a fixed size";
	if (given->limit > BRANT_ASK_LIMIT_MAX)
		return "has a limit of at most 65536";
	if (given->emits_failures && given->reply_size != BRANT_ITEMS)
		return "can emit failures only among items, so it takes no reply size";
	return NULL;
}

brant_flow brant_flow_ask_sized(brant_flow flow, const brant_ask_options *options, size_t size)
{
	struct asker self = { .input_size = brant_flow_size(flow) };
	char path[sizeof(SHARDED_PREFIX) + TYPE_NAME_MAX];
	brant_ask_options *given = &self.given;
	const char *mistake;

	stage_options_read(flow.graph, "ask", given, sizeof(*given), options, size);
	given->reply_size = given->reply_size ?: BRANT_ITEMS;
	mistake = find_mistake(given, self.input_size);
	if (mistake)
		return brant_graph_fail(flow.graph, -EINVAL, "ask %s", mistake);
	if (given->entity_type)
		snprintf(path, sizeof(path), SHARDED_PREFIX "%s", given->entity_type);
	given->path = graph_copy_text(flow.graph, given->entity_type ? path : given->path);
	given->limit = given->limit ?: DEFAULT_LIMIT;
	given->timeout_ns = given->timeout_ns ?: DEFAULT_TIMEOUT_NS;
	self.questions = brant_graph_copy(flow.graph, NULL, given->limit * sizeof(*self.questions));
	return brant_flow_via(flow, &ask_type, given->reply_size, &self);
}
