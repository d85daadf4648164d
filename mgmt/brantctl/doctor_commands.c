/* doctor, which needs no daemon. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mgmt/brantctl/client.h"
#include "mgmt/config/text.h"
#include "mgmt/doctor/doctor.h"

#define REMARK_INDENT 9

static void print_line(int indent, const char *label, const char *text)
{
	char *shown = text && *text ? strdup(text) : NULL;

	if (shown)
		printf("%*s%s%s\n", indent, "", label, text_make_printable(shown));
	free(shown);
}

static void print_finding(const json_t *finding)
{
	const json_t *command;
	size_t i;

	printf("%-*s%-16s", REMARK_INDENT, text_at(finding, "verdict"), text_at(finding, "check"));
	print_line(0, "", text_at(finding, "detail"));
	print_line(REMARK_INDENT, "CAUTION: ", text_at(finding, "caution"));
	json_array_foreach(json_object_get(finding, "commands"), i, command)
		print_line(REMARK_INDENT + 4, "", json_string_value(command));
	print_line(REMARK_INDENT, "", text_at(finding, "advice"));
}

static void print_report(const json_t *report, json_int_t faults)
{
	json_int_t warnings = integer_at(report, "warnings");
	bool has_commands = false;
	const json_t *finding;
	size_t i;

	json_array_foreach(json_object_get(report, "checks"), i, finding) {
		print_finding(finding);
		has_commands |= json_array_size(json_object_get(finding, "commands")) > 0;
	}
	printf("\n%lld fault%s and %lld warning%s ", faults, faults == 1 ? "" : "s", warnings,
	       warnings == 1 ? "" : "s");
	print_line(0,
		   flag_at(report, "service") ? "for the service, which runs as " : "for the user ",
		   text_at(report, "user"));
	if (has_commands)
		puts("Nothing was changed. The commands are for a root shell, in this order.");
}

static enum exit_status run_doctor(const struct invocation *invocation)
{
	struct doctor_request request = {
		.file = invocation->arguments[0],
		.root = option_text(invocation, "root"),
		.user = option_text(invocation, "user"),
	};
	brant_error error;
	json_t *report = doctor_examine(&request, &error);
	json_int_t faults = integer_at(report, "faults");
	struct failure failure;

	if (!report) {
		failure_set(&failure, "not_examined", "%s", error.text);
		failure_report(&failure, invocation);
		return STATUS_USAGE;
	}
	if (invocation->json) {
		json_dumpf(report, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
		putchar('\n');
	} else {
		print_report(report, faults);
	}
	json_decref(report);
	return faults ? STATUS_FAILED : STATUS_DONE;
}

const struct cli_command cli_doctor_commands[] = {
	{ "doctor", "[FILE] [--root DIR] [--user NAME]", 1, "Check this machine against a config",
	  run_doctor,
	  .details =
		  "Checks the config FILE, by default /etc/brant/brant.conf, and then what it "
		  "needs: the NIC, its IOMMU group and drivers, hugepages, CPUs, limits, the key "
		  "and the data directory. It prints the commands that mend each fault, changes "
		  "nothing and needs no daemon. The exit status is 1 for a fault, and 0 if there "
		  "are only warnings. --user names whom the node will run as: by default the "
		  "service's user for the service's config, and otherwise you. --root reads "
		  "/sys, /proc, /dev and the config's paths beneath DIR.",
	  .examples = "sudo brantctl doctor\n"
		      "brantctl doctor app.conf --user brant\n"
		      "brantctl --json doctor --root /host" },
	{ 0 },
};
