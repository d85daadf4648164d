/* The cases, which docs/benchmarks.md describes. */
#ifndef BENCH_CASES_CASES_H
#define BENCH_CASES_CASES_H

#include "stage.h"

void case_pairs(struct bench *bench);
void case_crosspairs(struct bench *bench);
void case_pingpong(struct bench *bench);
void case_ring(struct bench *bench);
void case_fanin(struct bench *bench);
void case_fanout(struct bench *bench);
void case_scatter(struct bench *bench);
void case_scatter_no_hook(struct bench *bench);
void case_entities(struct bench *bench);
void case_entities_no_hook(struct bench *bench);
void case_move(struct bench *bench);
void case_skew(struct bench *bench);
void case_updates(struct bench *bench);
void case_fused(struct bench *bench);
void case_fused_inline(struct bench *bench);
void case_spawn(struct bench *bench);
void case_footprint(struct bench *bench);
void case_remote(struct bench *bench);
void case_rtt(struct bench *bench);
void case_latency(struct bench *bench);
void case_payload(struct bench *bench);
void case_journal_write(struct bench *bench);
void case_journal_replay_long(struct bench *bench);
void case_journal_replay_short(struct bench *bench);
void case_journal_baseline(struct bench *bench);

/** Whether case_journal_baseline() knows the store at @p url. */
bool has_baseline(const char *url);

/* What a second process runs. */
void part_footprint(struct bench *bench);
void part_receiver(struct bench *bench);
void part_timekeeper(struct bench *bench);
void part_reader(struct bench *bench);

#endif
