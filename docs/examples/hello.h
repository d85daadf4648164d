/* The messages of /user/greeter. */
#ifndef EXAMPLES_HELLO_H
#define EXAMPLES_HELLO_H

#include <brant/actor.h>

struct greet {
	char name[32];
};
BRANT_MESSAGE(greet, 0x1000, BRANT_FIELDS(BRANT_ARRAY_FIELD(greet, name)));

struct greeting {
	uint32_t count;
	char text[44];
};
BRANT_MESSAGE(greeting, 0x1001,
	      BRANT_FIELDS(BRANT_FIELD(greeting, count), BRANT_ARRAY_FIELD(greeting, text)));

#endif
