/* What to do about each reason, and each kind of incident. */
#include "mgmt/brantctl/findings.h"

#define AS_ROW(number, id, name, help) [number] = { name, help },
static const struct {
	const char *name;
	const char *meaning;
} reasons[BRANT_REASON_LIMIT] = { BRANT_REASONS(AS_ROW) };

#define CHECK_THE_LINK "check that the node runs, and its cable and firewall; see 'brantctl peers'"
#define CHECK_THE_STORE \
	"check the journal's disk or database: its space, load and locks, and the way to it"
#define SEND_IT_ANEW "send to the path instead, or watch the actor and get its new ref"

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): every entry has its index. */
static const char *const reason_remedies[BRANT_REASON_LIMIT] = {
	[BRANT_REASON_STALE_REF] = "the sender kept a ref to an actor that stopped; " SEND_IT_ANEW,
	[BRANT_REASON_NO_SUCH_PATH] = "check the path's spelling, and that its module is loaded",
	[BRANT_REASON_NO_RECIPIENT] = "a reply went to a message with no sender, or a ref was "
				      "never set; ask, do not tell",
	[BRANT_REASON_UNHANDLED] = "handle that type in the actor's present state, or stash it",
	[BRANT_REASON_LATE_REPLY] = "give the ask a longer timeout, or make the actor faster",
	[BRANT_REASON_TIMEOUT] = "make the handler reply to every such request, or call "
				 "brant_unhandled(); if it is only slow, lengthen the timeout",
	[BRANT_REASON_OVER_BUDGET] = "slow the senders down, or raise memory.budget",
	[BRANT_REASON_CONGESTED] = "have the sender wait for room, or make the target faster",
	[BRANT_REASON_TOO_LARGE] = "split the message, or raise limits.message_size on both nodes",
	[BRANT_REASON_BAD_PATH] = "write /user/NAME, brant://NODE/user/NAME or /sharded/TYPE/ID",
	[BRANT_REASON_TOO_MANY_ASKS] =
		"ask less at once, or raise limits.asks; see 'brantctl asks'",
	[BRANT_REASON_UNKNOWN_NODE] = "check the node's name against 'brantctl peers'",
	[BRANT_REASON_STALE_INCARNATION] = "refs do not outlast their node; " SEND_IT_ANEW,
	[BRANT_REASON_CONNECTION_LOST] = CHECK_THE_LINK,
	[BRANT_REASON_SHUTDOWN] = "send it again to a node that is up",
	[BRANT_REASON_MAILBOX_FULL] = "slow the senders down, make the actor faster or a pool, or "
				      "raise its mailbox_capacity",
	[BRANT_REASON_STASH_FULL] = "unstash sooner, or raise the actor's stash_capacity",
	[BRANT_REASON_NOT_PERMITTED] = "set remoting.allow_stop or remoting.allow_spawn there",
	[BRANT_REASON_NO_ROUTEES] = "give the router routees, or find out why they stopped",
	[BRANT_REASON_UNKNOWN_TYPE] =
		"load the module that declares the type on the receiving node",
	[BRANT_REASON_WRONG_SIZE] =
		"the nodes differ on the type's layout; give a new layout a new id",
	[BRANT_REASON_MALFORMED] = "check that sender and receiver have the same schema",
	[BRANT_REASON_GATED] = CHECK_THE_LINK,
	[BRANT_REASON_QUARANTINED] = "wait for that node to start again, and " SEND_IT_ANEW,
	[BRANT_REASON_REJECTED] = "see the actor's failure, and send a command that it accepts",
	[BRANT_REASON_WRITE_FAILED] = CHECK_THE_STORE,
	[BRANT_REASON_JOURNAL_UNAVAILABLE] = CHECK_THE_STORE,
	[BRANT_REASON_SUPERSEDED] = "send it again; if it goes on, two actors share one history",
	[BRANT_REASON_RECOVERY_FAILED] = "run 'brantctl journal verify'",
	[BRANT_REASON_OUTBOX_FULL] = "find out why the receiver does not confirm, or raise "
				     "delivery.outbox",
	[BRANT_REASON_BUFFER_FULL] = "see 'brantctl shards', or raise sharding.buffer",
	[BRANT_REASON_NO_OWNER] = "check that a member with the type and its role is up",
	[BRANT_REASON_OTHER_SHARDS] = "give the type the same number of shards on every node",
	[BRANT_REASON_LOCAL_JOURNAL] = "give every member the same postgresql:// journal",
	[BRANT_REASON_NO_CONTACT] = "check the client's seeds, and that a member has the type",
	[BRANT_REASON_WRONG_KEY] = "give the client the cluster's key file",
	[BRANT_REASON_WRONG_CLUSTER] = "correct the client's cluster or its seeds",
	[BRANT_REASON_NO_SUBSCRIBERS] = "check the name and the groups in 'brantctl topics', and "
					"publish after the subscriber's acknowledgement",
	[BRANT_REASON_LAGGING] = "find the laggard in 'brantctl topics', and have publishers wait "
				 "for room; or raise topics.backlog",
	[BRANT_REASON_NO_ID] = "put the entity's id in the path",
	[BRANT_REASON_NO_SUCH_KEY] = "create the key with an update, or read from more replicas",
	[BRANT_REASON_KEY_DELETED] = "use another key",
	[BRANT_REASON_WRONG_DATA_TYPE] = "see the key's type in 'brantctl data list'",
	[BRANT_REASON_OVERFLOW] = "use a smaller amount, or another key",
	[BRANT_REASON_DATA_FULL] = "raise data.keys, or spread the value over several keys",
};

static const char *const kind_remedies[INCIDENT_KIND_LIMIT] = {
	[INCIDENT_FAILURE] = "mend what the actor reports; its supervisor decides what follows",
	[INCIDENT_RESTART_LIMIT] = "mend the failure, or give the supervisor more restarts",
	[INCIDENT_STALL] =
		"it holds up its whole worker; split the work, or use a pinned dispatcher",
	[INCIDENT_JOURNAL_SLOW] = CHECK_THE_STORE,
	[INCIDENT_JOURNAL] = CHECK_THE_STORE,
	[INCIDENT_NETWORK] = CHECK_THE_LINK,
	[INCIDENT_CRASH] = "the backtrace is at the end of that run's standard error",
	[INCIDENT_KILLED] = "look in the system's log for an OOM kill or a reboot",
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

brant_reason reason_by_name(const char *name)
{
	for (unsigned i = 0; i < BRANT_REASON_LIMIT; i++)
		if (reasons[i].name && !strcmp(reasons[i].name, name))
			return i;
	return BRANT_REASON_NONE;
}

const char *meaning_of_reason(brant_reason reason)
{
	return reasons[reason].meaning ?: "";
}

const char *remedy_for_reason(brant_reason reason)
{
	return reason_remedies[reason] ?: "";
}

const char *remedy_for(const struct finding *finding)
{
	const struct witness *node = finding->target.node;

	finding = finding->cause ?: finding;
	if (finding->reason == BRANT_REASON_TIMEOUT && node && !node->answer)
		return CHECK_THE_LINK;
	if (finding->reason)
		return remedy_for_reason(finding->reason);
	/* A warning of the network's gives its own remedy after a semicolon. */
	if (finding->is_routine ||
	    (finding->kind == INCIDENT_NETWORK && strstr(finding_text(finding, "text"), "; ")))
		return "";
	return kind_remedies[finding->kind] ?: "";
}
