/* A module whose loading lasts until the pipe `gate` has been opened and closed. */
#include <stdio.h>

#include <brant/actor.h>

__attribute__((constructor)) static void await_gate(void)
{
	FILE *gate = fopen("gate", "r");

	if (!gate)
		return;
	fgetc(gate);
	fclose(gate);
}

static int tardy_start(brant_ctx *ctx)
{
	(void)ctx;
	return 0;
}

BRANT_MODULE(tardy, tardy_start);
