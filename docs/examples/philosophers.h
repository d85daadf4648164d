/* The table of philosophers.c: /user/philosopher0 and so on, with a chopstick between each two. */
#ifndef EXAMPLES_PHILOSOPHERS_H
#define EXAMPLES_PHILOSOPHERS_H

#include <brant/fsm.h>

#define SEATS 5
#define MEALS 3
#define MEAL_NS BRANT_MS(10)

enum philosopher_state {
	THINKING,
	REACHING_LEFT,
	REACHING_RIGHT,
	EATING,
};

#endif
