// The few MPI calls that the transport makes, behind types that are the same
// for every MPI. Functions that return int return an MPI error code.

#include <mpi.h>
#include <stdlib.h>

// A private communicator, with one receive always posted.
typedef struct {
	MPI_Comm comm;
	MPI_Request receive;
	int rank, size, capacity;
	int source, tag, length; // of the frame in the inbox; source is -1 if there is none
	char *inbox;
	int bell[2]; // a pipe, which ends a rest
} hard_comm;

// A send or a barrier in progress. The bytes being sent follow it in memory.
typedef struct {
	MPI_Request request;
} hard_op;

int hard_init(void);
int hard_world_handle(void);
int hard_open(hard_comm *c, int handle, int capacity);
int hard_post(hard_comm *c);
int hard_poll(hard_comm *c);
int hard_close(hard_comm *c);

// hard_rest polls between naps until a frame arrives or hard_ring is called.
int hard_rest(hard_comm *c, int nap_ms);
void hard_ring(hard_comm *c);

// These return NULL on failure.
hard_op *hard_send(hard_comm *c, int rank, int tag, const void *bytes, int length);
hard_op *hard_barrier(hard_comm *c);

// hard_finish returns 0 while the operation is in progress. Otherwise it frees
// it, and returns 1 if it succeeded and -1 if not.
int hard_finish(hard_op *op);
