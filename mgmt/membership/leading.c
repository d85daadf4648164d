/* The leader's rounds: it gathers a quorum's backing, and passes that on as leases. */
#include "mgmt/membership/state.h"

void leading_begin(struct membership *node, uint64_t leases_end_ns)
{
	node->leading = (struct leading){ .others_leases_end_ns = leases_end_ns,
					  .began_ns = node->now_ns,
					  .removed_ns = node->now_ns,
					  .has_news = true };
	ROSTER_FOREACH(member, &node->roster) {
		struct rapport *rapport = &member->rapport;

		rapport->round_ns = rapport->stamp = rapport->complained_ns = 0;
		rapport->accused_count = 0;
	}
	node->beat_due_ns = node->now_ns;
}

static bool has_backed(const struct member *member, uint64_t round_ns)
{
	return member->rapport.round_ns >= round_ns;
}

/* Only a majority of two or more serves without the witness. */
static bool lacks_renewal(const struct membership *node, uint64_t round_ns)
{
	struct ballot_box box;

	if (!has_witness(node) || round_ns <= node->witness.renewed_ns)
		return false;
	box = membership_count(node, has_backed, round_ns);
	return box.voters == 1 || !ballot_box_has_majority(box);
}

static bool try_round(struct membership *node, uint64_t round_ns)
{
	if (round_ns <= node->leading.backed_round_ns ||
	    !membership_is_quorum(node, has_backed, round_ns) || lacks_renewal(node, round_ns))
		return false;
	node->leading.backed_round_ns = round_ns;
	node->lease_ns = MAX(node->lease_ns, round_ns + node->lease_length_ns);
	return true;
}

void leading_count_backing(struct membership *node)
{
	if (!node->consensus.promised)
		node->backed_ns = node->self->rapport.round_ns = node->now_ns;
	if (try_round(node, node->now_ns))
		return;
	for (unsigned i = 0; i < ROUNDS_KEPT && !try_round(node, node->leading.rounds_ns[i]); i++)
		;
	try_round(node, node->witness.renewed_ns);
}

static void lease_to(struct membership *node, struct member *member, struct gossip *beat)
{
	struct rapport *rapport = &member->rapport;
	uint64_t backed_ns = node->leading.backed_round_ns;
	uint64_t left_ns = backed_ns + node->lease_length_ns -
			   MIN(backed_ns + node->lease_length_ns, node->now_ns);

	beat->echo = beat->duration_ns = 0;
	if (!backed_ns || !rapport->stamp || member_is_going(member))
		return;
	beat->echo = rapport->stamp;
	beat->duration_ns = left_ns;
	rapport->leased_until_ns = MAX(rapport->leased_until_ns, rapport->stamped_ns + left_ns);
}

static void write_accused(const struct membership *node, struct entries_block *bits)
{
	for (unsigned i = 0; i < node->roster.count; i++) {
		if (node->roster.members[i].rapport.is_said_accused) {
			bits->bytes[i / 8] |= 1 << i % 8;
			bits->size = i / 8 + 1;
		}
	}
}

static void note_strife(struct membership *node, struct entries_block *accused)
{
	struct leading *leading = &node->leading;
	struct entries_block before = { 0 };
	uint64_t digest;

	write_accused(node, &before);
	digest = downing_survey(node);
	write_accused(node, accused);
	if (memcmp(before.bytes, accused->bytes, MAX(before.size, accused->size)) != 0)
		node->config.effects->changed(node->config.argument);
	if (digest == leading->strife_digest)
		return;
	if (!leading->strife_digest)
		leading->strife_began_ns = node->now_ns;
	leading->strife_changed_ns = node->now_ns;
	leading->strife_digest = digest;
}

static void leading_take_charges(struct membership *node, struct member *from,
				 const struct entries_block *charges)
{
	struct rapport *rapport = &from->rapport;

	rapport->accused_count = 0;
	for (size_t at = 0; at + CHARGE_BYTES <= charges->size; at += CHARGE_BYTES) {
		uint64_t accuser = address_load(charges->bytes + at);
		uint64_t accused = address_load(charges->bytes + at + ADDRESS_BYTES);
		struct member *subject = roster_find(&node->roster, accuser ?: accused);

		if (!subject || (accuser && from == node->self))
			continue;
		if (!accuser)
			subject->rapport.is_condemned = true;
		else if (subject != from)
			subject->rapport.complained_ns = node->now_ns;
		else if (rapport->accused_count < ACCUSED_MAX)
			rapport->accused[rapport->accused_count++] = accused;
	}
}

void leading_beat(struct membership *node)
{
	struct leading *leading = &node->leading;
	struct gossip beat = { .kind = GOSSIP_BEAT, .stamp = node->now_ns };
	struct entries_block charges = { 0 };

	leading_count_backing(node);
	memmove(leading->rounds_ns + 1, leading->rounds_ns, (ROUNDS_KEPT - 1) * sizeof(uint64_t));
	leading->rounds_ns[0] = node->now_ns;
	leading->has_news = true;
	beat.index = node->now_ns - MAX(leading->backed_round_ns, leading->began_ns);
	monitoring_write_charges(node, &charges);
	leading_take_charges(node, node->self, &charges);
	note_strife(node, &beat.body);
	ROSTER_FOREACH(member, &node->roster) {
		if (member == node->self)
			continue;
		lease_to(node, member, &beat);
		membership_tell(node, member, &beat);
	}
}

void leading_take_ack(struct membership *node, struct member *from, const struct gossip *ack)
{
	struct rapport *rapport = &from->rapport;
	bool is_current = ack->epoch == node->roster.epoch;

	/* One that has just arrived serves for as long as a lease lasts, before it is given any. */
	if (!rapport->stamp && from->status == MEMBER_JOINING)
		rapport->leased_until_ns = node->now_ns + node->lease_length_ns;
	if (ack->stamp > rapport->stamp) {
		node->leading.has_news |= !rapport->stamp;
		if (!rapport->stamp)
			rapport->greeted_ns = node->now_ns;
		rapport->stamp = ack->stamp;
		rapport->stamped_ns = node->now_ns;
	}
	if (ack->flag && ack->echo <= node->now_ns)
		rapport->round_ns = MAX(rapport->round_ns, ack->echo);
	if (ack->index > rapport->wish && ack->index <= WISH_EXIT) {
		rapport->wish = ack->index;
		node->leading.has_news = true;
	}
	/* In another epoch, an address may be another incarnation's. */
	if (!is_current)
		return;
	node->consensus.highest = MAX(node->consensus.highest, ack->ballot);
	leading_take_charges(node, from, &ack->body);
}
