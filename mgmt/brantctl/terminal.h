/* A terminal that is taken over for a live view, and given back however the program ends. */
#ifndef MGMT_BRANTCTL_TERMINAL_H
#define MGMT_BRANTCTL_TERMINAL_H

#include <stdbool.h>

/** Whether standard output is a terminal that can be redrawn. */
bool terminal_is_available(void);
void terminal_take(void);
/** Harmless if it is not taken. */
void terminal_give_back(void);

/** Readable when a key was pressed or the view needs drawing again. */
int terminal_event_fd(void);
/** Consume those events. @return false if the user wants to quit. */
bool terminal_take_events(void);

void terminal_begin_frame(unsigned *lines, unsigned *columns);
void terminal_end_frame(void);

#endif
