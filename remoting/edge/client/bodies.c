/* Streamed bodies. libcurl is paused while a download's piece waits, or an upload has none. */
#include <errno.h>
#include <inttypes.h>

#include "client.h"
#include "stages.h"

static brant_flow add_stage(struct transfer *transfer, brant_graph *graph, const brant_flow *input)
{
	const struct body_stage state = { .client = brant_self(transfer->client->ctx),
					  .transfer = transfer->id,
					  .is_wanted = true };

	return brant_graph_add(
		graph, input ? &upload_sink : &download_source,
		&(brant_stage_options){ .inputs = input,
					.input_count = input != NULL,
					.size = BRANT_ITEMS,
					.state = &state,
					.actor = input ? &transfer->upload.stage
						       : &transfer->download.stage });
}

static int run(struct transfer *transfer, brant_graph *graph, struct body_stream *stream)
{
	brant_error error;
	int rc = brant_graph_run(
		graph,
		&(brant_run_options){ .placement = BRANT_PLACE_HERE,
				      .notify = brant_self(transfer->client->ctx),
				      .tag = transfer->id + (stream == &transfer->upload) },
		&error);

	stream->has_begun = rc == 0;
	stream->has_ended = rc < 0;
	return rc < 0 ? transfer_fail(transfer, rc, "%s", error.text) : 0;
}

static int send_piece(struct transfer *transfer, struct body_stream *stream, bool is_last)
{
	struct bytes *bytes =
		stream == &transfer->download ? &transfer->body : &(struct bytes){ 0 };
	int rc = brant_send(transfer->client->ctx,
			    &(brant_letter){ .to = stream->stage,
					     BRANT_BODY(brant_fetch_piece, transfer->id, is_last,
							transfer->fault),
					     .tail = bytes->data,
					     .tail_size = bytes->size });

	if (rc < 0)
		return transfer_fail(transfer, rc, "a piece of the body cannot be sent: %s",
				     strerror(-rc));
	bytes->size = 0;
	return 0;
}

int download_begin(struct transfer *transfer, brant_ref *offer)
{
	brant_graph *graph = brant_graph_create(transfer->client->ctx);

	brant_sink_offer(add_stage(transfer, graph, NULL), offer,
			 &(brant_stream_ref_options){
				 .timeout_ns = transfer->client->options.idle_timeout_ns });
	transfer->is_piece_wanted = true;
	return run(transfer, graph, &transfer->download);
}

void download_feed(struct transfer *transfer)
{
	if (transfer->is_piece_wanted && transfer->body.size &&
	    send_piece(transfer, &transfer->download, false) == 0)
		transfer->is_piece_wanted = false;
}

int upload_begin(struct transfer *transfer)
{
	brant_graph *graph;
	brant_flow flow;

	if (brant_is_nobody(transfer->request->upload))
		return 0;
	graph = brant_graph_create(transfer->client->ctx);
	flow = brant_source_ref(graph, transfer->request->upload, BRANT_ITEMS, NULL);
	add_stage(transfer, graph, &flow);
	return run(transfer, graph, &transfer->upload);
}

static void drop_piece(struct transfer *transfer)
{
	brant_ctx *ctx = transfer->client->ctx;

	brant_buffer_release(ctx, transfer->piece);
	transfer->piece = NULL;
	if (!transfer->upload.has_ended &&
	    BRANT_TELL(ctx, transfer->upload.stage, brant_fetch_want, transfer->id) < 0)
		transfer_fail(transfer, -ENOBUFS, "the memory budget has no room for the upload");
}

size_t upload_read(char *out, size_t one, size_t size, void *argument)
{
	struct transfer *transfer = argument;
	size_t left;

	if (transfer->fault.error)
		return CURL_READFUNC_ABORT;
	if (!transfer->piece && transfer->upload.has_ended)
		return 0;
	if (!transfer->piece) {
		transfer->paused |= CURLPAUSE_SEND;
		return CURL_READFUNC_PAUSE;
	}
	left = brant_buffer_size(transfer->piece) - transfer->piece_offset;
	size = MIN(one * size, left);
	memcpy(out, (char *)brant_buffer_data(transfer->piece) + transfer->piece_offset, size);
	transfer->piece_offset += size;
	if (size == left)
		drop_piece(transfer);
	return size;
}

static void take_piece(struct transfer *transfer, const brant_msg *msg, bool is_last)
{
	uint64_t promised = transfer->request->upload_size;

	transfer->upload_bytes += BRANT_TAIL_COUNT(msg, brant_fetch_piece);
	transfer->upload.has_ended = is_last;
	transfer->piece = brant_buffer_keep(transfer->client->ctx, msg);
	transfer->piece_offset = PIECE_HEAD_BYTES;
	if (promised &&
	    (transfer->upload_bytes > promised || (is_last && transfer->upload_bytes < promised)))
		transfer_fail(transfer, -EINVAL,
			      "the upload is not of the %" PRIu64 " bytes that were stated",
			      promised);
	else if (!transfer->piece)
		transfer_fail(transfer, -ENOBUFS, "the memory budget has no room for the upload");
	else
		exchange_resume(transfer, CURLPAUSE_SEND);
}

static void take_want(struct transfer *transfer, bool is_for_upload)
{
	if (!is_for_upload) {
		transfer->is_piece_wanted = true;
		download_feed(transfer);
	}
	exchange_resume(transfer, is_for_upload ? CURLPAUSE_SEND : CURLPAUSE_RECV);
}

static void take_end(struct transfer *transfer, const struct brant_stream_ended *ended)
{
	struct body_stream *stream = ended->tag & 1 ? &transfer->upload : &transfer->download;

	if (!stream->has_ended)
		transfer_fail(transfer, ended->error ?: -ECANCELED, "the %s ended: %s",
			      ended->tag & 1 ? "upload" : "response's stream",
			      ended->error ? ended->text : "it was cancelled");
	stream->has_ended = true;
}

bool bodies_receive(struct client *client, const brant_msg *msg)
{
	const struct brant_stream_ended *ended = BRANT_AS(msg, brant_stream_ended);
	const struct brant_fetch_piece *piece = BRANT_AS(msg, brant_fetch_piece);
	const struct brant_fetch_want *want = BRANT_AS(msg, brant_fetch_want);
	struct transfer *transfer;
	uint64_t id;

	if (!ended && !piece && !want)
		return false;
	id = ended ? ended->tag : piece ? piece->transfer : want->transfer;
	transfer = transfer_with_id(client, id & ~UINT64_C(1));
	if (!transfer)
		return true;
	if (ended)
		take_end(transfer, ended);
	else if (piece)
		take_piece(transfer, msg, piece->is_last);
	else
		take_want(transfer, id & 1);
	if (transfer->fault.error)
		transfer_end(transfer);
	return true;
}

static void end_stream(struct transfer *transfer, struct body_stream *stream)
{
	if (stream->has_begun && !stream->has_ended && send_piece(transfer, stream, true) < 0)
		brant_stop(transfer->client->ctx, stream->stage);
	stream->has_ended = true;
}

void bodies_end(struct transfer *transfer)
{
	/* An offer that was never taken is, so that its stream hears why at once. */
	if (!transfer->upload.has_begun && !transfer->upload.has_ended)
		upload_begin(transfer);
	end_stream(transfer, &transfer->upload);
	end_stream(transfer, &transfer->download);
}
