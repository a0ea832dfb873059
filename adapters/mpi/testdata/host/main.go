//go:build mpi

// Host is a program that starts MPI itself and lends the transport one of its
// own communicators. It splits the ranks into even and odd, and passes a frame
// round each half while a receive of its own is waiting there. With an
// argument, it starts MPI without thread support.
package main

/*
#include <mpi.h>

static MPI_Comm half;
static MPI_Request own;
static int word;

static int begin(int threads, int *rank) {
	int provided;
	MPI_Init_thread(NULL, NULL, threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
	MPI_Comm_rank(MPI_COMM_WORLD, rank);
	MPI_Comm_split(MPI_COMM_WORLD, *rank % 2, *rank, &half);
	MPI_Irecv(&word, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, half, &own);
	return MPI_Comm_c2f(half);
}

static int end(void) {
	int rank, sent = 42;
	MPI_Comm_rank(half, &rank);
	MPI_Send(&sent, 1, MPI_INT, rank, 0, half);
	MPI_Wait(&own, MPI_STATUS_IGNORE);
	MPI_Comm_free(&half);
	MPI_Finalize();
	return word;
}
*/
import "C"

import (
	"fmt"
	"log"
	"os"
	"runtime"

	"github.com/gohard/go-hard/adapters"
	"github.com/gohard/go-hard/adapters/mpi"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	runtime.LockOSThread()
	var rank C.int
	world, err := mpi.Attach(int(C.begin(C.int(2-len(os.Args)), &rank)))
	check(err)
	transport, err := world.Listen(0)
	check(err)
	heard := make(chan string, 1)
	check(transport.Start(adapters.Node{Receive: func(_ adapters.Sender, frame []byte) { heard <- string(frame) }}))
	check(world.Barrier())
	check(transport.Send(mpi.Addr((world.Rank()+1)%world.Size(), 0), fmt.Append(nil, rank)))
	from := <-heard
	check(world.Close())
	fmt.Printf("%d heard %s and kept %d\n", rank, from, C.end())
}
