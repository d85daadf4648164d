/* pub, sub and topics. */
#include "mgmt/brantctl/topic_commands.h"

#include "mgmt/brantctl/message_commands.h"

static enum exit_status run_pub(const struct invocation *invocation)
{
	return send_messages(invocation,
			     json_pack("{s:s, s:s, s:b}", "target", invocation->arguments[0],
				       "type", option_text(invocation, "type") ?: "json",
				       "each_group", option_is_given(invocation, "each-group")),
			     false);
}

const struct cli_command cli_topic_commands[] = {
	{ "pub", "TOPIC JSON|- [--type TYPE] [--each-group]", 2,
	  "Publish a message, or each line of standard input", run_pub,
	  .details = "Every subscriber in the cluster that is in no group gets it; with "
		     "--each-group, one member of each group gets it instead. With nobody to get "
		     "it, it is a dead letter. --type is json by default, which carries any JSON "
		     "text unchanged, or a message type with described fields. With - for JSON, "
		     "each line of standard input is a message, sent as fast as the subscribers "
		     "take them.",
	  .examples = "brantctl pub news '{\"text\":\"hello\"}'\n"
		      "brantctl pub jobs --each-group - < jobs.jsonl" },
	{ "sub", "TOPIC [--count N] [--group NAME]", 1, "Print each message of a topic on one line",
	  run_sub,
	  .details =
		  "It writes 'subscribed' to standard error once the other members know, and "
		  "runs until Ctrl-C, the end of its reader or of the daemon, or --count "
		  "messages. --timeout does not end it. With --group it shares what is published "
		  "to each group with the others of that name. A reader that stalls misses "
		  "messages: standard error says how many, they are part of --count, and the "
		  "exit status is 1.",
	  .examples = "brantctl sub news\nbrantctl sub jobs --group workers --count 100" },
	{ "topics", "[--limit N] [--after X] [--node NODE]", 0,
	  "Show topics, their subscribers and laggards", run_topics,
	  .details =
		  "It asks every member, or only --node, and exits 1 if one does not answer. "
		  "There is a row for each topic, group and registered path. --limit is the "
		  "page's length: 100 by default, and at most 250. --after takes the cursor that "
		  "the last page ended with.",
	  .examples = "brantctl topics\nbrantctl topics --limit 20 --after news" },
	{ 0 },
};
