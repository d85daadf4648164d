/* A player keeps numbered balls in flight against a wall, and times them. */
#include <stdlib.h>
#include <time.h>

#include "demo.h"

#define BALLS_MAX 65536
#define TIMINGS_MAX 65536
#define RETURNS_PER_CLOCK_READ 4096

struct rally {
	char wall[64]; /* Its path. */
	uint32_t balls;
	uint32_t duration_ms;
};
BRANT_MESSAGE(rally, 0x2000,
	      BRANT_FIELDS(BRANT_ARRAY_FIELD(rally, wall), BRANT_FIELD(rally, balls),
			   BRANT_FIELD(rally, duration_ms)));

struct score {
	uint64_t messages; /* There and back are two. */
	uint64_t elapsed_ns;
	uint64_t median_round_trip_ns; /* Only with a single ball. */
	bool checksum_ok;
};
BRANT_MESSAGE(score, 0x2001,
	      BRANT_FIELDS(BRANT_FIELD(score, messages), BRANT_FIELD(score, elapsed_ns),
			   BRANT_FIELD(score, median_round_trip_ns),
			   BRANT_FIELD(score, checksum_ok)));

struct ball {
	uint64_t number;
};
BRANT_MESSAGE(ball, 0x2002);

struct game {
	uint64_t served;
	uint64_t returned;
	uint64_t sum_in_flight;
	bool single_ball;
	bool over;
	brant_ref client;
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t served_at_ns;
	size_t timing_count;
};

struct player {
	struct game game;
	uint64_t timings_ns[TIMINGS_MAX];
};

static uint64_t clock_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return BRANT_SECONDS(time.tv_sec) + time.tv_nsec;
}

static struct ball next_ball(struct game *game)
{
	game->sum_in_flight += ++game->served;
	return (struct ball){ game->served };
}

static void begin(brant_ctx *ctx, struct game *game, const brant_msg *msg)
{
	const struct rally *rally = BRANT_AS(msg, rally);
	uint64_t now_ns = clock_ns();

	if (!rally || !rally->balls || rally->balls > BALLS_MAX ||
	    !memchr(rally->wall, 0, sizeof(rally->wall)) || game->returned < game->served) {
		brant_unhandled(ctx);
		return;
	}
	*game = (struct game){ .single_ball = rally->balls == 1,
			       .client = msg->sender,
			       .start_ns = now_ns,
			       .end_ns = now_ns + BRANT_MS(rally->duration_ms),
			       .served_at_ns = now_ns };
	for (uint32_t i = 0; i < rally->balls; i++)
		brant_send(ctx, &(brant_letter){ .path = rally->wall,
						 BRANT_BODY(ball, next_ball(game).number) });
}

static void read_clock(struct player *self)
{
	struct game *game = &self->game;
	uint64_t now_ns = clock_ns();

	if (game->single_ball)
		self->timings_ns[game->timing_count++] = now_ns - game->served_at_ns;
	game->served_at_ns = now_ns;
	game->over = now_ns >= game->end_ns || game->timing_count == TIMINGS_MAX;
}

static int compare_timings(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void finish(brant_ctx *ctx, struct player *self)
{
	const struct game *game = &self->game;
	struct score score = { 0 };

	score.messages = game->served + game->returned;
	score.elapsed_ns = clock_ns() - game->start_ns;
	score.checksum_ok = game->sum_in_flight == 0;
	qsort(self->timings_ns, game->timing_count, sizeof(uint64_t), compare_timings);
	if (game->timing_count)
		score.median_round_trip_ns = self->timings_ns[game->timing_count / 2];
	brant_tell(ctx, game->client, BRANT_ID(score), &score, sizeof(score));
}

static void player_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct ball *ball = BRANT_AS(msg, ball);
	struct player *self = state;
	struct game *game = &self->game;

	if (!ball) {
		begin(ctx, game, msg);
		return;
	}
	game->returned++;
	game->sum_in_flight -= ball->number;
	if (!game->over && (game->single_ball || game->returned % RETURNS_PER_CLOCK_READ == 0))
		read_clock(self);
	if (!game->over)
		BRANT_REPLY(ctx, ball, next_ball(game).number);
	else if (game->returned == game->served)
		finish(ctx, self);
}

const brant_actor_type player_type = {
	.name = "player",
	.state_size = sizeof(struct player),
	.receive = player_receive,
};

static void wall_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct ball *ball = BRANT_AS(msg, ball);

	(void)state;
	if (ball)
		BRANT_REPLY(ctx, ball, ball->number);
	else
		brant_unhandled(ctx);
}

const brant_actor_type wall_type = { .name = "wall", .receive = wall_receive };
