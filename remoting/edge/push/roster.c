/* Each node's roster knows the devices that live on it. A lister makes a page from all of them. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include <bsd/sys/tree.h>

#include "compose.h"

#define PAGE_DEFAULT 100
#define PAGE_MAX_BYTES (48 << 10)
#define ANSWER_WITHIN_NS BRANT_SECONDS(2)

struct member {
	RB_ENTRY(member) by_sid;
	RB_ENTRY(member) by_ref;
	struct push_entry entry;
};

struct roster {
	RB_HEAD(sids, member) sids;
	RB_HEAD(refs, member) refs;
};

struct lister {
	brant_ref asker;
	struct push_browse page; /* Its limit is one more than the page's, to know of a next. */
	unsigned awaited;
	unsigned silent;
	unsigned count;
	struct push_entry entries[2 * (PUSH_PAGE_MAX + 1)];
	brant_buffer *rows[PUSH_PAGE_MAX];
};

static int compare_entries(const void *a, const void *b)
{
	return strncmp(a, b, PUSH_SID_ROOM);
}

static int compare_refs(const struct member *a, const struct member *b)
{
	return memcmp(&a->entry.device, &b->entry.device, sizeof(brant_ref));
}

/* A device's next instance may enrol before the last one's end is known. */
static int compare_sids(const struct member *a, const struct member *b)
{
	return compare_entries(&a->entry, &b->entry) ?: compare_refs(a, b);
}

/* NOLINTBEGIN */
RB_GENERATE_INTERNAL(sids, member, by_sid, compare_sids, __attribute__((unused)) static)
RB_GENERATE_INTERNAL(refs, member, by_ref, compare_refs, __attribute__((unused)) static)
/* NOLINTEND */

static void await(brant_ctx *ctx, struct lister *self, brant_letter letter)
{
	letter.timeout_ns = ANSWER_WITHIN_NS;
	if (brant_ask(ctx, &letter) == 0)
		self->awaited++;
	else
		self->silent++;
}

static void send_page(brant_ctx *ctx, struct lister *self)
{
	unsigned limit = MIN(self->count, self->page.limit - 1), count = 0, shown = 0;
	size_t size = 0;
	struct draft draft;
	char end[80];

	for (; count < limit && size < PAGE_MAX_BYTES; count++)
		if (self->rows[count])
			size += brant_buffer_size(self->rows[count]) + (size != 0);
	if (count < self->count)
		snprintf(end, sizeof(end), "],\"next\":\"%.*s\",\"silent_count\":%u}",
			 BRANT_PUSH_ID_SIZE, self->entries[count - 1].sid, self->silent);
	else
		snprintf(end, sizeof(end), "],\"next\":null,\"silent_count\":%u}", self->silent);
	brant_stop(ctx, brant_self(ctx));
	if (draft_begin(ctx, &draft, strlen("{\"sessions\":[") + size + strlen(end)) < 0)
		return;
	draft_add_text(&draft, "{\"sessions\":[");
	for (unsigned i = 0; i < count; i++) {
		if (!self->rows[i])
			continue;
		draft_add(&draft, ",", shown++ != 0);
		draft_add(&draft, brant_buffer_data(self->rows[i]),
			  brant_buffer_size(self->rows[i]));
	}
	draft_add_text(&draft, end);
	draft_send(ctx, &draft, self->asker, BRANT_JSON);
}

static void lister_take_row(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	struct lister *self = state;
	uint64_t index = brant_tag(ctx) - 1;

	if (index >= PUSH_PAGE_MAX) {
		brant_unhandled(ctx);
		return;
	}
	if (msg->type != BRANT_JSON)
		self->silent++;
	else if (msg->size > strlen("null"))
		self->rows[index] = brant_buffer_keep(ctx, msg);
	if (!--self->awaited)
		send_page(ctx, self);
}

static void merge(struct lister *self, const struct push_entry *entries, size_t count)
{
	unsigned total = self->count + MIN(count, self->page.limit);

	memcpy(self->entries + self->count, entries, (total - self->count) * sizeof(*entries));
	qsort(self->entries, total, sizeof(*entries), compare_entries);
	self->count = 0;
	for (unsigned i = 0; i < total && self->count < self->page.limit; i++)
		if (!i || compare_entries(&self->entries[i], &self->entries[self->count - 1]))
			self->entries[self->count++] = self->entries[i];
}

static void lister_take_entries(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct brant_ask_failed *failed = BRANT_AS(msg, brant_ask_failed);
	const struct push_entries *answer = BRANT_AS(msg, push_entries);
	struct lister *self = state;

	/* A member without the module has no roster, and no sessions either. */
	if (answer)
		merge(self, answer->entries, BRANT_TAIL_COUNT(msg, push_entries));
	else if (!failed || (failed->reason != BRANT_REASON_NO_SUCH_PATH &&
			     failed->reason != BRANT_REASON_UNKNOWN_TYPE))
		self->silent++;
	if (--self->awaited)
		return;
	brant_become(ctx, lister_take_row);
	for (unsigned i = 0; i < MIN(self->count, self->page.limit - 1); i++)
		await(ctx, self,
		      (brant_letter){ .to = self->entries[i].device,
				      BRANT_BODY(push_describe, 0),
				      .tag = i + 1 });
	if (!self->awaited)
		send_page(ctx, self);
}

static int lister_start(brant_ctx *ctx, void *state)
{
	struct lister *self = state;
	int count = MAX(brant_members(ctx, NULL, 0), 0);
	brant_member *members = brant_alloc(ctx, (count + 1) * sizeof(*members));
	char path[BRANT_PATH_MAX] = PUSH_ROSTER;
	brant_letter letter = { .path = path,
				.type = BRANT_ID(push_browse),
				.data = &self->page,
				.size = sizeof(self->page) };
	int listed;

	if (!members)
		return -ENOBUFS;
	await(ctx, self, letter);
	listed = brant_members(ctx, members, count);
	for (int i = 0; i < MIN(count, listed); i++) {
		snprintf(path, sizeof(path), "brant://%s" PUSH_ROSTER, members[i].name);
		if (!members[i].is_self)
			await(ctx, self, letter);
	}
	brant_free(ctx, members);
	return self->awaited ? 0 : -ENOBUFS;
}

static void lister_stop(brant_ctx *ctx, void *state)
{
	struct lister *self = state;

	for (unsigned i = 0; i < PUSH_PAGE_MAX; i++)
		brant_buffer_release(ctx, self->rows[i]);
}

static const brant_actor_type lister_type = { .name = "push-lister",
					      .state_size = sizeof(struct lister),
					      .receive = lister_take_entries,
					      .pre_start = lister_start,
					      .post_stop = lister_stop };

static void start_listing(brant_ctx *ctx, brant_ref asker, const struct push_list *list)
{
	struct lister lister = { .asker = asker,
				 .page.limit =
					 MIN(list->limit ?: PAGE_DEFAULT, PUSH_PAGE_MAX) + 1 };

	memcpy(lister.page.after, list->after, sizeof(list->after));
	if (brant_spawn(ctx, &lister_type, &(brant_spawn_options){ .state = &lister }, NULL) < 0)
		brant_unhandled(ctx);
}

static void browse(brant_ctx *ctx, struct roster *self, brant_ref to,
		   const struct push_browse *page)
{
	struct push_entry entries[PUSH_PAGE_MAX + 1];
	struct member key = { .entry.device = { UINT64_MAX, UINT64_MAX } };
	size_t count = 0;

	memcpy(key.entry.sid, page->after, sizeof(page->after));
	for (struct member *at = RB_NFIND(sids, &self->sids, &key);
	     at && count < MIN(page->limit, PUSH_PAGE_MAX + 1); at = RB_NEXT(sids, &self->sids, at))
		entries[count++] = at->entry;
	brant_send(ctx, &(brant_letter){ .to = to,
					 BRANT_BODY(push_entries, 0),
					 .tail = entries,
					 .tail_size = count * sizeof(*entries) });
}

static struct member *find(struct roster *self, brant_ref device)
{
	return RB_FIND(refs, &self->refs, &(struct member){ .entry.device = device });
}

static void admit(brant_ctx *ctx, struct roster *self, brant_ref device, const char *sid)
{
	struct member *member;

	if (find(self, device))
		return;
	member = brant_alloc(ctx, sizeof(*member));
	if (!member || brant_watch(ctx, device) < 0) {
		brant_free(ctx, member);
		brant_unhandled(ctx);
		return;
	}
	*member = (struct member){ .entry.device = device };
	memcpy(member->entry.sid, sid, BRANT_PUSH_ID_SIZE);
	RB_INSERT(sids, &self->sids, member);
	RB_INSERT(refs, &self->refs, member);
}

static void forget(brant_ctx *ctx, struct roster *self, struct member *member)
{
	if (!member)
		return;
	RB_REMOVE(sids, &self->sids, member);
	RB_REMOVE(refs, &self->refs, member);
	brant_free(ctx, member);
}

static void roster_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct brant_terminated *death = BRANT_AS(msg, brant_terminated);
	const struct push_enrol *enrol = BRANT_AS(msg, push_enrol);

	if (enrol)
		admit(ctx, state, msg->sender, enrol->sid);
	else if (death)
		forget(ctx, state, find(state, death->actor));
	else if (BRANT_AS(msg, push_browse))
		browse(ctx, state, msg->sender, brant_msg_data(msg));
	else if (BRANT_AS(msg, push_list))
		start_listing(ctx, msg->sender, brant_msg_data(msg));
	else
		brant_unhandled(ctx);
}

const brant_actor_type push_roster = { .name = "push-roster",
				       .state_size = sizeof(struct roster),
				       .receive = roster_receive };
