#include "mgmt/brantctl/terminal.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

#include "dataplane/util.h"

/* The alternate screen, with no cursor. */
#define ENTER "\033[?1049h\033[?25l"
#define LEAVE "\033[?25h\033[?1049l"
#define GO_HOME "\033[H"
#define CLEAR_BELOW "\033[J"

static const int heeded[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH };

static struct {
	bool is_taken;
	bool has_keys;
	struct termios saved;
	sigset_t signals;
	int signal_fd;
	int event_fd;
} terminal;

bool terminal_is_available(void)
{
	return isatty(STDOUT_FILENO) && strcmp(getenv("TERM") ?: "dumb", "dumb") != 0;
}

static void enter(void)
{
	struct termios raw = terminal.saved;

	raw.c_lflag &= ~(ICANON | ECHO);
	raw.c_cc[VMIN] = raw.c_cc[VTIME] = 0;
	if (terminal.has_keys)
		tcsetattr(STDIN_FILENO, TCSANOW, &raw);
	fputs(ENTER, stdout);
	fflush(stdout);
}

static void leave(void)
{
	if (terminal.has_keys)
		tcsetattr(STDIN_FILENO, TCSANOW, &terminal.saved);
	fputs(LEAVE, stdout);
	fflush(stdout);
}

static void heed(int fd)
{
	epoll_ctl(terminal.event_fd, EPOLL_CTL_ADD, fd,
		  &(struct epoll_event){ .events = EPOLLIN, .data.fd = fd });
}

void terminal_take(void)
{
	static char frame[KIB(64)];

	setvbuf(stdout, frame, _IOFBF, sizeof(frame)); /* One write, so that nothing flickers. */
	sigemptyset(&terminal.signals);
	for (size_t i = 0; i < ARRAY_COUNT(heeded); i++)
		sigaddset(&terminal.signals, heeded[i]);
	terminal.signal_fd = signalfd(-1, &terminal.signals, SFD_NONBLOCK | SFD_CLOEXEC);
	terminal.event_fd = epoll_create1(EPOLL_CLOEXEC);
	if (terminal.signal_fd >= 0 && terminal.event_fd >= 0)
		sigprocmask(SIG_BLOCK, &terminal.signals, NULL);
	heed(terminal.signal_fd);
	terminal.has_keys = tcgetattr(STDIN_FILENO, &terminal.saved) == 0;
	if (terminal.has_keys)
		heed(STDIN_FILENO);
	terminal.is_taken = true;
	enter();
}

void terminal_give_back(void)
{
	if (!terminal.is_taken)
		return;
	terminal.is_taken = false;
	leave();
	close(terminal.event_fd);
	close(terminal.signal_fd);
	sigprocmask(SIG_UNBLOCK, &terminal.signals, NULL);
}

int terminal_event_fd(void)
{
	return terminal.is_taken ? terminal.event_fd : -1;
}

/* Have the signal do what it would have done, with the terminal as it was. */
static void pass_on(int number)
{
	leave();
	raise(number);
	sigprocmask(SIG_UNBLOCK, &terminal.signals, NULL);
	sigprocmask(SIG_BLOCK, &terminal.signals, NULL);
	enter();
}

/* A terminal that has hung up is readable for ever, and gives nothing. */
static bool take_keys(void)
{
	char keys[64];
	ssize_t count = read(STDIN_FILENO, keys, sizeof(keys));

	return count > 0 && !memchr(keys, 'q', count) && !memchr(keys, 'Q', count);
}

bool terminal_take_events(void)
{
	struct signalfd_siginfo caught;
	struct epoll_event event;

	if (epoll_wait(terminal.event_fd, &event, 1, 0) != 1)
		return true;
	if (event.data.fd == STDIN_FILENO)
		return take_keys();
	if (read(terminal.signal_fd, &caught, sizeof(caught)) == sizeof(caught) &&
	    caught.ssi_signo != SIGWINCH)
		pass_on((int)caught.ssi_signo);
	return true;
}

void terminal_begin_frame(unsigned *lines, unsigned *columns)
{
	struct winsize size = { 0 };

	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	*lines = size.ws_row ?: 24;
	*columns = size.ws_col ?: 80;
	fputs(GO_HOME, stdout);
}

void terminal_end_frame(void)
{
	fputs(CLEAR_BELOW, stdout);
	fflush(stdout);
}
