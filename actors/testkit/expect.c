/* Expectations: waiting for a probe's messages, and judging them. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "actors/system.h"
#include "actors/testkit/probe.h"
#include "actors/testkit/wording.h"
#include "actors/types/registry.h"
#include "dataplane/error.h"

static bool fields_are_equal(const brant_field *field, const char *a, const char *b)
{
	const void *in_a = a + field->offset;
	const void *in_b = b + field->offset;

	if (field->kind == BRANT_FIELD_REF && !field->count)
		return brant_ref_equal(*(const brant_ref *)in_a, *(const brant_ref *)in_b);
	return memcmp(in_a, in_b, field->element_size * MAX(field->count, 1)) == 0;
}

/* A struct's padding holds anything, so a described type is compared by its fields. */
static bool heads_are_equal(const brant_message_type *type, const char *a, const char *b,
			    size_t size)
{
	size_t head_size;

	if (!type || !type->fields || !brant_type_fits(type, size))
		return memcmp(a, b, size) == 0;
	for (const brant_field *field = type->fields; field->name; field++)
		if (field->count != BRANT_FIELD_IS_TAIL && !fields_are_equal(field, a, b))
			return false;
	head_size = type->tail_element_size ? type->tail_offset : size;
	return memcmp(a + head_size, b + head_size, size - head_size) == 0;
}

static bool payload_matches(const brant_ctx *ctx, const brant_expectation *wanted,
			    const brant_msg *msg)
{
	const brant_message_type *type = type_by_id(system_types(brant_system_of(ctx)), msg->type);
	size_t tail_offset = type && type->tail_element_size ? type->tail_offset : 0;
	size_t head_size = wanted->data ? wanted->size : tail_offset;
	const char *payload = brant_msg_data(msg);
	bool takes_any_tail = !wanted->tail && tail_offset && head_size == tail_offset;

	if (!wanted->data && !wanted->tail)
		return true;
	if (takes_any_tail ? msg->size < head_size : msg->size != head_size + wanted->tail_size)
		return false;
	return (!wanted->data || heads_are_equal(type, wanted->data, payload, head_size)) &&
	       (!wanted->tail || memcmp(wanted->tail, payload + head_size, wanted->tail_size) == 0);
}

static bool matches(const brant_ctx *ctx, const brant_expectation *wanted, const brant_msg *msg)
{
	return (!wanted->type || wanted->type == msg->type) &&
	       (!wanted->sender || brant_ref_equal(*wanted->sender, msg->sender)) &&
	       payload_matches(ctx, wanted, msg) &&
	       (!wanted->matches || wanted->matches(msg, wanted->argument));
}

static void add_wanted_payload(struct phrase *phrase, const brant_ctx *ctx,
			       const brant_expectation *wanted)
{
	size_t head_size = wanted->data ? wanted->size : 0;
	size_t tail_size = wanted->tail ? wanted->tail_size : 0;
	char *whole = malloc(head_size + tail_size + 1);

	if (!whole)
		return;
	memcpy(mempcpy(whole, wanted->data ?: "", head_size), wanted->tail ?: "", tail_size);
	phrase_add_payload(phrase, ctx, wanted->data ? wanted->type : 0, whole,
			   head_size + tail_size);
	free(whole);
}

static struct phrase describe(const brant_ctx *ctx, const brant_expectation *wanted)
{
	struct phrase phrase = { 0 };

	if (wanted->type)
		phrase_add_type(&phrase, ctx, wanted->type);
	else
		phrase_add(&phrase, "a message");
	if (wanted->data || wanted->tail)
		add_wanted_payload(&phrase, ctx, wanted);
	if (wanted->sender) {
		phrase_add(&phrase, " from ");
		phrase_add_ref(&phrase, ctx, *wanted->sender);
	}
	if (wanted->matches)
		phrase_add(&phrase, " that the test's function accepts");
	return phrase;
}

static int check_probe(const brant_probe *probe, brant_error *error)
{
	if (probe->has_stopped)
		return error_set(error, -ESRCH, "the probe has stopped");
	return can_wait(probe->ctx) ? 0 : fail_wrong_thread(error);
}

/* Take the next message. @return 0, -ETIMEDOUT, -ELOOP or -ESRCH. */
static int take_next(brant_probe *probe, struct patience *patience)
{
	int rc = 0;

	while (rc == 0 && !probe_take(probe))
		rc = probe->has_stopped ? -ESRCH : patience_step(patience);
	return rc;
}

/* One wait, and how it went. */
struct wait {
	struct patience patience;
	uint64_t within_ns;
	uint64_t passed_over;
};

static int explain(const brant_probe *probe, const struct wait *wait, int rc, const char *expected,
		   brant_error *error)
{
	struct phrase instead = { 0 };

	if (rc == -ELOOP)
		return fail_livelock(error, &wait->patience, expected);
	if (rc == -EBADMSG) {
		phrase_add(&instead, "got ");
	} else if (rc == -ESRCH) {
		phrase_add(&instead, "the probe was stopped");
	} else {
		phrase_add(&instead, "none came within ");
		phrase_add_duration(&instead, wait->within_ns);
	}
	if (wait->passed_over)
		phrase_add(&instead, "; %" PRIu64 " other(s) did, the last being ",
			   wait->passed_over);
	if (rc == -EBADMSG || wait->passed_over)
		phrase_add_message(&instead, probe->ctx, brant_probe_last(probe));
	return fail_expectation(error, rc, probe->ctx, expected, instead.text);
}

static struct wait begin_wait(const brant_probe *probe, uint64_t within_ns)
{
	return (struct wait){ .patience = patience_begin(probe->ctx, within_ns, probe->steps_max),
			      .within_ns = within_ns };
}

/* Without @p expected, a failure is worded from @p wanted. */
static int expect(brant_probe *probe, const brant_expectation *wanted, const char *expected,
		  brant_error *error)
{
	struct wait wait = begin_wait(probe, wanted->within_ns ?: probe->within_ns);
	struct phrase described;
	int rc;

	while ((rc = take_next(probe, &wait.patience)) == 0) {
		if (matches(probe->ctx, wanted, brant_probe_last(probe)))
			return 0;
		if (!wanted->fishes) {
			rc = -EBADMSG;
			break;
		}
		wait.passed_over++;
	}
	described = describe(probe->ctx, wanted);
	return explain(probe, &wait, rc, expected ?: described.text, error);
}

int brant_expect_sized(brant_probe *probe, const brant_expectation *given, brant_error *error,
		       size_t expectation_size)
{
	brant_expectation wanted;

	if (options_read(&wanted, sizeof(wanted), given, expectation_size) < 0)
		return error_set(error, -ENOTSUP, "the expectation needs a newer Brant than %s",
				 brant_version());
	return check_probe(probe, error) ?: expect(probe, &wanted, NULL, error);
}

int brant_expect_nothing(brant_probe *probe, uint64_t duration_ns, brant_error *error)
{
	struct phrase expected = { "no message for " };
	struct wait wait;
	int rc = check_probe(probe, error);

	if (rc < 0)
		return rc;
	wait = begin_wait(probe, duration_ns);
	rc = take_next(probe, &wait.patience);
	if (rc == -ETIMEDOUT)
		return 0;
	phrase_add_duration(&expected, duration_ns);
	return explain(probe, &wait, rc ?: -EBADMSG, expected.text, error);
}

int brant_expect_terminated(brant_probe *probe, brant_ref actor, brant_error *error)
{
	brant_expectation wanted = { .type = BRANT_ID(brant_terminated), .sender = &actor };
	struct phrase expected = { "the end of " };
	int rc = check_probe(probe, error);

	if (rc < 0)
		return rc;
	phrase_add_ref(&expected, probe->ctx, actor);
	rc = brant_probe_watch(probe, actor);
	if (rc < 0)
		return fail_expectation(error, rc, probe->ctx, expected.text,
					"it cannot be watched");
	rc = expect(probe, &wanted, expected.text, error);
	/* The notice may have been from an earlier watch, and then a second is on its way. */
	if (rc == 0)
		probe_unwatch(probe, actor);
	return rc;
}

static bool is_that_dead_letter(const brant_msg *msg, void *argument)
{
	const struct brant_dead_letter *dead = BRANT_AS(msg, brant_dead_letter);
	const struct brant_dead_letter *wanted = argument;

	return dead && (!wanted->type || wanted->type == dead->type) &&
	       (!wanted->reason || wanted->reason == dead->reason);
}

int brant_expect_dead_letter(brant_probe *probe, uint32_t type, brant_reason reason,
			     brant_error *error)
{
	struct brant_dead_letter dead = { .type = type, .reason = reason };
	struct phrase expected = { "a dead letter" };
	int rc = check_probe(probe, error);

	if (rc < 0)
		return rc;
	if (type) {
		phrase_add(&expected, " of ");
		phrase_add_type(&expected, probe->ctx, type);
	}
	if (reason)
		phrase_add(&expected, " for %s", brant_reason_name(reason) ?: "no known reason");
	if (!probe->hears_dead_letters)
		return fail_expectation(error, -EINVAL, probe->ctx, expected.text,
					"the probe hears of none; first subscribe it to "
					"brant_dead_letter");
	return expect(probe,
		      &(brant_expectation){ .matches = is_that_dead_letter, .argument = &dead },
		      expected.text, error);
}
