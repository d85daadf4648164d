/*
 * Who hears whom. The leader and each member monitor each other, through beats and their
 * acknowledgements. Members also exchange pulses with their neighbours on the ring of addresses.
 */
#include "mgmt/membership/state.h"

#define NEIGHBOURS_EACH_WAY 3

static bool is_neighbour(const struct membership *node, const struct member *member)
{
	size_t apart = member > node->self ? member - node->self : node->self - member;

	return MIN(apart, node->roster.count - apart) <= NEIGHBOURS_EACH_WAY;
}

void monitoring_plan(struct membership *node)
{
	bool leads = node->roster.leader == node->config.address;

	ROSTER_FOREACH(member, &node->roster) {
		struct rapport *rapport = &member->rapport;
		bool is_monitored =
			member != node->self && (leads || member->address == node->roster.leader ||
						 is_neighbour(node, member));

		/* A complaint of the last leader is none of this one. */
		if (node->roster.leader != node->planned_leader)
			rapport->complained_ns = 0;
		if (is_monitored == rapport->is_monitored)
			continue;
		rapport->is_monitored = is_monitored;
		rapport->is_suspected = false;
		rapport->phi = (struct phi){ 0 };
		phi_hear(&rapport->phi, &node->phi, node->now_ns);
	}
	node->planned_leader = node->roster.leader;
}

void monitoring_forgive(struct membership *node)
{
	ROSTER_FOREACH(member, &node->roster)
		if (!member->rapport.is_suspected)
			member->rapport.phi.heard_ns = node->now_ns;
}

static void set_suspected(struct membership *node, struct member *member, bool is_suspected)
{
	if (member->rapport.is_suspected == is_suspected)
		return;
	member->rapport.is_suspected = is_suspected;
	node->config.effects->changed(node->config.argument);
}

static void monitoring_hear(struct membership *node, struct member *member)
{
	phi_hear(&member->rapport.phi, &node->phi, node->now_ns);
	set_suspected(node, member, false);
}

/* A node that hears nobody must not get the leader blamed, so it complains only to one it hears. */
static void send_pulse(struct membership *node, struct member *to, const struct member *leader)
{
	bool complains =
		leader && leader->rapport.is_suspected && is_recent(node, to->rapport.phi.heard_ns);

	membership_tell(node, to, &(struct gossip){ .kind = GOSSIP_PULSE, .flag = complains });
}

void monitoring_beat(struct membership *node)
{
	const struct member *leader = roster_find(&node->roster, node->roster.leader);

	ROSTER_FOREACH(member, &node->roster)
		if (member->rapport.is_monitored &&
		    phi_suspects(&member->rapport.phi, &node->phi, node->now_ns))
			set_suspected(node, member, true);
	ROSTER_FOREACH(member, &node->roster)
		if (!is_leader(node) && member->rapport.is_monitored && member != leader)
			send_pulse(node, member, leader);
	ROSTER_FOREACH(member, &node->roster)
		if (member->rapport.is_dismissed && member != node->self &&
		    member->status < MEMBER_LEAVING)
			membership_tell(node, member, &(struct gossip){ .kind = GOSSIP_DISMISS });
}

static void add_charge(struct entries_block *charges, uint64_t accuser, uint64_t accused)
{
	if (charges->size + CHARGE_BYTES > sizeof(charges->bytes))
		return;
	address_store(charges->bytes + charges->size, accuser);
	address_store(charges->bytes + charges->size + ADDRESS_BYTES, accused);
	charges->size += CHARGE_BYTES;
}

/* A charge with no accuser is an operator's. */
void monitoring_write_charges(const struct membership *node, struct entries_block *charges)
{
	ROSTER_FOREACH(member, &node->roster) {
		const struct rapport *rapport = &member->rapport;

		if (member_is_going(member))
			continue;
		if (rapport->is_condemned)
			add_charge(charges, 0, member->address);
		if (rapport->is_suspected || rapport->has_dead_path)
			add_charge(charges, node->config.address, member->address);
		if (is_recent(node, rapport->complained_ns))
			add_charge(charges, member->address, node->roster.leader);
	}
}

void monitoring_tell_wish(struct membership *node)
{
	struct member *leader = roster_find(&node->roster, node->roster.leader);
	struct gossip ack = { .kind = GOSSIP_ACK, .index = node->wish };

	if (!leader || leader == node->self)
		return;
	monitoring_write_charges(node, &ack.body);
	membership_tell(node, leader, &ack);
}

static void take_accused(struct membership *node, const struct entries_block *bits)
{
	bool has_changed = false;

	for (unsigned i = 0; i < node->roster.count; i++) {
		struct rapport *rapport = &node->roster.members[i].rapport;
		bool is_accused = i / 8 < bits->size && bits->bytes[i / 8] >> i % 8 & 1;

		has_changed |= rapport->is_said_accused != is_accused;
		rapport->is_said_accused = is_accused;
	}
	if (has_changed)
		node->config.effects->changed(node->config.argument);
}

/* The lease counts from a time on this node's own clock, so no delay can lengthen it. */
static void take_beat(struct membership *node, struct member *from, const struct gossip *beat)
{
	bool is_current = beat->epoch == node->roster.epoch;
	struct gossip ack = { .kind = GOSSIP_ACK,
			      .stamp = node->now_ns,
			      .echo = beat->stamp,
			      .flag = !is_current || !node->consensus.promised,
			      .ballot = node->consensus.promised,
			      .index = node->wish };

	if (beat->epoch < node->roster.epoch && from->address != node->roster.leader) {
		catching_up_offer(node, beat);
		return;
	}
	monitoring_hear(node, from);
	node->beat_heard_ns =
		MAX(node->beat_heard_ns, node->now_ns - MIN(node->now_ns, beat->index));
	node->leader_is_lame =
		is_current && beat->index > node->phi.pause_ns + 2 * node->config.beat_ns;
	ack.flag &= beat->epoch >= node->roster.epoch;
	if (ack.flag)
		node->backed_ns = node->now_ns;
	if (beat->echo && beat->echo <= node->now_ns)
		node->lease_ns = MAX(node->lease_ns,
				     beat->echo + MIN(beat->duration_ns, node->lease_length_ns));
	if (is_current)
		take_accused(node, &beat->body);
	monitoring_write_charges(node, &ack.body);
	membership_tell(node, from, &ack);
}

void monitoring_receive(struct membership *node, struct member *from, const struct gossip *gossip)
{
	if (gossip->kind == GOSSIP_BEAT) {
		take_beat(node, from, gossip);
		return;
	}
	/* A leader that sends pulses does not know that it is one. */
	if (from->address != node->roster.leader)
		monitoring_hear(node, from);
	if (gossip->kind == GOSSIP_ACK && is_leader(node))
		leading_take_ack(node, from, gossip);
	else if (gossip->kind == GOSSIP_PULSE)
		from->rapport.complained_ns =
			gossip->flag && gossip->epoch == node->roster.epoch ? node->now_ns : 0;
}
