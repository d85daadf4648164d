/* Streams: graphs of sources, flows and sinks, with backpressure. This brings in every stage. */
#ifndef BRANT_STREAM_H
#define BRANT_STREAM_H

#include <brant/asking.h>
#include <brant/ends.h>
#include <brant/flows.h>
#include <brant/framing.h>
#include <brant/inline.h>
#include <brant/junctions.h>
#include <brant/lifetime.h>
#include <brant/timing.h>

#endif
