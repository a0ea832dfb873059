//go:build mpi

#define _GNU_SOURCE
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "shim.h"

// MPI libraries install signal handlers without SA_ONSTACK, and Go dies when
// one runs on a goroutine's stack. So whatever MPI changes is put back.
int hard_init(void) {
	struct sigaction before[NSIG], after;
	int known[NSIG], provided;
	for (int s = 1; s < NSIG; s++)
		known[s] = sigaction(s, NULL, &before[s]) == 0;
	int code = MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
	for (int s = 1; s < NSIG; s++)
		if (known[s] && sigaction(s, NULL, &after) == 0 && after.sa_handler != before[s].sa_handler)
			sigaction(s, &before[s], NULL);
	return code;
}

int hard_world_handle(void) { return MPI_Comm_c2f(MPI_COMM_WORLD); }

int hard_open(hard_comm *c, int handle, int capacity) {
	MPI_Comm host = MPI_Comm_f2c(handle);
	int inter = 0;
	if (host == MPI_COMM_NULL || MPI_Comm_test_inter(host, &inter) != MPI_SUCCESS || inter)
		return MPI_ERR_COMM;
	int code = MPI_Comm_dup(host, &c->comm);
	if (code != MPI_SUCCESS)
		return code;
	MPI_Comm_set_errhandler(c->comm, MPI_ERRORS_RETURN);
	MPI_Comm_rank(c->comm, &c->rank);
	MPI_Comm_size(c->comm, &c->size);
	c->capacity = capacity;
	c->inbox = malloc(capacity);
	c->receive = MPI_REQUEST_NULL;
	c->bell[0] = c->bell[1] = -1;
	code = c->inbox && pipe(c->bell) == 0 ? hard_post(c) : MPI_ERR_NO_MEM;
	if (code != MPI_SUCCESS) {
		hard_close(c);
		return code;
	}
	for (int i = 0; i < 2; i++) {
		fcntl(c->bell[i], F_SETFL, O_NONBLOCK);
		fcntl(c->bell[i], F_SETFD, FD_CLOEXEC);
	}
	return MPI_SUCCESS;
}

int hard_post(hard_comm *c) {
	return MPI_Irecv(c->inbox, c->capacity, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, c->comm, &c->receive);
}

int hard_poll(hard_comm *c) {
	MPI_Status status;
	int done = 0, code = MPI_Test(&c->receive, &done, &status);
	c->source = -1;
	if (code != MPI_SUCCESS || !done)
		return code;
	c->source = status.MPI_SOURCE;
	c->tag = status.MPI_TAG;
	return MPI_Get_count(&status, MPI_BYTE, &c->length);
}

int hard_rest(hard_comm *c, int nap_ms) {
	struct pollfd bell = {.fd = c->bell[0], .events = POLLIN};
	for (;;) {
		char rings[64];
		int rung = poll(&bell, 1, nap_ms) > 0 && read(bell.fd, rings, sizeof rings) > 0;
		int code = hard_poll(c);
		if (rung || code != MPI_SUCCESS || c->source >= 0)
			return code;
	}
}

void hard_ring(hard_comm *c) {
	if (write(c->bell[1], "", 1) < 0)
		return; // the pipe is full, so it has rung already
}

int hard_close(hard_comm *c) {
	if (c->receive != MPI_REQUEST_NULL) {
		MPI_Cancel(&c->receive);
		MPI_Wait(&c->receive, MPI_STATUS_IGNORE);
	}
	if (c->bell[0] >= 0) {
		close(c->bell[0]);
		close(c->bell[1]);
	}
	free(c->inbox);
	return MPI_Comm_free(&c->comm);
}

// A synchronous send ends only when the peer has taken the frame, so bounding
// the sends in progress also bounds what piles up at the peer.
hard_op *hard_send(hard_comm *c, int rank, int tag, const void *bytes, int length) {
	hard_op *op = malloc(sizeof *op + length);
	if (!op)
		return NULL;
	if (length > 0)
		memcpy(op + 1, bytes, length);
	if (MPI_Issend(op + 1, length, MPI_BYTE, rank, tag, c->comm, &op->request) == MPI_SUCCESS)
		return op;
	free(op);
	return NULL;
}

hard_op *hard_barrier(hard_comm *c) {
	hard_op *op = malloc(sizeof *op);
	if (op && MPI_Ibarrier(c->comm, &op->request) == MPI_SUCCESS)
		return op;
	free(op);
	return NULL;
}

int hard_finish(hard_op *op) {
	int done = 0, code = MPI_Test(&op->request, &done, MPI_STATUS_IGNORE);
	if (code == MPI_SUCCESS && !done)
		return 0;
	free(op);
	return code == MPI_SUCCESS ? 1 : -1;
}
