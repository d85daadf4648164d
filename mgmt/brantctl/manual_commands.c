/* The manual pages, made from the tables of commands and of config keys. */
#include <stdio.h>
#include <string.h>

#include "mgmt/brantctl/catalogue.h"
#include "mgmt/brantctl/help.h"
#include "mgmt/config/keys.h"
#include "mgmt/config/section.h"
#include "mgmt/config/text.h"

/* As lines of text, whatever roff would make of them. */
static void put_text(const char *text)
{
	fputs("\\&", stdout);
	for (; *text; text++) {
		const char *escape = *text == '\\'   ? "\\e"
				     : *text == '-'  ? "\\-"
				     : *text == '\'' ? "\\(aq"
				     : *text == '\n' ? "\n\\&"
				     : *text == '`'  ? ""
						     : NULL;

		if (escape)
			fputs(escape, stdout);
		else
			putchar(*text);
	}
}

static void put_after(const char *request, const char *text)
{
	fputs(request, stdout);
	put_text(text);
	putchar('\n');
}

static void put_head(const char *name, int section, const char *summary)
{
	printf(".TH %s %d \"\" \"Brant " BRANT_VERSION_TEXT "\"\n.nh\n.ad l\n.SH NAME\n%s \\- %s\n",
	       name, section, name, summary);
}

static void put_examples(const char *lines)
{
	put_after(".IP\n.EX\n", lines);
	puts(".EE");
}

static void put_item(const char *name, const char *rest, const char *meaning)
{
	fputs(".TP\n\\fB", stdout);
	put_text(name);
	fputs("\\fR", stdout);
	put_after(*rest ? " " : "", rest);
	put_text(meaning);
	puts(".");
}

static void put_brantctl(void)
{
	put_head("brantctl", 1, "operate a Brant node");
	put_after(".SH SYNOPSIS\n", HELP_SYNOPSIS " COMMAND ...");
	put_after(".SH DESCRIPTION\n", "It speaks to brantd over a Unix socket, which only the "
				       "daemon's user and root can use.");
	put_after(".PP\n", help_on_targets);
	puts(".SH OPTIONS");
	for (const struct common_option *option = common_options; option->usage; option++)
		put_item(option->usage, "", option->meaning);
	puts(".SH COMMANDS");
	for (size_t i = 0; catalogue_at(i); i++) {
		const struct cli_command *command = catalogue_at(i);

		put_item(command->name, command->usage, command->summary);
		if (command->details)
			put_after("", command->details);
		put_examples(command->examples);
	}
	put_after(".SH EXIT STATUS\n", help_on_status);
	puts(".SH SEE ALSO\n.BR brantd (8),\n.BR brant.conf (5)");
}

static void put_brantd(void)
{
	put_head("brantd", 8, "run a Brant node");
	put_after(".SH SYNOPSIS\n", "brantd [-c FILE] [OPTION]...");
	put_after(".SH DESCRIPTION\n",
		  "It runs actors on pinned lcores, stays in the foreground and logs to standard "
		  "error. With no argument it runs one node on " CONFIG_DEFAULT_LISTEN
		  ". Flags override the config file.");
	puts(".SH OPTIONS");
	put_item("-c, --config", "FILE", "Read this config file");
	put_item("--set", "KEY=VALUE", "Set any key of brant.conf(5)");
	put_item("--check", "", "Check the config and exit, starting nothing");
	put_item("--list-keys", "", "Print every config key and exit");
	for (const struct config_key *key = config_keys; key < config_keys + config_key_count;
	     key++) {
		char flag[OPTION_NAME_BYTES];

		snprintf(flag, sizeof(flag), "--%s", key->flag ?: "");
		if (key->flag)
			put_item(flag, key->form, key->help);
	}
	puts(".SH SIGNALS");
	put_item("SIGTERM, SIGINT", "", "Leave the cluster gracefully, and exit");
	put_item("SIGHUP", "", "Read the config file and the key file again");
	put_after(".SH EXIT STATUS\n",
		  "0 it was told to stop, 1 the node could not start or a handler was stuck at the "
		  "stop, 2 a wrong flag, key or value.");
	puts(".SH EXAMPLES");
	put_examples("brantd --module echo\nbrantd -c /etc/brant/brant.conf --set log.level=debug");
	puts(".SH SEE ALSO\n.BR brantctl (1),\n.BR brant.conf (5)");
}

static void put_keys(const char *prefix, struct key_table table)
{
	for (const struct config_key *key = table.keys; key < table.keys + table.count; key++) {
		char name[128], text[KEY_TEXT_BYTES];

		snprintf(name, sizeof(name), "%s%s =", prefix, key->name);
		put_item(name, config_key_form(key, text), key->help);
		put_after(".br\nDefault: ", config_key_default(key, text));
	}
}

static void put_config(void)
{
	put_head("brant.conf", 5, "the config file of brantd");
	put_after(".SH DESCRIPTION\n",
		  "The file is UTF-8 text with lines of 'key = value'. 'budget' under the heading "
		  "[memory] is the key memory.budget, and may be written so. A comment starts with "
		  "# or ;. A list has commas between its items, and its key may be repeated. An "
		  "empty value means the default. A relative path starts from the file's folder.");
	put_after(
		".PP\n",
		"A size is bytes, or a number with KiB, MiB, GiB or TiB. A duration is a number "
		"with ns, us, ms, s, min or h. A module's settings go in a section with its name.");
	put_after(".PP\n", "'brantctl config check FILE' finds mistakes, and 'brantctl config "
			   "reload' applies changes.");
	puts(".SH KEYS");
	put_keys("", (struct key_table){ config_keys, config_key_count });
	puts(".SH KEYS OF A DISPATCHER");
	put_keys(DISPATCHER_PREFIX "NAME.", dispatcher_keys);
	puts(".SH KEYS OF AN ACTOR'S PATH");
	put_keys("/PATH.", path_keys);
	puts(".SH SEE ALSO\n.BR brantd (8),\n.BR brantctl (1)");
}

static enum exit_status run_manual(const struct invocation *invocation)
{
	const char *page = invocation->arguments[0] ?: "brantctl";

	if (!strcmp(page, "brantctl")) {
		put_brantctl();
	} else if (!strcmp(page, "brantd")) {
		put_brantd();
	} else if (!strcmp(page, "brant.conf")) {
		put_config();
	} else {
		text_complain("the pages are brantctl, brantd and brant.conf");
		return STATUS_USAGE;
	}
	return STATUS_DONE;
}

const struct cli_command cli_manual_commands[] = {
	{ "manual", "[PAGE]", 1, "Print a manual page, as roff", run_manual,
	  .details = "PAGE is brantctl, brantd or brant.conf.",
	  .examples = "brantctl manual brant.conf | man -l -" },
	{ 0 },
};
