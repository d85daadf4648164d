/* till.c under the test kit: a payment that fails may or may not have been taken. */
#include <err.h>
#include <stdio.h>

#include <brant/testkit.h>

#include "till.h"

extern const brant_module till_module;

static void pay_with(brant_kit *kit, brant_journal_fault fault, uint32_t cents)
{
	brant_letter letter = { .path = "/user/till", BRANT_BODY(pay, .cents = cents) };
	const brant_msg *reply;

	brant_kit_fail_journal(kit, fault);
	if (brant_ask_wait(brant_kit_ctx(kit), &letter, &reply) == 0)
		printf("%u\n", (unsigned)BRANT_AS(reply, takings)->cents);
	else if (reply)
		puts(brant_reason_name(BRANT_AS(reply, brant_ask_failed)->reason));
}

int main(void)
{
	brant_error error;
	brant_kit *kit;

	if (brant_kit_create(NULL, &kit, &error) < 0 ||
	    brant_module_start(brant_kit_ctx(kit), &till_module, &error) < 0)
		errx(1, "%s", error.text);
	pay_with(kit, BRANT_JOURNAL_WORKS, 1);
	pay_with(kit, BRANT_JOURNAL_LOSES_WRITES, 20);
	pay_with(kit, BRANT_JOURNAL_LOSES_ANSWERS, 300);
	pay_with(kit, BRANT_JOURNAL_UNREACHABLE, 4000);
	pay_with(kit, BRANT_JOURNAL_WORKS, 0);
	if (brant_kit_finish(kit, &error) < 0)
		errx(1, "%s", error.text);
	return 0;
}
