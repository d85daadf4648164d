/* The oldest member's work: from the reports to the books, and from those to the members. */
#include "mgmt/placement/agent.h"

#define REPEAT_NS BRANT_SECONDS(1)

static void remove_book(brant_ctx *ctx, struct book **link)
{
	struct book *book = *link;

	*link = book->next;
	brant_free(ctx, book->parties);
	brant_free(ctx, book);
}

static struct witness *find_witness(const struct coordinator *coordinator, uint64_t incarnation)
{
	for (unsigned i = 0; i < coordinator->witness_count; i++)
		if (coordinator->witnesses[i].incarnation == incarnation)
			return &coordinator->witnesses[i];
	return NULL;
}

static void poll(brant_ctx *ctx, const brant_member *member)
{
	agent_send(ctx, member, (brant_letter){ BRANT_BODY(brant_placement_poll, 0) });
}

static void list_witnesses(brant_ctx *ctx, struct agent *agent)
{
	struct coordinator *coordinator = &agent->coordinator;
	unsigned count = agent_coordinates(agent) ? agent->view->count : 0;
	struct witness *witnesses = brant_alloc(ctx, (count + 1) * sizeof(*witnesses));

	agent->view_is_old |= !witnesses;
	if (!witnesses)
		return;
	for (unsigned i = 0; i < count; i++) {
		const brant_member *member = &agent->view->members[i];
		const struct witness *known = find_witness(coordinator, member->incarnation);

		witnesses[i] =
			known ? *known : (struct witness){ .incarnation = member->incarnation };
		if (!known && !member->is_self)
			poll(ctx, member);
	}
	brant_free(ctx, coordinator->witnesses);
	coordinator->witnesses = witnesses;
	coordinator->witness_count = count;
}

void coordinator_follow_view(brant_ctx *ctx, struct agent *agent)
{
	struct coordinator *coordinator = &agent->coordinator;

	list_witnesses(ctx, agent);
	coordinator->has_news = true;
	if (agent_coordinates(agent))
		return;
	coordinator->has_recovered = false;
	wishes_drop(ctx, coordinator);
	while (coordinator->books)
		remove_book(ctx, &coordinator->books);
}

void coordinator_tick(brant_ctx *ctx, struct agent *agent)
{
	agent->coordinator.has_news = agent->coordinator.has_ticked = true;
	for (unsigned i = 0; !agent->view_is_old && i < agent->coordinator.witness_count; i++)
		if (!agent->coordinator.witnesses[i].has_sent_tables)
			poll(ctx, &agent->view->members[i]);
}

static struct book *add_book(brant_ctx *ctx, struct book **link,
			     const struct report_section *section)
{
	size_t bytes = sizeof(struct book) + sizeof(struct brant_placement_table) +
		       section->shards * (sizeof(struct seat) + sizeof(struct heat));
	struct book *book = brant_alloc(ctx, bytes);

	if (!book)
		return NULL;
	memset(book, 0, bytes);
	book->next = *link;
	book->table = (void *)(book + 1);
	memcpy(book->table->type, section->type, TYPE_NAME_BYTES - 1);
	book->table->shards = section->shards;
	book->heats = (void *)(book->table->seats + section->shards);
	book->has_changed = true;
	return *link = book;
}

struct book **coordinator_find_book(struct coordinator *coordinator,
				    const char type[TYPE_NAME_BYTES])
{
	struct book **link = &coordinator->books;

	while (*link && strncmp((*link)->table->type, type, TYPE_NAME_BYTES - 1) != 0)
		link = &(*link)->next;
	return link;
}

/* While it recovers, a count that has a table behind it displaces one that has none. */
static struct book *find_book(brant_ctx *ctx, struct coordinator *coordinator,
			      const struct report_section *section)
{
	struct book **link = coordinator_find_book(coordinator, section->type);

	if (*link && (*link)->table->shards != section->shards && section->seat_count &&
	    !(*link)->table->version)
		remove_book(ctx, link);
	else if (*link)
		return *link;
	return add_book(ctx, link, section);
}

static const struct seat *seats_of(const struct report_section *section)
{
	return (const void *)((const struct arrival *)(section + 1) + section->arrival_count);
}

static struct party *ensure_party(brant_ctx *ctx, struct book *book, uint64_t incarnation)
{
	struct party *party = book_party(book, place_make(incarnation, 0));
	struct party *parties;

	if (party)
		return party;
	parties = brant_realloc(ctx, book->parties, (book->party_count + 1) * sizeof(*parties));
	if (!parties)
		return NULL;
	book->parties = parties;
	for (party = &parties[book->party_count++];
	     party > parties && party[-1].incarnation > incarnation; party--)
		*party = party[-1];
	*party = (struct party){ .incarnation = incarnation };
	return party;
}

/* @return Whether it says anything new. */
static bool update_party(struct party *party, const struct brant_placement_report *report,
			 const struct report_section *section)
{
	bool is_draining = report->flags & REPORT_IS_DRAINING;
	bool is_leaving = report->flags & REPORT_IS_LEAVING;
	bool is_new = !party->sent || party->lcores != section->lcores ||
		      party->app_version != report->app_version ||
		      party->is_draining != is_draining || party->is_leaving != is_leaving ||
		      party->settled != section->settled;

	party->lcores = section->lcores;
	party->app_version = report->app_version;
	party->is_draining = is_draining;
	party->is_leaving = is_leaving;
	party->keeps_state = section->flags & SECTION_KEEPS_STATE;
	party->settled = section->settled;
	return is_new;
}

/*
 * A table that comes after the recovery is from a member that had only begun to join under the last
 * coordinator. It hosts nothing, and needs a version that it will take.
 */
static void take_newer_table(const struct coordinator *coordinator, struct book *book,
			     const struct report_section *section)
{
	if (coordinator->has_recovered) {
		book->has_changed = true;
		book->table->version = section->version;
	} else if (section->seat_count) {
		book->table->version = section->version;
		memcpy(book->table->seats, seats_of(section),
		       section->seat_count * sizeof(struct seat));
	}
}

/* @return false without memory. */
static bool take_section(brant_ctx *ctx, struct agent *agent, const brant_member *from,
			 const struct brant_placement_report *report,
			 const struct report_section *section)
{
	const struct arrival *arrivals = (const void *)(section + 1);
	struct book *book = find_book(ctx, &agent->coordinator, section);
	struct party *party;

	if (book && book->table->shards != section->shards) {
		if (agent->coordinator.has_recovered)
			agent_send(ctx, from,
				   (brant_letter){ .type = BRANT_ID(brant_placement_table),
						   .data = book->table,
						   .size = sizeof(*book->table) });
		return true;
	}
	party = book ? ensure_party(ctx, book, from->incarnation) : NULL;
	if (!party)
		return false;
	if (section->version > book->table->version)
		take_newer_table(&agent->coordinator, book, section);
	agent->coordinator.has_news |=
		update_party(party, report, section) || section->arrival_count;
	for (uint32_t i = 0; agent->coordinator.has_recovered && i < section->arrival_count; i++)
		book_note_arrival(book, from->incarnation, arrivals[i]);
	return true;
}

static bool is_sound(const struct report_section *section, size_t room)
{
	return room >= sizeof(*section) && section->size <= room && section->size % 8 == 0 &&
	       section->shards && section->shards <= BRANT_SHARDS_MAX &&
	       (!section->seat_count || section->seat_count == section->shards) &&
	       sizeof(*section) + (size_t)section->arrival_count * sizeof(struct arrival) +
			       (size_t)section->seat_count * sizeof(struct seat) <=
		       section->size &&
	       section->version <= VERSION_MAX && section->settled <= section->version &&
	       seats_are_sound(seats_of(section), section->seat_count);
}

void coordinator_take_report(brant_ctx *ctx, struct agent *agent, const brant_msg *msg)
{
	const struct brant_placement_report *report = BRANT_AS(msg, brant_placement_report);
	const brant_member *from = agent_member(agent, place_incarnation(msg->sender.place));
	struct witness *witness =
		from ? find_witness(&agent->coordinator, from->incarnation) : NULL;
	size_t size = report ? BRANT_TAIL_COUNT(msg, brant_placement_report) : 0;

	if (!report || !witness)
		return;
	for (size_t at = 0; at < size;) {
		const struct report_section *section = (const void *)(report->sections + at);

		if (!is_sound(section, size - at) ||
		    !take_section(ctx, agent, from, report, section)) {
			brant_unhandled(ctx);
			return;
		}
		at += section->size;
	}
	witness->has_sent_tables |= report->flags & REPORT_HAS_TABLES;
	memcpy(witness->strain.busy_percent, report->busy_percent, sizeof(report->busy_percent));
}

void coordinator_take_figures(struct agent *agent, const brant_msg *msg)
{
	const struct brant_placement_figures *sheet = BRANT_AS(msg, brant_placement_figures);
	struct book *book = sheet ? *coordinator_find_book(&agent->coordinator, sheet->type) : NULL;

	for (size_t i = 0; book && i < BRANT_TAIL_COUNT(msg, brant_placement_figures); i++)
		balance_note(book, place_incarnation(msg->sender.place), sheet->figures[i]);
}

static void review_parties(const struct agent *agent, struct book *book)
{
	uint64_t oldest = UINT64_MAX;
	bool has_heir = false;
	unsigned kept = 0;

	for (unsigned i = 0; i < book->party_count; i++) {
		struct party party = book->parties[i];
		const brant_member *member = agent_member(agent, party.incarnation);

		if (!member)
			continue;
		party.is_going = party.is_draining || !party.lcores ||
				 member->status >= BRANT_MEMBER_LEAVING;
		party.is_absent = !member->is_reachable || member->status >= BRANT_MEMBER_EXITING;
		oldest = MIN(oldest, party.app_version);
		party.is_open = !party.is_going && member->status == BRANT_MEMBER_UP &&
				member->is_reachable;
		has_heir |= !party.is_going && member->status <= BRANT_MEMBER_UP;
		book->parties[kept++] = party;
	}
	book->party_count = kept;
	book->has_changed |= has_heir == !!(book->table->flags & TABLE_HAS_NO_HEIR);
	book->has_changed |= oldest != book->table->oldest_app_version;
	book->table->oldest_app_version = oldest;
	book->table->flags = has_heir ? 0 : TABLE_HAS_NO_HEIR;
}

/* A party gets the next table once it has settled the last. */
static void send_tables(brant_ctx *ctx, const struct agent *agent, struct book *book)
{
	const struct brant_placement_table *table = book->table;
	uint64_t now_ns = brant_now(ctx);

	for (struct party *at = book->parties; at < book->parties + book->party_count; at++) {
		if (at->settled >= table->version ||
		    (at->settled < at->sent && now_ns - at->sent_ns < REPEAT_NS))
			continue;
		at->sent = table->version;
		at->sent_ns = now_ns;
		agent_send(ctx, agent_member(agent, at->incarnation),
			   (brant_letter){ .type = BRANT_ID(brant_placement_table),
					   .data = table,
					   .size = sizeof(*table) +
						   table->shards * sizeof(struct seat) });
	}
}

static bool has_heard_all(const struct coordinator *coordinator)
{
	for (unsigned i = 0; i < coordinator->witness_count; i++)
		if (!coordinator->witnesses[i].has_sent_tables)
			return false;
	return true;
}

/* Every party is a member by now, and so a witness. */
static void balance(brant_ctx *ctx, struct coordinator *coordinator)
{
	for (struct book *book = coordinator->books; book; book = book->next)
		for (struct party *at = book->parties; at < book->parties + book->party_count; at++)
			at->strain = &find_witness(coordinator, at->incarnation)->strain;
	balance_tick(&coordinator->balancer, coordinator->books,
		     brant_system_of(ctx)->config.sharding.hot_rate);
}

void coordinator_advance(brant_ctx *ctx, struct agent *agent)
{
	struct coordinator *coordinator = &agent->coordinator;

	if (agent->view_is_old ||
	    !(coordinator->has_recovered ? coordinator->has_news : has_heard_all(coordinator)))
		return;
	coordinator->has_recovered = true;
	coordinator->has_news = false;
	for (struct book **link = &coordinator->books; *link;) {
		review_parties(agent, *link);
		if ((*link)->party_count)
			link = &(*link)->next;
		else
			remove_book(ctx, link);
	}
	wishes_pursue(ctx, agent);
	if (coordinator->has_ticked)
		balance(ctx, coordinator);
	coordinator->has_ticked = false;
	for (struct book *book = coordinator->books; book; book = book->next) {
		book_advance(book);
		send_tables(ctx, agent, book);
	}
}
